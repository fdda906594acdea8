"""ComfyUI's entry point. Imports wait for the call, as pytest also imports this file, outside any host."""

WEB_DIRECTORY = "artflow_nodes/comfy/web"


async def comfy_entrypoint() -> object:
    from .artflow_nodes.comfy.extension import extension
    from .video.nodes import NODES

    return extension(NODES)
