"""Nodes that gather styles, and that keep them in files."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..disk import STYLE_SUFFIX, stamp
from . import folders, masks, models, sockets
from .sockets import STYLES, schema
from .styles import Choices, StyleChoice

_DEFAULT_NAME = "style"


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
        return schema("Add Style", "Adds a picture to a list of styles.", inputs, [STYLES.Output("styles")])

    @classmethod
    def execute(cls, image: Tensor, weight: float = 1.0, mask: Tensor | None = None, styles: Choices = ()) -> Any:
        return io.NodeOutput((*styles, StyleChoice(image, weight, masks.painted(mask))))


class LoadStyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        tooltip = f"A style file in models/artflow or output/{folders.SAVED_STYLES}."
        inputs = [io.Combo.Input("file", folders.styles(), tooltip=tooltip), *_chaining()]
        return schema("Load Style", "Adds a style file to a list of styles.", inputs, [STYLES.Output("styles")])

    @classmethod
    def fingerprint_inputs(cls, file: str, **_: Any) -> str:
        return stamp(folders.path_of(folders.STYLES, file))

    @classmethod
    def execute(cls, file: str, weight: float = 1.0, mask: Tensor | None = None, styles: Choices = ()) -> Any:
        return io.NodeOutput((*styles, StyleChoice(folders.path_of(folders.STYLES, file), weight, masks.painted(mask))))


class SaveStyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            sockets.pfn("It may stay unwired, as a style file serves every model."),
            io.Image.Input("image", tooltip="A batch is pooled into one look."),
            sockets.file_name(_DEFAULT_NAME),
        ]
        description = f"Writes a style file into output/{folders.SAVED_STYLES}."
        return schema("Save Style", description, inputs, [], is_output_node=True)

    @classmethod
    def execute(cls, image: Tensor, pfn: models.HostedModel | None = None, name: str = _DEFAULT_NAME) -> Any:
        path = folders.new_output(folders.SAVED_STYLES, name, STYLE_SUFFIX)
        StyleChoice(image).style((pfn or models.shipped()).model).save(path)
        return io.NodeOutput(ui={"text": folders.shown([path])})


NODES = [AddStyle, LoadStyle, SaveStyle]
