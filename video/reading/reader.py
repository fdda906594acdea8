"""Video files, read as a player shows them."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av
import torch
from torch import Tensor

from ..bridge import MAX_FRAME_PIXELS, ArtFlowError, check_size
from ..frames import Frame, Frames
from .container import exact, frame_length, kind_of, open_container, packets_of, picture_stream, seconds, tag
from .decoding import Decoder
from .pixels import PixelReader, depth_of, has_alpha, is_hdr
from .scan import Scan, Scanner
from .source import Source, fitted
from .timecode import Timecode
from .timeline import Rising, retimed

# These have an index to seek by.
_INDEXED = ("mov", "matroska")
_SEEK_MARGIN = 1
# A stream that claims a rate this high is only repeating its time base.
_IMPLAUSIBLE_RATE = 1000
_ASSUMED_RATE = Fraction(30)


class _Timed(NamedTuple):
    frame: av.VideoFrame
    time: Fraction
    length: Fraction
    is_damaged: bool


def _orientation(frame: av.VideoFrame) -> tuple[bool, list[int]]:
    """Whether to swap rows and columns, and which dimensions to flip after that."""
    matrix: Any = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
    swaps = abs(b) > abs(a)
    down, across = (b, c) if swaps else (d, a)
    return swaps, [dim for dim, sign in ((2, down), (3, across)) if sign < 0]


class VideoFile(Source):
    """Making one reads only the header and the first frame."""

    def __init__(self, file: Path | bytes, max_size: int | None = None) -> None:
        self.file, self.name = file, str(file) if isinstance(file, Path) else "the video"
        self._scan: Scan | None = None
        with self.open() as container:
            stream = picture_stream(container, self.name)
            check_size(self.name, stream.codec_context.width, stream.codec_context.height, MAX_FRAME_PIXELS)
            self.codec = stream.codec_context.codec.canonical_name
            self._read_timing(container, stream)
            self._read_labels(container, stream)
            self.has_subtitles = bool(container.streams.subtitles)
            sounds = (each.codec_context for each in container.streams.audio if each.codec_context)
            self.pcm_channels = max((each.channels for each in sounds if each.name.startswith("pcm_")), default=0)
            first = next(Decoder(stream, self.name, self.rate).frames(packets_of(container, [stream])), None)
            if first is None:
                raise ArtFlowError(f"{self.name}: has no frame that can be decoded")
            self._read_shape(first, float(exact(stream.sample_aspect_ratio)), max_size)

    def _read_timing(self, container: av.container.InputContainer, stream: av.VideoStream) -> None:
        rates = (stream.guessed_rate, stream.average_rate)
        self.rate = next((exact(rate) for rate in rates if rate and rate < _IMPLAUSIBLE_RATE), _ASSUMED_RATE)
        self.tick = Fraction(1, exact(stream.time_base).denominator)
        starts = [seconds(each.start_time, each.time_base) for each in (stream, *container.streams.audio)]
        # The file's time for the clip's 0. One for picture and sound keeps them in step.
        origin = min((start for start in starts if start is not None), default=Fraction(0))
        self.origin = origin // exact(stream.time_base) * exact(stream.time_base)

    def _read_labels(self, container: av.container.InputContainer, stream: av.VideoStream) -> None:
        holders = (stream, *container.streams.data, container)
        self.reel = tag("reel_name", *holders)
        with suppress(ArtFlowError):  # A tag that is no timecode is only a tag, and tags are dropped.
            self.timecode = str(Timecode.parse(tag("timecode", *holders) or "", self.rate))

    def _read_shape(self, first: av.VideoFrame, pixel_aspect: float, max_size: int | None) -> None:
        self.has_alpha, self.depth, self.is_hdr = has_alpha(first), depth_of(first), is_hdr(first)
        self._swaps, self._flips = _orientation(first)
        height, width = round(first.height / min(1.0, pixel_aspect)), round(first.width * max(1.0, pixel_aspect))
        check_size(self.name, width, height, MAX_FRAME_PIXELS)
        self._stored_size = height, width = fitted((height, width), max_size)
        self.size = (width, height) if self._swaps else (height, width)

    def open(self) -> AbstractContextManager[av.container.InputContainer]:
        return open_container(self.file, self.name)

    def survey(self, until: Fraction | None) -> Sequence[Fraction]:
        with self.open() as container:
            self._scan = Scanner(container, self.name, self.origin, self.rate).scan(until)
        self.damage, self.stops_abruptly = self._scan.damage, self._scan.stops_abruptly
        return self._scan.times

    @property
    def scan(self) -> Scan:
        """What the last survey found, or one of the whole file if none was made."""
        if self._scan is None:
            self.survey(None)
        assert self._scan is not None
        return self._scan

    def frames(self, start: Fraction = Fraction(0), device: str = "cpu") -> Frames:
        reader = PixelReader(self._stored_size, self.depth > 8, torch.device(device))
        with self.open() as container:
            for this, following in pairwise(chain(self._timed(container, start), [None])):
                assert this is not None
                end = following.time if following else self._end_after(this)
                if end > start:
                    pixels = self._with_own_channels(self._upright(reader.read(this.frame)))
                    yield Frame(pixels, this.time, end, damaged=this.is_damaged or self._skips_frames(this.time, end))

    def _skips_frames(self, time: Fraction, end: Fraction) -> bool:
        """Whether the file has frames in between, which the decoder dropped. One may be only a second field."""
        between = bisect_left(self.scan.times, end) - bisect_right(self.scan.times, time)
        return between > 1 and self.codec != "mpeg4"  # Which stores a repeat as a frame that decodes to nothing.

    def _end_after(self, last: _Timed) -> Fraction:
        end = self.scan.times[-1]
        return end if end > last.time else last.time + last.length

    def _timed(self, container: av.container.InputContainer, start: Fraction) -> Iterator[_Timed]:
        stream = picture_stream(container, self.name)
        is_joined = len(self.scan.tracks[stream.index].runs) > 1
        if start > _SEEK_MARGIN and kind_of(container) in _INDEXED and not is_joined:
            container.seek(int((self.origin + start - _SEEK_MARGIN) * av.time_base))
        packets = (packet for packet, _ in retimed(packets_of(container, [stream]), self.scan.tracks))
        decoder = Decoder(stream, self.name, self.rate, self.stops_abruptly or bool(self.damage), self.scan.in_slots)
        rising = Rising(self.tick)
        for frame in decoder.frames(packets):
            length = frame_length(frame.duration, frame.time_base, self.rate)
            yield _Timed(frame, rising.place(seconds(frame.pts, frame.time_base), length), length, decoder.is_damaged)
            decoder.is_damaged = False

    def _upright(self, pixels: Tensor) -> Tensor:
        pixels = pixels.transpose(2, 3) if self._swaps else pixels
        return (pixels.flip(self._flips) if self._flips else pixels).contiguous()
