"""What every kind of clip has in common. Times are exact seconds from the start of the clip."""

from collections.abc import Generator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from torch import Tensor

from .bridge import Size


@dataclass(frozen=True)
class Frame:
    """`pixels` is (1, 3 or 4, H, W), upright, with square pixels."""

    pixels: Tensor
    time: Fraction
    end: Fraction
    cut: bool = False
    flash: bool = False


Frames: TypeAlias = Generator[Frame, None, None]


@dataclass(frozen=True)
class Window:
    start: Fraction = Fraction(0)
    end: Fraction | None = None

    def ended_by(self, time: Fraction) -> bool:
        return self.end is not None and time >= self.end


@dataclass(frozen=True)
class Survey:
    """What a pass without decoding finds: the frames before a window and in it, and when they end."""

    before: int
    count: int
    end: Fraction


class Source:
    """A clip. Its frames all have one size, and times that are multiples of `tick`."""

    name: str
    size: Size
    has_alpha: bool
    rate: Fraction
    tick: Fraction

    def survey(self, window: Window) -> Survey:
        """Also refuses a file that is cut short."""
        raise NotImplementedError

    def frames(self, start: Fraction = Fraction(0), device: str = "cpu") -> Frames:
        """From the frame that shows at `start`, or a little earlier."""
        raise NotImplementedError


def exact(ratio: Any) -> Fraction:
    """One of PyAV's ratios, which is 1 if unset."""
    return Fraction(ratio or 1)


def fitted(size: Size, longest: int | None) -> Size:
    if longest is None or max(size) <= longest:
        return size
    height, width = (min(longest // 2, max(1, round(side * longest / max(size) / 2))) * 2 for side in size)
    return height, width


class Timeline:
    """Keeps a stream's times rising through jitter, and through the jumps back where recordings were joined."""

    def __init__(self, tick: Fraction) -> None:
        self.tick, self.offset = tick, Fraction(0)
        self.last: tuple[Fraction, Fraction] | None = None

    def place(self, time: Fraction | None, duration: Fraction) -> Fraction:
        if self.last is None:
            placed = time or Fraction(0)
        elif time is None:
            placed = self.last[1]
        else:
            if time + self.offset < self.last[0] - Fraction(1, 4):
                self.offset = self.last[1] - time
            placed = max(time + self.offset, self.last[0] + self.tick)
        self.last = placed, placed + duration
        return placed
