"""Animated GIF, PNG, WebP and AVIF, with the source's delays and number of plays."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.filter
from PIL import Image

from ..reading import FOR_EVER, packets_of
from .segments import Encoded

_MILLISECOND, _CENTISECOND = Fraction(1, 1000), Fraction(1, 100)
# Browsers slow any frame of 10 ms or less to 100 ms.
_TOO_SHORT = Fraction(1, 100)
_GIF_PLAYS_ONCE = -1
_QUALITY = 90
_AVIF_SPEED = 8


def _lengths(encoded: Encoded, unit: Fraction) -> list[int]:
    """Each frame's length in units, or 0 to leave it out: a very fast clip loses frames and keeps its speed."""
    lengths, shown, shortest = [], 0, _TOO_SHORT // unit + 1
    for _, end in encoded.spans():
        length = round(end / unit) - shown
        lengths.append(max(shortest, length) if length >= shortest or not shown else 0)
        shown += lengths[-1]
    return lengths


def _timed(encoded: Encoded, unit: Fraction) -> Iterator[tuple[av.VideoFrame, int]]:
    shown = 0
    for frame, length in zip(encoded.pictures(), _lengths(encoded, unit), strict=True):
        if length:
            frame.pts, frame.time_base, shown = shown, unit, shown + length
            yield frame, length


def _add_stream(container: Any, codec: str, pixel_format: str, encoded: Encoded, unit: Fraction) -> Any:
    height, width = encoded.encoding.size
    stream = container.add_stream(codec, time_base=unit, width=width, height=height)
    stream.codec_context.pix_fmt = pixel_format
    return stream


def _graph_input(graph: Any, like: av.VideoFrame) -> Any:
    return graph.add_buffer(width=like.width, height=like.height, format=like.format, time_base=_CENTISECOND)


def _palette(encoded: Encoded) -> av.VideoFrame:
    """One for the whole clip, which keeps its colours from flickering."""
    graph: Any = av.filter.Graph()
    frames = _graph_input(graph, next(encoded.pictures()))
    graph.link_nodes(frames, graph.add("palettegen"), graph.add("buffersink")).configure()
    for frame, _ in _timed(encoded, _CENTISECOND):
        graph.vpush(frame)
    graph.vpush(None)
    palette = graph.vpull()
    palette.pts = 0
    return palette


def _in_palette(encoded: Encoded) -> Iterator[tuple[av.VideoFrame, int]]:
    graph: Any = av.filter.Graph()
    palette = _palette(encoded)
    frames, palettes = _graph_input(graph, next(encoded.pictures())), _graph_input(graph, palette)
    mapper = graph.add("paletteuse", "dither=bayer:bayer_scale=4")
    frames.link_to(mapper, 0, 0)
    palettes.link_to(mapper, 0, 1)
    mapper.link_to(graph.add("buffersink"))
    graph.configure()
    palettes.push(palette)
    palettes.push(None)
    for frame, length in _timed(encoded, _CENTISECOND):
        frames.push(frame)
        yield graph.vpull(), length


def _write_gif(path: Path, encoded: Encoded, plays: int) -> None:
    repeats = FOR_EVER if plays == FOR_EVER else plays - 1 or _GIF_PLAYS_ONCE
    with av.open(str(path), "w", "gif", container_options={"loop": str(repeats)}) as container:
        stream = _add_stream(container, "gif", "pal8", encoded, _CENTISECOND)
        for frame, length in _in_palette(encoded):
            for packet in stream.encode(frame):
                packet.duration = length
                container.mux(packet)


def _write_apng(path: Path, encoded: Encoded, plays: int) -> None:
    last = [length for length in _lengths(encoded, _MILLISECOND) if length][-1] * _MILLISECOND
    options = {"plays": str(plays), "final_delay": str(last)}
    with av.open(str(path), "w", "apng", container_options=options) as container:
        stream = _add_stream(container, "apng", encoded.encoding.pixel_format, encoded, _MILLISECOND)
        for frame, _ in _timed(encoded, _MILLISECOND):
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


class _Reel(Image.Image):
    """The frames as one Pillow image that shows each in turn. A list of images would all be in memory at once."""

    def __init__(self, encoded: Encoded) -> None:
        super().__init__()
        self._encoded = encoded
        self.durations = [length for length in _lengths(encoded, _MILLISECOND) if length]
        self.n_frames, self.is_animated = len(self.durations), len(self.durations) > 1
        self._rewind()

    def _rewind(self) -> None:
        self._frames = (Image.fromarray(frame.to_ndarray()) for frame, _ in _timed(self._encoded, _MILLISECOND))
        self._shown = 0
        self.__setstate__(next(self._frames).__getstate__())

    def tell(self) -> int:
        return self._shown

    def seek(self, frame: int) -> None:
        if frame >= self.n_frames:
            raise EOFError
        if frame < self._shown:
            self._rewind()
        while self._shown < frame:
            self.paste(next(self._frames))
            self._shown += 1


def _write_webp(path: Path, encoded: Encoded, plays: int, quality: int) -> None:
    reel = _Reel(encoded)
    reel.save(path, "WEBP", save_all=True, duration=reel.durations, loop=plays, quality=quality)


def _write_avif(path: Path, encoded: Encoded, plays: int, quality: int) -> None:
    """Pillow encodes alpha but always loops for ever, so FFmpeg repacks the tracks with the number of plays."""
    reel, looping = _Reel(encoded), path.with_name("looping.avif")
    reel.save(looping, "AVIF", save_all=True, duration=reel.durations, quality=quality, speed=_AVIF_SPEED)
    if plays == FOR_EVER or reel.n_frames == 1:
        looping.replace(path)
        return
    with av.open(str(looping)) as source, av.open(str(path), "w", "avif", {"loop": str(plays)}) as target:
        # The other streams are its still picture.
        tracks: Any = [stream for stream in source.streams.video if stream.frames > 1]
        copies = {track.index: target.add_stream_from_template(track, opaque=True) for track in tracks}
        for packet in packets_of(source, tracks):
            packet.stream = copies[packet.stream.index]
            target.mux(packet)


def write_animation(path: Path, encoded: Encoded, plays: int, quality: int | None) -> None:
    quality = quality or _QUALITY
    match path.suffix.lower():
        case ".gif":
            _write_gif(path, encoded, plays)
        case ".png" | ".apng":
            _write_apng(path, encoded, plays)
        case ".webp":
            _write_webp(path, encoded, plays, quality)
        case _:
            _write_avif(path, encoded, plays, quality)
