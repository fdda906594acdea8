"""Nodes that gather styles, and that keep them in files."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..disk import STYLE_SUFFIX, stamp
from . import host, sockets
from .sockets import STYLES, schema
from .styles import StyleChoice

Choices = tuple[StyleChoice, ...]


def _chaining() -> list[Any]:
    return [
        sockets.number("weight", 1.0, 0, 100, "Its share of the blend, relative to the others."),
        io.Mask.Input("mask", tooltip="Where this style goes. One with no mask takes the rest.", optional=True),
        STYLES.Input("styles", tooltip="Earlier styles to add this one to.", optional=True),
    ]


class AddStyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [io.Image.Input("image", tooltip="A batch is pooled into one look."), *_chaining()]
        return schema("AddStyle", "Add Style", "Adds a picture to a list of styles.", inputs, [STYLES.Output("styles")])

    @classmethod
    def execute(cls, image: Tensor, weight: float = 1.0, mask: Tensor | None = None, styles: Choices = ()) -> Any:
        return io.NodeOutput((*styles, StyleChoice(host.from_host(image), weight, host.real_mask(mask))))


class LoadStyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        tooltip = f"A style file in models/artflow or output/{host.SAVED_STYLES}."
        inputs = [io.Combo.Input("file", host.names_of(host.STYLES, STYLE_SUFFIX), tooltip=tooltip), *_chaining()]
        return schema(
            "LoadStyle", "Load Style", "Adds a style file to a list of styles.", inputs, [STYLES.Output("styles")]
        )

    @classmethod
    def fingerprint_inputs(cls, file: str, **_: Any) -> str:
        return stamp(host.path_of(host.STYLES, file))

    @classmethod
    def execute(cls, file: str, weight: float = 1.0, mask: Tensor | None = None, styles: Choices = ()) -> Any:
        return io.NodeOutput((*styles, StyleChoice(host.path_of(host.STYLES, file), weight, host.real_mask(mask))))


class SaveStyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [sockets.pfn(), io.Image.Input("image", tooltip="A batch is pooled into one look.")]
        description = f"Writes a style file into output/{host.SAVED_STYLES}."
        return schema("SaveStyle", "Save Style", description, inputs, [], is_output_node=True)

    @classmethod
    def execute(cls, pfn: host.HostedModel, image: Tensor) -> Any:
        style = StyleChoice(host.from_host(image), 1, None).style(pfn.ready())
        style.save(host.new_output(host.SAVED_STYLES, "style", STYLE_SUFFIX))
        return io.NodeOutput()


NODES = [AddStyle, LoadStyle, SaveStyle]
