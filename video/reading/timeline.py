"""One timeline for a file's picture, sound and subtitles.

A file's own timestamps may start anywhere, and jump where recordings were joined. So each stream is cut into runs,
within which its times follow on. The picture's runs are laid end to end, and every other run moves with the picture
that it is stored beside. Sound then stays in step however many joins there are, and however short it falls in each.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from .container import exact

# FFmpeg's own limit: a longer hole in a broadcast's timestamps is a join, and a shorter one is a pause.
LONGEST_PAUSE = 10
# Sound that outlasts its part's picture by less than this is an encoder's padding, and may be cut at a join.
_LONGEST_PADDING = Fraction(3, 20)


@dataclass
class Run:
    """Packets of one stream, from number `first`. Their times, plus `shift`, are the clip's."""

    first: int
    start: Fraction
    end: Fraction
    first_byte: int
    last_byte: int
    shift: Fraction = Fraction(0)

    def extend(self, time: Fraction, length: Fraction, byte: int) -> None:
        self.start, self.end, self.last_byte = min(self.start, time), max(self.end, time + length), byte


@dataclass
class Track:
    """One stream's runs, and how many of its packets were scanned."""

    runs: list[Run] = field(default_factory=list)
    count: int = 0

    def run_of(self, number: int) -> Run:
        return self.runs[max(0, bisect_right(self.runs, number, key=lambda run: run.first) - 1)]


def _part_beside(run: Run, parts: list[Run]) -> int:
    """The first run of pictures that is stored among this run's packets, or else the one just before them."""
    place = bisect_left(parts, run.first_byte, key=lambda part: part.last_byte)
    overlaps = place < len(parts) and parts[place].first_byte <= run.last_byte
    return place if overlaps else max(0, place - 1)


def _is_stray(run: Run, part: Run) -> bool:
    return run.end < part.start - LONGEST_PAUSE or run.start > part.end + LONGEST_PAUSE


def line_up(picture: Track, others: Iterable[Track], origin: Fraction, may_jump: bool) -> None:
    """Sets every run's shift. `origin` is the file's time for the clip's 0."""
    parts = picture.runs
    placed = [(run, _part_beside(run, parts)) for track in others for run in track.runs]
    ends = [part.end for part in parts]
    for run, place in placed:
        ends_here = place + 1 < len(parts) and run.last_byte < parts[place + 1].first_byte
        if ends_here and run.end > parts[place].end + _LONGEST_PADDING and not _is_stray(run, parts[place]):
            ends[place] = max(ends[place], run.end)  # The last picture is held until the sound is over.
    parts[0].shift = -origin
    for previous, end, part in zip(parts, ends, parts[1:], strict=False):
        part.shift = end + previous.shift - part.start
    for run, place in placed:
        part = parts[place]
        # A garbled timestamp must not put a moment of sound hours away.
        run.shift = part.shift + (part.start - run.start if may_jump and _is_stray(run, part) else 0)


def retimed(packets: Iterable[Any], tracks: dict[int, Track]) -> Iterator[tuple[Any, bool]]:
    """Moves packets, read from the start of the file, to the clip's times. Says of each whether it opens a run."""
    numbers = dict.fromkeys(tracks, 0)
    for packet in packets:
        index = packet.stream.index
        run = tracks[index].run_of(numbers[index])
        shift = round(run.shift / exact(packet.time_base))
        if packet.pts is not None and packet.pts * exact(packet.time_base) > run.end + 1:
            packet.pts = None  # It is from after a jump, so the frame just follows the one before.
        packet.pts, packet.dts = (None if time is None else time + shift for time in (packet.pts, packet.dts))
        yield packet, run.first == numbers[index]
        numbers[index] += 1


class Rising:
    """Keeps a stream's times rising through jitter, and supplies those that are missing."""

    def __init__(self, tick: Fraction) -> None:
        self.tick, self.end = tick, Fraction(0)
        self.last: Fraction | None = None

    def place(self, time: Fraction | None, length: Fraction) -> Fraction:
        time = self.end if time is None else time
        self.last = time if self.last is None else max(time, self.last + self.tick)
        self.end = self.last + length
        return self.last
