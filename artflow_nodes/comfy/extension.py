"""The pack as the host sees it."""

from collections.abc import Callable
from typing import Any

from comfy_api.latest import ComfyExtension
from torch import Tensor

from . import folders, latent_nodes, lut_node, media_nodes, style_nodes, undo_nodes
from .stylize_node import stylize_node


def extension(video_node: Any, stylize_batch: Callable[..., Tensor]) -> Any:
    """Both arguments come from `video`, which this package may not import."""
    modules = media_nodes, latent_nodes, style_nodes, lut_node, undo_nodes
    others = [node for module in modules for node in module.NODES]

    class ArtFlow(ComfyExtension):
        async def get_node_list(self) -> list[Any]:
            return [stylize_node(stylize_batch), video_node, *others]

    folders.register()
    return ArtFlow()
