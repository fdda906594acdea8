"""Clips made of pictures: numbered files, and batches of tensors."""

import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

from torch import Tensor

from ..bridge import (
    MAX_FRAME_PIXELS,
    ArtFlowError,
    Size,
    check_size,
    load_picture,
    read_header,
    resize,
    size_of,
    to_bytes,
    to_float,
)
from ..frames import Frame, Frames
from .patterns import frame_numbers, is_sequence, members
from .source import Source, fitted
from .timecode import Timecode

_FINEST_TICKS = 90_000
_NTSC_RATES = [Fraction(1000 * whole, 1001) for whole in (24, 30, 48, 60, 120)]
_NTSC_TOLERANCE = 0.005


class Pictures(Source):
    """Pictures that are each shown for a given length of time."""

    def __init__(self, name: str, size: Size, lengths: list[Fraction], max_size: int | None) -> None:
        check_size(name, size[1], size[0], MAX_FRAME_PIXELS)
        self.name, self.size = name, fitted(size, max_size)
        self.times = list(accumulate(lengths, initial=Fraction(0)))
        self.rate = (len(lengths) / self.times[-1]).limit_denominator(1001)
        self.tick = Fraction(1, min(_FINEST_TICKS, math.lcm(*{length.denominator for length in lengths})))

    @abstractmethod
    def _pictures(self, first: int) -> Iterator[Tensor]:
        """From the one at this index on."""

    def survey(self, until: Fraction | None) -> Sequence[Fraction]:
        return self.times

    def frames(self, start: Fraction = Fraction(0), device: str = "cpu") -> Frames:
        first = max(0, bisect_right(self.times, start) - 1)
        for index, picture in enumerate(self._pictures(first), first):
            pixels = self._with_own_channels(to_float(picture) if self.depth > 8 else to_bytes(picture))
            yield Frame(resize(pixels, self.size).to(device), self.times[index], self.times[index + 1])


def _evenly(count: int, fps: float | Fraction) -> list[Fraction]:
    """People write 23.976 for 24000/1001, and an editor's timeline needs the exact rate."""
    ntsc = (rate for rate in _NTSC_RATES if abs(float(rate) - float(fps)) < _NTSC_TOLERANCE)
    return [1 / next(ntsc, Fraction(fps).limit_denominator(1001))] * count


class PictureFiles(Pictures):
    """A folder of frames, the files that fit a pattern, or one still picture as a single frame."""

    def __init__(self, path: Path, fps: float, max_size: int | None = None) -> None:
        self.paths = members(path) if is_sequence(path) else [path]
        if not self.paths:
            raise ArtFlowError(f"{path}: holds no pictures")
        self.frame_numbers = frame_numbers(path, self.paths) if is_sequence(path) else None
        # A render's first frame may be opaque when later ones are not.
        headers = [read_header(each) for each in self.paths]
        for header in headers:
            self.has_alpha, self.depth = self.has_alpha or header.has_alpha, max(self.depth, header.depth)
        super().__init__(str(path), size_of(next(self._pictures(0))), _evenly(len(self.paths), fps), max_size)
        self._timecodes = [header.timecode for header in headers]
        with suppress(ArtFlowError):  # It has none, or counts more frames to a second than `fps`.
            self.timecode = str(Timecode.parse(self._timecodes[0], self.rate))

    def _timecode_after(self, elapsed: Fraction) -> str | None:
        """The frame's own, which holds across a gap in the sequence."""
        with suppress(ArtFlowError):
            return str(Timecode.parse(self._timecodes[bisect_right(self.times, elapsed) - 1], self.rate))
        return super()._timecode_after(elapsed)

    def _time_of(self, timecode: str) -> Fraction:
        if self.timecode:
            wanted = str(Timecode.parse(timecode, self.rate, drops=";" in self.timecode))
            if wanted in self._timecodes:
                return self.times[self._timecodes.index(wanted)]
        return super()._time_of(timecode)

    def _pictures(self, first: int) -> Iterator[Tensor]:
        return (load_picture(path).pixels for path in self.paths[first:])


class Batch(Pictures):
    """Frames that are already in memory, as (N, C, H, W)."""

    def __init__(self, pictures: Tensor, fps: float | Fraction) -> None:
        self.pictures, self.has_alpha = pictures, pictures.shape[1] == 4
        super().__init__("the batch", size_of(pictures), _evenly(len(pictures), fps), None)

    def _pictures(self, first: int) -> Iterator[Tensor]:
        return (self.pictures[index, None] for index in range(first, len(self.pictures)))
