"""Opening a video file safely, and small questions about what is in it."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from ..bridge import ArtFlowError, blaming, require_file

# Playlists and scripts (HLS, concat, DASH) are left out, as they name other files and URLs.
_OPEN_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,h264,hevc,m4v,ivf,obu,mxf,dv,nut,"
    "yuv4mpegpipe,mp3,wav,flac,aac",
    "protocol_whitelist": "none",
}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


@contextmanager
def open_container(file: Path | bytes, name: str) -> Iterator[av.container.InputContainer]:
    """Through a file object, so that no name is ever taken for a URL."""
    if isinstance(file, Path):
        require_file(file)
    with (
        blaming(name, "is damaged, or is not a video", av.FFmpegError, OSError),
        file.open("rb") if isinstance(file, Path) else io.BytesIO(file) as stream,
        av.open(stream, "r", container_options=_OPEN_OPTIONS, **_ANY_TAGS) as container,
    ):
        yield container


def kind_of(container: av.container.InputContainer) -> str:
    """FFmpeg's name for the format: "mov" covers MP4, and "matroska" covers WebM."""
    return container.format.name.split(",")[0]


def picture_stream(container: av.container.InputContainer, name: str) -> av.VideoStream:
    """The main video stream. A song's cover is not one."""
    streams = [each for each in container.streams.video if not each.disposition & av.stream.Disposition.attached_pic]
    if not streams:
        raise ArtFlowError(f"{name}: has no video")
    best = container.streams.best("video")
    stream = next((each for each in streams if each is best), streams[0])
    if stream.codec_context is None:
        raise ArtFlowError(f"{name}: has video in a codec that cannot be decoded")
    return stream


def packets_of(container: av.container.InputContainer, streams: Sequence[Any]) -> Iterator[Any]:
    """The packets that hold data, up to where the file stops making sense. The scan judges such an end."""
    with suppress(av.InvalidDataError):
        yield from (packet for packet in container.demux(list(streams)) if packet.size)


def tag(name: str, *holders: Any) -> str | None:
    """The first such tag of these streams or containers. Matroska writes its tags' names in capitals."""
    return next((value for each in holders for key, value in each.metadata.items() if key.lower() == name), None)


def exact(ratio: Any) -> Fraction:
    """One of PyAV's ratios, which is 1 if unset."""
    return Fraction(ratio or 1)


def seconds(count: int | None, unit: Any) -> Fraction | None:
    return None if count is None else count * exact(unit)


def frame_length(duration: int | None, unit: Any, rate: Fraction) -> Fraction:
    """How long a frame or its packet lasts. Some muxers write 0, or one tick, where they do not know."""
    length = (duration or 0) * exact(unit)
    return length if length > 1 / (4 * rate) else 1 / rate
