"""The paper's graph: load, project, transfer, reverse, with Glow's edits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..controls import MAX_DIRECTION, METHODS, PRECISIONS, Controls
from ..disk import DEFAULT_MODEL, stamp
from ..errors import ArtFlowError
from ..pictures import checked
from ..styling import Blend, Direction, Edit, Style, Transfer, repaint
from . import folders, host, sockets
from .models import HostedModel
from .sockets import LATENT, control_values, schema


@dataclass(frozen=True)
class Plan:
    """A latent as its pictures and the edits so far. Reverse computes it in chunks, so the host caches no latents."""

    pfn: HostedModel
    pictures: Tensor
    controls: Controls
    edits: tuple[Edit, ...] = ()

    def edited(self, edit: Edit) -> Any:
        return io.NodeOutput(replace(self, edits=(*self.edits, edit)))

    def require_model(self, pfn: HostedModel, subject: str) -> None:
        own, other = self.pfn.model, pfn.model
        if own.identity != other.identity:
            raise ArtFlowError(
                f"{subject} was made with another model ({own.name}, not {other.name}). "
                "Wire one Load PFN to every Project and Reverse."
            )

    @cached_property
    def as_styles(self) -> list[Style]:
        """Kept while the host caches this latent, so that they are prepared once."""
        return Style.of_each(self.pfn.model, self.pictures, self.controls.stroke, self.edits)


class LoadPFN(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        names, default = folders.models(), f"{DEFAULT_MODEL}.safetensors"
        inputs = [
            io.Combo.Input("model", names, default=default, tooltip="A shipped model, or one in models/artflow."),
            io.Combo.Input(
                "precision", list(PRECISIONS), tooltip="auto uses half precision where the hardware has it."
            ),
        ]
        return schema("Load PFN", "Loads a reversible network.", inputs, [sockets.PFN.Output("pfn")])

    @classmethod
    def fingerprint_inputs(cls, model: str, **_: Any) -> str:
        return stamp(folders.path_of(folders.MODELS, model))

    @classmethod
    def execute(cls, model: str, precision: str) -> Any:
        return io.NodeOutput(HostedModel(folders.path_of(folders.MODELS, model), precision))


class Project(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            sockets.pfn(),
            io.Image.Input("image", tooltip="Content or style, of any size."),
            sockets.control("stroke"),
        ]
        return schema("Project", "Turns pictures into latents, losing nothing.", inputs, [LATENT.Output("latent")])

    @classmethod
    def execute(cls, pfn: HostedModel, image: Tensor, **widgets: Any) -> Any:
        return io.NodeOutput(Plan(pfn, checked(host.from_host(image)), Controls(**control_values(widgets))))


def _transfer_node(method: str) -> Any:
    listing = METHODS[method]

    class TransferNode(io.ComfyNode):
        @classmethod
        def define_schema(cls) -> Any:
            inputs = [
                LATENT.Input("content", tooltip="The latent to repaint."),
                LATENT.Input("style", tooltip="The latent whose look is taken. A batch pairs with the content's."),
                *map(sockets.control, ("strength", *listing.controls)),
            ]
            outputs = [LATENT.Output("latent")]
            return schema(f"{listing.title} Transfer", listing.summary, inputs, outputs, sockets.STYLING_WORDS)

        @classmethod
        def execute(cls, content: Plan, style: Plan, **widgets: Any) -> Any:
            style.require_model(content.pfn, "The style latent")
            controls = content.controls.changed(method=method, **control_values(widgets))
            return content.edited(Transfer([style.as_styles], controls))

    return TransferNode


class Reverse(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            sockets.pfn(),
            LATENT.Input("latent", tooltip="Made with the same model."),
            sockets.control("keep_colour"),
        ]
        return schema("Reverse", "Turns latents back into pictures.", inputs, [io.Image.Output("image")])

    @classmethod
    def execute(cls, pfn: HostedModel, latent: Plan, keep_colour: bool = False) -> Any:
        latent.require_model(pfn, "The latent")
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
        return schema("Blend Latents", "Interpolates between two latents.", inputs, [LATENT.Output("latent")])

    @classmethod
    def execute(cls, latent: Plan, other: Plan, amount: float = 0.5) -> Any:
        other.require_model(latent.pfn, "The other latent")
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
        return schema("Latent Direction", description, inputs, [LATENT.Output("latent")])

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
