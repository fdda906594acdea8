"""A frame of a clip, as reading gives it, steadying marks it and writing takes it."""

from collections.abc import Generator
from dataclasses import dataclass
from fractions import Fraction

from torch import Tensor


@dataclass(frozen=True)
class Frame:
    """`pixels` is (1, 3 or 4, H, W), upright, with square pixels. Times are exact seconds from the clip's start."""

    pixels: Tensor
    time: Fraction
    end: Fraction
    cut: bool = False
    flash: bool = False
    damaged: bool = False  # The decoder patched it up, or lost frames next to it.


type Frames = Generator[Frame, None, None]
