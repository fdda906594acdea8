"""The paper's graph: load, project, transfer, reverse, with Glow's edits."""

from dataclasses import dataclass, replace
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..controls import MAX_DIRECTION, METHODS, PRECISIONS, Controls
from ..disk import DEFAULT_MODEL, stamp
from ..pictures import checked
from ..styling import Blend, Direction, Edit, Style, Transfer, repaint
from . import host, sockets
from .sockets import LATENT, schema


@dataclass(frozen=True)
class Plan:
    """A latent as its pictures and the edits so far. Reverse computes it in chunks, so the host caches no latents."""

    pfn: host.HostedModel
    pictures: Tensor
    controls: Controls
    edits: tuple[Edit, ...] = ()

    def edited(self, edit: Edit) -> Any:
        return io.NodeOutput(replace(self, edits=(*self.edits, edit)))

    def require_model(self, pfn: host.HostedModel, subject: str) -> None:
        pfn.model.require_own(self.pfn.model.identity, subject)


class LoadPFN(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        names, default = host.names_of(host.MODELS, ".safetensors"), f"{DEFAULT_MODEL}.safetensors"
        inputs = [
            io.Combo.Input("model", names, default=default, tooltip="A shipped model, or one in models/artflow."),
            io.Combo.Input(
                "precision", list(PRECISIONS), tooltip="auto uses half precision where the hardware has it."
            ),
        ]
        return schema("LoadPFN", "Load PFN", "Loads a reversible network.", inputs, [sockets.PFN.Output("pfn")])

    @classmethod
    def fingerprint_inputs(cls, model: str, **_: Any) -> str:
        return stamp(host.path_of(host.MODELS, model))

    @classmethod
    def execute(cls, model: str, precision: str) -> Any:
        return io.NodeOutput(host.HostedModel(host.path_of(host.MODELS, model), precision))


class Project(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            sockets.pfn(),
            io.Image.Input("image", tooltip="Content or style, of any size."),
            sockets.control("stroke"),
        ]
        return schema(
            "Project", "Project", "Turns pictures into latents, losing nothing.", inputs, [LATENT.Output("latent")]
        )

    @classmethod
    def execute(cls, pfn: host.HostedModel, image: Tensor, stroke: float = 1.0) -> Any:
        return io.NodeOutput(Plan(pfn, checked(host.from_host(image)), Controls(stroke=stroke)))


def _transfer_node(method: str) -> Any:
    name, description, own_controls = METHODS[method]

    class TransferNode(io.ComfyNode):
        @classmethod
        def define_schema(cls) -> Any:
            inputs = [
                LATENT.Input("content", tooltip="The latent to repaint."),
                LATENT.Input("style", tooltip="The latent whose look is taken. A batch pairs with the content's."),
                *map(sockets.control, ("strength", *own_controls)),
            ]
            return schema(f"{name}Transfer", f"{name} Transfer", description, inputs, [LATENT.Output("latent")])

        @classmethod
        def execute(cls, content: Plan, style: Plan, **controls: Any) -> Any:
            style.require_model(content.pfn, "the style latent")
            styles = Style.of_each(content.pfn.ready(), style.pictures, style.controls.stroke, style.edits)
            return content.edited(Transfer([styles], content.controls.changed(method=method, **controls)))

    return TransferNode


class Reverse(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            sockets.pfn(),
            LATENT.Input("latent", tooltip="Made with the same model."),
            sockets.control("keep_colour"),
        ]
        return schema("Reverse", "Reverse", "Turns latents back into pictures.", inputs, [io.Image.Output("image")])

    @classmethod
    def execute(cls, pfn: host.HostedModel, latent: Plan, keep_colour: bool = False) -> Any:
        latent.require_model(pfn, "the latent")
        controls = latent.controls.changed(keep_colour=keep_colour)
        result = repaint(pfn.ready(), latent.pictures.float(), latent.edits, controls, progress=host.progress())
        return io.NodeOutput(host.to_host(result))


class BlendLatents(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            LATENT.Input("latent", tooltip="Sets the result's size."),
            LATENT.Input("other", tooltip="Cropped about its centre to fit."),
            sockets.number("amount", 0.5, 0, 1, "0 is the first latent and 1 is the other."),
        ]
        return schema(
            "BlendLatents", "Blend Latents", "Interpolates between two latents.", inputs, [LATENT.Output("latent")]
        )

    @classmethod
    def execute(cls, latent: Plan, other: Plan, amount: float = 0.5) -> Any:
        other.require_model(latent.pfn, "the other latent")
        return latent.edited(Blend(other.pictures, amount, other.edits))


class LatentDirection(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            LATENT.Input("latent", tooltip="The latent to move."),
            io.Image.Input("toward", tooltip="Examples that have the quality."),
            io.Image.Input("away", tooltip="Examples that lack it."),
            sockets.number("amount", 1.0, -MAX_DIRECTION, MAX_DIRECTION, "1 is the whole difference between the sets."),
            sockets.switch("aligned", "The examples line up with the picture, as cropped faces do."),
        ]
        description = "Adds the difference between two sets of examples."
        return schema("LatentDirection", "Latent Direction", description, inputs, [LATENT.Output("latent")])

    @classmethod
    def execute(cls, latent: Plan, toward: Tensor, away: Tensor, amount: float = 1.0, aligned: bool = False) -> Any:
        return latent.edited(Direction(host.from_host(toward), host.from_host(away), amount, aligned))


NODES = [
    LoadPFN,
    Project,
    *map(_transfer_node, METHODS),
    Reverse,
    BlendLatents,
    LatentDirection,
]
