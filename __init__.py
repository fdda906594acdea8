"""ComfyUI's entry point. Imports wait for the call, as pytest also imports this file, outside any host."""

WEB_DIRECTORY = "artflow_nodes/comfy/web"


async def comfy_entrypoint() -> object:
    from .artflow_nodes.comfy.extension import extension
    from .video.clips import stylize_batch
    from .video.nodes import StylizeVideo

    return extension(StylizeVideo, stylize_batch)
