"""The one-step node for pictures."""

from collections.abc import Callable
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..controls import ClipOptions
from . import host, sockets
from .styles import stylizer_for


def stylize_node(stylize_batch: Callable[..., Tensor]) -> Any:
    """`stylize_batch` paints a batch as a clip. It is handed in because `video` lies above this package."""

    class Stylize(io.ComfyNode):
        @classmethod
        def define_schema(cls) -> Any:
            inputs = [
                *sockets.look(io.Image.Input("image", tooltip="Pictures of any size, or the frames of a clip.")),
                sockets.switch("as_clip", "The batch is a clip, and is steadied. Only then do the next three count."),
                *map(sockets.control, ("steadiness", "morph")),
                sockets.number("fps", ClipOptions.fps, 1, 240, "The clip's frames a second."),
            ]
            inputs, outputs = sockets.with_other_controls(inputs), [io.Image.Output("image")]
            description = "Repaints pictures in a style."
            return sockets.schema("Stylize (Paint)", description, inputs, outputs, sockets.STYLING_WORDS)

        @classmethod
        def execute(cls, image: Tensor, as_clip: bool = False, fps: float = ClipOptions.fps, **look: Any) -> Any:
            stylizer, masks = stylizer_for(for_clip=as_clip, **look)
            pictures = host.from_host(image).float()
            if as_clip:
                result = stylize_batch(stylizer, pictures, ClipOptions(fps=fps), masks, host.progress())
            else:
                result = stylizer(pictures, masks, host.progress())
            return io.NodeOutput(host.to_host(result))

    return Stylize
