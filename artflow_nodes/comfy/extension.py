"""The pack as the host sees it."""

from typing import Any

from comfy_api.latest import ComfyExtension

from . import host, latent_nodes, style_nodes, undo_nodes


def extension(clip_nodes: list[Any]) -> Any:
    class ArtFlow(ComfyExtension):
        async def get_node_list(self) -> list[Any]:
            return [*clip_nodes, *latent_nodes.NODES, *style_nodes.NODES, *undo_nodes.NODES]

    host.register_folders()
    return ArtFlow()
