"""The one-step nodes. Stylize is here because it can treat a batch as a clip."""

import logging
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any

import folder_paths
from comfy_api.latest import InputImpl, io
from torch import Tensor

from .bridge import ClipOptions
from .clips import stylize_batch
from .reading import Batch, Source, VideoFile, open_source
from .rendering import write_clip
from .writing import Waveform
from .writing.encoding import VIDEO_QUALITY

if TYPE_CHECKING:
    from artflow_nodes.comfy import host, sockets, styles
else:
    from ..artflow_nodes.comfy import host, sockets, styles


class Stylize(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            sockets.pfn(),
            io.Image.Input("image", tooltip="Pictures of any size, or the frames of a clip."),
            *sockets.look(),
            sockets.switch("as_clip", "The batch is a clip, and is steadied. Only then do the next three count."),
            *map(sockets.control, ("steadiness", "morph")),
            sockets.number("fps", ClipOptions.fps, 1, 240, "The clip's frames a second."),
        ]
        inputs = sockets.with_other_controls(inputs)
        return sockets.schema("Stylize", "Stylize", "Repaints pictures in a style.", inputs, [io.Image.Output("image")])

    @classmethod
    def execute(
        cls,
        pfn: host.HostedModel,
        image: Tensor,
        as_clip: bool = False,
        fps: float = ClipOptions.fps,
        **look: Any,
    ) -> Any:
        stylizer, masks = styles.stylizer_for(pfn.ready(), for_clip=as_clip, **look)
        pictures = host.from_host(image).float()
        if as_clip:
            result = stylize_batch(stylizer, pictures, ClipOptions(fps=fps), masks, host.progress())
        else:
            result = stylizer(pictures, masks, host.progress())
        return io.NodeOutput(host.to_host(result))


def _opened(video: Any, options: ClipOptions) -> tuple[Source, Waveform | None]:
    if isinstance(video, InputImpl.VideoFromComponents):
        # Its stream source would be a lossy copy.
        parts = video.get_components()
        sound = Waveform(parts.audio["waveform"][0], parts.audio["sample_rate"]) if parts.audio else None
        return Batch(host.from_host(parts.images), parts.frame_rate), sound
    file = video.get_stream_source()
    return open_source(Path(file), options) if isinstance(file, str) else VideoFile(file.getvalue()), None


class StylizeVideo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            sockets.pfn(),
            io.Video.Input("video", tooltip="Streamed from its file, so it can be of any length."),
            *sockets.look(),
            *map(sockets.control, ("steadiness", "morph")),
            io.Int.Input(
                "quality", default=VIDEO_QUALITY, min=1, max=100, tooltip="Of the H.264 result.", optional=True
            ),
        ]
        inputs = sockets.with_other_controls(inputs)
        description = "Repaints a video steadily, keeping its timing and sound."
        return sockets.schema("StylizeVideo", "Stylize Video", description, inputs, [io.Video.Output("video")])

    @classmethod
    def execute(
        cls,
        pfn: host.HostedModel,
        video: Any,
        quality: int = VIDEO_QUALITY,
        **look: Any,
    ) -> Any:
        stylizer, masks = styles.stylizer_for(pfn.ready(), for_clip=True, **look)
        start, duration = video.get_active_trim_window()
        options = ClipOptions(start, duration or None, quality=quality)
        source, sound = _opened(video, options)
        output = Path(folder_paths.get_temp_directory(), f"artflow_{uuid.uuid4().hex}.mp4")
        write_clip(
            source,
            output,
            lambda _: stylizer,
            options,
            masks=masks,
            sound=sound,
            progress=host.progress(),
            notify=logging.warning,
        )
        return io.NodeOutput(InputImpl.VideoFromFile(str(output)))


NODES = [Stylize, StylizeVideo]
