"""What every kind of clip has in common. Times are exact seconds from the start of the clip."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import torch.nn.functional as F
from torch import Tensor

from ..bridge import ArtFlowError, Size
from ..frames import Frames
from .timecode import Timecode

FOR_EVER = 0
_MOST_SAMPLED = 8
# An encoder starts its sound with up to this much silence, which some containers do not hide.
LONGEST_PRIMING = Fraction(1, 10)


@dataclass(frozen=True)
class Trim:
    """The part of a clip to style: `count` frames, after `skipped` others, from `start` to `end`.

    `limit` is where every track is cut off, if anywhere. Sound may go on after the last frame's end.
    """

    start: Fraction
    end: Fraction
    skipped: int
    count: int
    limit: Fraction | None
    timecode: str | None  # Of its first frame.

    def is_over_at(self, time: Fraction) -> bool:
        return self.limit is not None and time >= self.limit

    def clamped(self, time: Fraction) -> Fraction:
        return max(self.start, time if self.limit is None else min(time, self.limit))


class Source(ABC):
    """A clip whose frames all have one size and type: uint8 if `depth` is 8, and float32 otherwise."""

    name: str
    size: Size
    rate: Fraction  # Frames a second, on average.
    tick: Fraction  # The unit in which its times are stored.
    has_alpha = False
    depth = 8
    is_hdr = False
    codec: str | None = None
    pcm_channels = 0  # The most in any track of uncompressed sound.
    has_subtitles = False
    plays = FOR_EVER  # How many times it plays as an animation.
    timecode: str | None = None  # Of the first frame.
    reel: str | None = None
    frame_numbers: Sequence[int] | None = None  # Those in a sequence's file names.
    damage: Sequence[Fraction] = ()  # When data is missing, as far as `survey` could tell.
    stops_abruptly = False

    @abstractmethod
    def survey(self, until: Fraction | None) -> Sequence[Fraction]:
        """When each frame starts, and then when the last ends, at least up to `until`. Decodes nothing."""

    @abstractmethod
    def frames(self, start: Fraction = Fraction(0), device: str = "cpu") -> Frames:
        """From the frame that shows at `start`."""

    def trim(self, start: float | str = 0.0, duration: float | None = None) -> Trim:
        """`start` is in seconds, or a timecode. Both ends move to a boundary between frames if one is near."""
        begin = self._time_of(start) if isinstance(start, str) else Fraction(start)
        until = None if duration is None else begin + Fraction(duration)
        times = self.survey(until)
        if isinstance(start, str) or times[0] < LONGEST_PRIMING:  # Then count from the first frame, not the sound.
            begin, until = begin + (times[0] if start else 0), None if until is None else until + times[0]
        if begin >= times[-1]:
            raise ArtFlowError(f"{self.name}: has no frames from {float(begin):g} s on")
        begin = self._snapped(begin, times[:-1]) if begin else begin
        if begin >= times[-1]:  # It was late in the last frame, and was rounded up to the end.
            begin = times[-2]
        skipped = max(0, bisect_right(times, begin) - 1)
        timecode = self._timecode_after(max(Fraction(0), begin - times[0]))
        if until is None or until > times[-1] + 1 / self.rate:
            return Trim(begin, times[-1], skipped, len(times) - 1 - skipped, until, timecode)
        end, first = self._snapped(until, times), max(begin, times[0])
        if end <= first:  # However short the trim, it holds a frame.
            end = min(times[skipped + 1], first + 1 / self.rate)
        return Trim(begin, end, skipped, min(bisect_left(times, end), len(times) - 1) - skipped, end, timecode)

    def sampled(self, trim: Trim) -> Iterator[Tensor]:
        """A few frames from all over the trim, to stand for it."""
        count = max(1, min(trim.count, _MOST_SAMPLED))
        for number in range(count):
            time = trim.start + (trim.end - trim.start) * (2 * number + 1) / (2 * count)
            with closing(self.frames(time)) as frames:
                yield from (frame.pixels for frame in islice(frames, 1))

    def _timecode_after(self, elapsed: Fraction) -> str | None:
        return self.timecode and str(Timecode.parse(self.timecode, self.rate).after(round(elapsed * self.rate)))

    def _time_of(self, timecode: str) -> Fraction:
        """A clip that has no timecode counts from 00:00:00:00."""
        if self.timecode is None:
            return Timecode.parse(timecode, self.rate).frame / self.rate
        first = Timecode.parse(self.timecode, self.rate)
        frames = Timecode.parse(timecode, self.rate, first.drops).frames_since(first)
        if frames < 0:
            raise ArtFlowError(f"{self.name}: starts at {first}, which is after {timecode}")
        return frames / self.rate

    def _snapped(self, time: Fraction, boundaries: Sequence[Fraction]) -> Fraction:
        place = bisect_left(boundaries, time)
        nearest = min(boundaries[max(0, place - 1) : place + 1], key=lambda each: abs(each - time))
        return nearest if abs(nearest - time) <= 1 / (2 * self.rate) else round(time / self.tick) * self.tick

    def _with_own_channels(self, pixels: Tensor) -> Tensor:
        """Adds an opaque alpha channel, or drops one, so that every frame matches the clip."""
        opaque = 1 if pixels.is_floating_point() else 255
        missing = 3 + self.has_alpha - pixels.shape[1]
        return F.pad(pixels, (0, 0, 0, 0, 0, missing), value=opaque) if missing else pixels


def fitted(size: Size, longest: int | None) -> Size:
    """`size`, shrunk to even sides if it is over `longest`."""
    if longest is None or max(size) <= longest:
        return size
    height, width = (min(longest // 2, max(1, round(side * longest / max(size) / 2))) * 2 for side in size)
    return height, width
