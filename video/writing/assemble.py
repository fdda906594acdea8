"""Joining a job's segments into the output. No metadata is copied, and so no location."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import av
import av.filter
from PIL import Image

from ..bridge import blaming, replacing, to_pixels, write_picture
from ..frames import Source, Window
from ..reading.reader import VideoFile
from ..reading.sequences import members, numbered
from .encoding import tag_bt709
from .segments import WorkFolder
from .tracks import Tracks, Waveform

_CENTISECOND = Fraction(1, 100)


def _packets(work: WorkFolder, start: Fraction) -> Iterator[tuple[Any, Fraction, Fraction]]:
    """Each frame's packet, with when it shows and ends in the output."""
    for segment in work.finished():
        with av.open(str(work.video(segment.first))) as container:
            packets: Iterator[Any] = (packet for packet in container.demux(video=0) if packet.size)
            timed = ((packet, segment.time + packet.pts * packet.time_base) for packet in packets)
            for (packet, time), (_, end) in pairwise(chain(timed, [(None, segment.end)])):
                yield packet, time - start, end - start


def _retimed(work: WorkFolder, start: Fraction, tick: Fraction, stream: Any) -> Iterator[av.Packet]:
    for packet, time, end in _packets(work, start):
        packet.stream, packet.time_base = stream, tick
        packet.pts = packet.dts = round(time / tick)
        packet.duration = max(1, round(end / tick) - packet.pts)
        yield packet


def write_video(
    work: WorkFolder,
    output: Path,
    source: Source,
    window: Window,
    sound: Waveform | None,
    notify: Callable[[str], None],
) -> None:
    suffix = output.suffix.lower()
    flags = {"movflags": "+faststart"} if suffix in (".mp4", ".m4v", ".mov") else {}
    with ExitStack() as stack:
        partial = stack.enter_context(replacing(output, work.path))
        container = stack.enter_context(
            av.open(str(partial), "w", "mp4" if suffix == ".m4v" else None, container_options=flags)
        )
        with av.open(str(work.video(0))) as first:
            stream: Any = container.add_stream_from_template(first.streams.video[0], opaque=True)
            codec = first.streams.video[0].codec_context
            # Apple's players refuse HEVC's default tag, and ProRes's names its profile.
            if flags and codec.name in ("hevc", "prores"):
                stream.codec_context.codec_tag = "hvc1" if codec.name == "hevc" else codec.codec_tag
        tag_bt709(stream.codec_context)
        stream.time_base = source.tick
        stream.metadata.clear()
        others: Iterator[av.Packet] = sound.add_to(container, suffix) if sound else iter(())
        if isinstance(source, VideoFile):
            span = Window(source.origin + window.start, None if window.end is None else source.origin + window.end)
            others = Tracks(stack.enter_context(source.open()), container, suffix, span, notify).packets()
        video = _retimed(work, window.start, source.tick, stream)
        for packet in heapq.merge(video, others, key=lambda each: (each.dts or 0) * (each.time_base or 0)):
            with blaming(output, "cannot be written", av.FFmpegError):
                container.mux(packet)


def _pictures(work: WorkFolder, start: Fraction) -> Iterator[tuple[av.VideoFrame, Fraction, Fraction]]:
    decoder: Any = av.CodecContext.create("png", "r")
    decoder.thread_count = 1
    for packet, time, end in _packets(work, start):
        yield decoder.decode(packet)[0], time, end


def write_numbered(work: WorkFolder, pattern: Path, start: Fraction, notify: Callable[[str], None]) -> None:
    """All are written before any gets its name."""
    staged = []
    for number, (frame, _, _) in enumerate(_pictures(work, start), 1):
        staged.append(work.path / f"frame{number}{pattern.suffix}")
        write_picture(staged[-1], to_pixels(Image.fromarray(frame.to_ndarray())))
    for number, path in enumerate(staged, 1):
        path.replace(numbered(pattern, number))
    if others := len(members(pattern)) - len(staged):
        notify(f"{others} older pictures also fit {pattern}, and are left as they were")


def write_gif(work: WorkFolder, output: Path, start: Fraction) -> None:
    """In two passes, as one palette for the whole clip keeps its colours from flickering."""
    first = next(_pictures(work, start))[0]

    def source_of(graph: Any, like: av.VideoFrame) -> Any:
        return graph.add_buffer(width=like.width, height=like.height, format=like.format, time_base=_CENTISECOND)

    counting: Any = av.filter.Graph()
    counting.link_nodes(source_of(counting, first), counting.add("palettegen"), counting.add("buffersink")).configure()
    for number, (frame, _, _) in enumerate(_pictures(work, start)):
        frame.pts = number
        counting.vpush(frame)
    counting.vpush(None)
    palette = counting.vpull()

    graph: Any = av.filter.Graph()
    frames, palettes, mapper = (
        source_of(graph, first),
        source_of(graph, palette),
        graph.add("paletteuse", "dither=bayer:bayer_scale=4"),
    )
    frames.link_to(mapper, 0, 0)
    palettes.link_to(mapper, 0, 1)
    mapper.link_to(graph.add("buffersink"))
    graph.configure()
    palette.pts = 0
    palettes.push(palette)
    palettes.push(None)
    with replacing(output, work.path) as partial, av.open(str(partial), "w", "gif") as container:
        stream: Any = container.add_stream("gif", time_base=_CENTISECOND)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = first.width, first.height, "pal8"
        shown = 0
        for frame, _, end in _pictures(work, start):
            # Browsers slow any frame under 20 ms to 100, so faster clips lose frames and keep their speed.
            length = round(end / _CENTISECOND) - shown
            if length < 2 and shown:
                continue
            frame.pts, frame.time_base = shown, _CENTISECOND
            frames.push(frame)
            for packet in stream.encode(graph.vpull()):
                packet.duration = max(2, length)
                container.mux(packet)
            shown += max(2, length)
