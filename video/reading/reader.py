"""Video files, read as a player shows them."""

import io
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import av
import av.filter
import torch
from torch import Tensor

from ..bridge import MAX_FRAME_PIXELS, ArtFlowError, blaming, check_size, require_file
from ..colour import Converter
from ..frames import Frame, Frames, Source, Survey, Timeline, Window, exact, fitted

# Playlists and scripts (HLS, concat, DASH) are left out, as they name other files and URLs.
_OPEN_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,h264,hevc,m4v,ivf,obu,mxf,dv,nut,"
    "yuv4mpegpipe,mp3,wav,flac,aac",
    "protocol_whitelist": "none",
}
# These have an index to seek by, and a length that is declared and not estimated.
_INDEXED = ("mov", "matroska")
_SEEK_MARGIN = 1
_LENGTH_TOLERANCE = Fraction(1, 4)


def _seconds(value: int | None, unit: Any) -> Fraction | None:
    return None if value is None or not unit else value * Fraction(unit)


def _orientation(frame: av.VideoFrame) -> tuple[bool, list[int]]:
    """Whether to swap rows and columns, and which dimensions to flip after that."""
    matrix: Any = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
    swaps = abs(b) > abs(a)
    down, across = (b, c) if swaps else (d, a)
    return swaps, [dim for dim, sign in ((2, down), (3, across)) if sign < 0]


def _deinterlaced(frames: Iterator[av.VideoFrame], tick: Fraction) -> Iterator[av.VideoFrame]:
    """Passes frames through until it meets an interlaced one, and builds a filter for each size."""
    graph, shape = None, None

    def drained(last: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
        if graph:
            graph.vpush(last)
            while True:
                try:
                    yield graph.vpull()
                except (av.BlockingIOError, av.EOFError):
                    return

    for frame in frames:
        if shape != (frame.width, frame.height, frame.format.name):
            yield from drained(None)
            graph, shape = None, (frame.width, frame.height, frame.format.name)
        if frame.interlaced_frame and not graph:
            graph = av.filter.Graph()
            source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=tick)
            bwdif = graph.add("bwdif", "mode=send_frame:deint=interlaced")
            graph.link_nodes(source, bwdif, graph.add("buffersink")).configure()
        yield from drained(frame) if graph else [frame]
    yield from drained(None)


class VideoFile(Source):
    def __init__(self, file: Path | bytes, max_size: int | None = None) -> None:
        self.file, self.name = file, str(file) if isinstance(file, Path) else "the video"
        with self.open() as container:
            stream = self._stream(container)
            check_size(self.name, stream.codec_context.width, stream.codec_context.height, MAX_FRAME_PIXELS)
            self.kind = container.format.name.split(",")[0]
            # A rate of 1000 or more is only the time base.
            rates = (stream.guessed_rate, stream.average_rate)
            self.rate = next((exact(rate) for rate in rates if rate and rate < 1000), Fraction(30))
            self.tick = Fraction(1, exact(stream.time_base).denominator)
            self.side_alpha = {key.lower(): value for key, value in stream.metadata.items()}.get("alpha_mode") == "1"
            starts = [_seconds(each.start_time, each.time_base) for each in (stream, *container.streams.audio)]
            # One origin for picture and sound keeps them in step.
            self.origin = min((start for start in starts if start is not None), default=Fraction(0))
            self.origin = round(self.origin / self.tick) * self.tick
            aspect = float(exact(stream.sample_aspect_ratio))
            first = next(self._decoded(container), None)
        if first is None:
            raise ArtFlowError(f"{self.name}: has no frame that can be decoded")
        self.has_alpha = any(component.is_alpha for component in first.format.components)
        self.swaps, self.flips = _orientation(first)
        height, width = round(first.height / min(1.0, aspect)), round(first.width * max(1.0, aspect))
        check_size(self.name, width, height, MAX_FRAME_PIXELS)
        self.stored_size = fitted((height, width), max_size)
        self.size = (self.stored_size[1], self.stored_size[0]) if self.swaps else self.stored_size

    @contextmanager
    def open(self) -> Iterator[av.container.InputContainer]:
        """Through a file object, so that no name is ever taken for a URL."""
        if isinstance(self.file, Path):
            require_file(self.file)
        with (
            blaming(self.name, "is damaged, or is not a video", av.FFmpegError, OSError, UnicodeError),
            self.file.open("rb") if isinstance(self.file, Path) else io.BytesIO(self.file) as stream,
            av.open(stream, "r", container_options=_OPEN_OPTIONS) as container,
        ):
            yield container

    def _stream(self, container: av.container.InputContainer) -> av.VideoStream:
        streams = [
            each for each in container.streams.video if not each.disposition & av.stream.Disposition.attached_pic
        ]
        if not streams:
            raise ArtFlowError(f"{self.name}: has no video")
        best = container.streams.best("video")
        stream = next((each for each in streams if each is best), streams[0])
        if stream.codec_context is None:
            raise ArtFlowError(f"{self.name}: has video in a codec that cannot be decoded")
        return stream

    def _decoded(self, container: av.container.InputContainer, sought: bool = False) -> Iterator[av.VideoFrame]:
        stream = self._stream(container)
        decoder: Any = stream.codec_context
        if self.side_alpha and decoder.name in ("vp8", "vp9"):
            decoder = av.CodecContext.create("libvpx-vp9" if decoder.name == "vp9" else "libvpx", "r")
        decoder.thread_type = "AUTO"
        # H.264 marks damaged frames, and if told to stop at errors would also stop at cameras' harmless ones.
        strictness = "crccheck" if decoder.name == "h264" else "crccheck+explode"
        decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS), "err_detect": strictness}
        # AVI stores no presentation times: frames show in the order of their packets' slots.
        slots: deque[int | None] = deque()
        started = False
        for packet in container.demux(stream):
            if self.kind == "avi" and packet.size:
                slots.append(packet.dts)
            try:
                frames = decoder.decode(packet)
            except av.InvalidDataError:
                if started or (self.kind in _INDEXED and not sought):
                    raise
                continue  # After a seek, or in a broadcast, the first frames may need earlier ones.
            for frame in frames:
                if frame.is_corrupt:
                    raise ArtFlowError(f"{self.name}: is damaged near {frame.time or 0:.1f} s")
                started, frame.time_base = True, stream.time_base
                frame.pts = slots.popleft() if slots else frame.pts
                yield frame

    def survey(self, window: Window) -> Survey:
        before = count = 0
        with self.open() as container:
            stream, timeline = self._stream(container), Timeline(self.tick)
            end = reached = Fraction(0)
            for packet in container.demux():
                if not packet.size or packet.is_discard:
                    continue
                time = _seconds(packet.dts if packet.pts is None else packet.pts, packet.time_base)
                length = _seconds(packet.duration, packet.time_base) or 1 / self.rate
                if packet.stream is stream:
                    time = timeline.place(None, length) + self.origin if time is None else time
                    if window.ended_by(time - self.origin - _SEEK_MARGIN):
                        return Survey(before, count, end)
                    if time - self.origin + length <= window.start:
                        before += 1
                    elif not window.ended_by(time - self.origin):
                        count, end = count + 1, max(end, time - self.origin + length)
                # In a transport stream this flag also marks a harmless join. Real damage fails in decoding.
                if packet.is_corrupt and self.kind != "mpegts":
                    raise ArtFlowError(f"{self.name}: is truncated or damaged near {float(reached):.1f} s")
                reached = max(reached, (time or 0) + length)
            self._check_length(container, reached)
        return Survey(before, count, end)

    def _check_length(self, container: av.container.InputContainer, reached: Fraction) -> None:
        stream = self._stream(container)
        if self.kind == "avi":
            declared = _seconds(stream.frames, stream.time_base)
        else:
            declared = (
                _seconds(container.duration, Fraction(1, av.time_base)) if self.kind in (*_INDEXED, "flv") else None
            )
        if declared and reached < declared - max(_LENGTH_TOLERANCE, 2 / self.rate):
            raise ArtFlowError(f"{self.name}: is truncated: it ends at {float(reached):.1f} of {float(declared):.1f} s")
        # Packets are 188 bytes, or 192 from a camcorder, or 204 with error correction.
        if self.kind == "mpegts" and all((container.size or 0) % size for size in (188, 192, 204)):
            raise ArtFlowError(f"{self.name}: is truncated in the middle of a packet; --duration can take its start")

    def _timed(
        self, container: av.container.InputContainer, sought: bool
    ) -> Iterator[tuple[av.VideoFrame, Fraction, Fraction]]:
        timeline = Timeline(self.tick)
        for frame in _deinterlaced(self._decoded(container, sought), exact(self._stream(container).time_base)):
            length = _seconds(frame.duration, frame.time_base) or Fraction(0)
            # Some muxers write one tick where they do not know.
            length = length if length > 1 / (4 * self.rate) else 1 / self.rate
            time = _seconds(frame.pts, frame.time_base)
            yield frame, timeline.place(None if time is None else time - self.origin, length), length

    def _upright(self, pixels: Tensor) -> Tensor:
        pixels = pixels.transpose(2, 3) if self.swaps else pixels
        return (pixels.flip(self.flips) if self.flips else pixels).contiguous()

    def frames(self, start: Fraction = Fraction(0), device: str = "cpu") -> Frames:
        converter = Converter()
        with self.open() as container:
            if sought := start > _SEEK_MARGIN and self.kind in _INDEXED:
                container.seek(int((self.origin + start - _SEEK_MARGIN) * av.time_base))
            for this, following in pairwise(chain(self._timed(container, sought), [None])):
                assert this is not None
                frame, time, length = this
                end = following[1] if following else time + length
                if end > start:
                    pixels = converter.to_pixels(frame, self.stored_size, self.has_alpha, torch.device(device))
                    yield Frame(self._upright(pixels), time, end)
