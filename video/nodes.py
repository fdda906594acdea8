"""The Stylize Video node."""

import logging
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any

import av
import folder_paths
from comfy_api.latest import InputImpl, io

from .bridge import ArtFlowError, ClipOptions
from .reading import Batch, Source, VideoFile, open_source
from .rendering import write_clip
from .writing import Output, Waveform
from .writing.encoding import VIDEO_QUALITY

if TYPE_CHECKING:
    from artflow_nodes.comfy import host, sockets, styles
else:
    from ..artflow_nodes.comfy import host, sockets, styles

_OLDEST_PYAV = 17


def _require_colour_tags() -> None:
    """The host allows PyAV 16, whose frames do not say what their colours mean."""
    if int(av.__version__.partition(".")[0]) < _OLDEST_PYAV:
        raise ArtFlowError(
            f"Stylize Video needs PyAV {_OLDEST_PYAV} or later, not {av.__version__}. "
            "Run `python -m pip install -U av` with ComfyUI's Python, and restart."
        )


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
            *sockets.look(io.Video.Input("video", tooltip="Streamed from its file, so it can be of any length.")),
            *map(sockets.control, ("steadiness", "morph")),
            io.Int.Input(
                "quality", default=VIDEO_QUALITY, min=1, max=100, tooltip="Of the H.264 result.", optional=True
            ),
        ]
        inputs, outputs = sockets.with_other_controls(inputs), [io.Video.Output("video")]
        description = "Repaints a video steadily, keeping its timing and sound."
        return sockets.schema("Stylize Video (Paint)", description, inputs, outputs, sockets.STYLING_WORDS)

    @classmethod
    def execute(cls, video: Any, quality: int = VIDEO_QUALITY, **look: Any) -> Any:
        _require_colour_tags()
        stylizer, masks = styles.stylizer_for(for_clip=True, **look)
        start, duration = video.get_active_trim_window()
        options = ClipOptions(start, duration or None, quality=quality)
        source, sound = _opened(video, options)
        output = Path(folder_paths.get_temp_directory(), f"artflow_{uuid.uuid4().hex}.mp4")
        write_clip(
            source,
            Output(output),
            lambda _: stylizer,
            options,
            masks=masks,
            sound=sound,
            progress=host.progress(),
            notify=logging.warning,
        )
        return io.NodeOutput(InputImpl.VideoFromFile(str(output)))
