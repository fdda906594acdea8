"""Joining a job's segments and the source's other tracks into a video file.

Of the source's metadata only the timecode and the reel's name are copied, and so no position.
"""

import heapq
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av

from ..reading import Source, Trim, VideoFile
from .segments import Encoded
from .sound import Waveform
from .tracks import Tracks

_QUICKTIME_FAMILY = (".mp4", ".m4v", ".mov")


def _add_picture(container: av.container.OutputContainer, encoded: Encoded, source: Source, suffix: str) -> Any:
    """The stream gets an encoder like the segments' own, which encodes nothing but writes the same header.

    A stream that is copied from a segment would have no frame rate, and a timecode needs one.
    """
    stream = encoded.encoding.add_stream(container, source)
    context = stream.codec_context
    if suffix in _QUICKTIME_FAMILY and context.codec.canonical_name == "hevc":
        context.codec_tag = "hvc1"  # Apple's players refuse the default tag.
    return stream


def _timed(encoded: Encoded, source: Source, stream: Any) -> Iterator[av.Packet]:
    for packet, (time, end) in zip(encoded.packets(), encoded.spans(), strict=True):
        packet.stream, packet.time_base = stream, source.tick
        packet.pts = packet.dts = round(time / source.tick)
        packet.duration = max(1, round(end / source.tick) - packet.pts)
        yield packet


def _decoding_time(packet: Any) -> float:
    return float(packet.dts * packet.time_base)


def write_video(
    path: Path,
    encoded: Encoded,
    source: Source,
    trim: Trim,
    sound: Waveform | None,
    strip: bool,
    notify: Callable[[str], None],
) -> None:
    suffix = path.suffix.lower()
    flags = {"movflags": "+faststart"} if suffix in _QUICKTIME_FAMILY else {}
    with ExitStack() as stack:
        container = stack.enter_context(
            av.open(str(path), "w", "mp4" if suffix == ".m4v" else None, container_options=flags)
        )
        stream = _add_picture(container, encoded, source, suffix)
        labels = {} if strip else {"timecode": trim.timecode, "reel_name": source.reel}
        stream.metadata.update({name: value for name, value in labels.items() if value})
        others: Iterator[av.Packet] = sound.add_to(container, suffix, trim) if sound else iter(())
        if isinstance(source, VideoFile):
            opened = stack.enter_context(source.open())
            others = Tracks(source, opened, container, suffix, trim, strip, notify).packets()
        in_order = heapq.merge(_timed(encoded, source, stream), others, key=_decoding_time)
        for packet in in_order:
            container.mux(packet)
