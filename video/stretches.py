"""Dividing a clip among workers: at its cuts, and within any shot that is much over one worker's share.

Two workers never arrive at the same strokes by themselves, so a join within a shot has a lead-in. The later stretch
learns the shot from a few frames of run-up, and then both paint an overlap, in which one dissolves into the other:

    the earlier stretch   ==========================>>>>>>>>
    the later stretch     .       .     .   .  . ...<<<<<<<<=================
                          run-up                    overlap
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

# An overlap lasts a second, within these numbers of frames.
_LEAST_OVERLAP, _MOST_OVERLAP = 12, 60
# In overlaps. Shorter parts would spend most of their time on lead-ins.
_SHORTEST_PART = 4
# In overlaps. A run-up goes back about as far as a stream remembers moments.
_LONGEST_RUN_UP = 8
# Each frame of a run-up lies this many times as far before the overlap as the next one does.
_RUN_UP_SPACING = 1.5


class Place(NamedTuple):
    """An output frame's number, and the source's time at which it shows."""

    number: int
    time: Fraction


class Start(NamedTuple):
    """Where a stretch starts. Within a shot, `lead_in` is the frames to paint first, the last `overlap` in a row."""

    place: Place
    lead_in: tuple[Place, ...] = ()
    overlap: int = 0

    def share_at(self, number: int) -> float:
        """How much of a frame before this start is the later stretch's.

        >>> [Start(Place(10, Fraction(1)), overlap=3).share_at(number) for number in range(5, 10)]
        [0.0, 0.0, 0.25, 0.5, 0.75]
        """
        return max(0.0, 1 - (self.place.number - number) / (self.overlap + 1))

    def saved(self) -> list[Any]:
        return [self.overlap, *((number, str(time)) for number, time in (self.place, *self.lead_in))]

    @classmethod
    def restored(cls, saved: list[Any]) -> "Start":
        place, *lead_in = (Place(number, Fraction(time)) for number, time in saved[1:])
        return cls(place, tuple(lead_in), saved[0])


class Stretch(NamedTuple):
    """The output frames from one start to the next, or to the end."""

    start: Start
    following: Start | None = None

    @property
    def stop(self) -> int | None:
        return self.following.place.number if self.following else None


def between(starts: Sequence[Start]) -> list[Stretch]:
    return [Stretch(*pair) for pair in zip_longest(starts, starts[1:])]


def _lead_in(shot: int, join: int, overlap: int) -> list[int]:
    """It opens with the shot's first frame, by which fades and bars are judged.

    >>> _lead_in(0, 103, 3)
    [0, 82, 88, 92, 95, 97, 98, 99, 100, 101, 102]
    """
    numbers, back = {shot, *range(join - overlap, join)}, 1
    while back <= min(join - overlap - shot, _LONGEST_RUN_UP * overlap):
        numbers.add(join - overlap - back)
        back = math.ceil(back * _RUN_UP_SPACING)
    return sorted(numbers)


def starts_for(
    workers: int, times: Sequence[Fraction], cuts: Sequence[int], breaks: Iterable[int], rate: Fraction, done: int
) -> list[Start]:
    """`times` are every frame's. `breaks` are the cuts that end a segment, and the first `done` frames stay whole."""
    overlap = min(max(round(rate), _LEAST_OVERLAP), _MOST_OVERLAP)
    share, shots, starts = max(1, len(times) - done) / workers, [0, *cuts], []
    for first, stop in pairwise([0, *breaks, len(times)]):
        starts.append(Start(Place(first, times[first])))
        left = stop - max(first, done)
        parts = min(round(left / share), left // (_SHORTEST_PART * overlap))
        for later_parts in range(parts - 1, 0, -1):
            join = stop - left * later_parts // parts
            numbers = _lead_in(shots[bisect_right(shots, join - overlap) - 1], join, overlap)
            starts.append(Start(Place(join, times[join]), tuple(Place(each, times[each]) for each in numbers), overlap))
    return starts
