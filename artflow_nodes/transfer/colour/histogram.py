"""A picture's colours without their places: all that a grade is worked out from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ...pictures import size_of, to_float

_BINS = 32
_MOST_SAMPLES = 40_000
# A bin that a clip has all but forgotten is not worth the arithmetic.
_LEAST_SHARE = 5e-6


def sampled(pixels: Tensor) -> Tensor:
    """Enough of a picture's pixels for its histogram."""
    step = math.ceil(math.sqrt(math.prod(size_of(pixels)) / _MOST_SAMPLES))
    return pixels[:, :, ::step, ::step]


@dataclass(frozen=True)
class Histogram:
    """`sums` is (bins, 4): each bin's share of the picture times its mean colour, and then that share.

    The histogram of several pictures, or of a clip's recent past, is a weighted mean of theirs.
    """

    sums: Tensor

    @classmethod
    def of(cls, pixels: Tensor, counted: Tensor | None = None) -> "Histogram":
        """From (1, 3, h, w) pixels, and how much each one counts."""
        colours = to_float(pixels[0]).cpu().flatten(1).T.clamp(0, 1)
        weights = torch.ones(len(colours), 1) if counted is None else counted.cpu().reshape(-1, 1)
        red, green, blue = (colours * _BINS).long().clamp_(max=_BINS - 1).T
        places = (red * _BINS + green) * _BINS + blue
        sums = torch.zeros(_BINS**3, 4).index_add_(0, places, torch.cat([colours * weights, weights], 1))
        return cls(sums / len(colours))

    @classmethod
    def pooled(cls, parts: Sequence["Histogram"]) -> "Histogram":
        return cls(torch.stack([part.sums for part in parts]).mean(0))

    @cached_property
    def _filled(self) -> Tensor:
        return self.sums[self.sums[:, 3] > _LEAST_SHARE * self.sums[:, 3].sum()].double()

    @property
    def is_empty(self) -> bool:
        return not len(self._filled)

    @cached_property
    def colours(self) -> Tensor:
        """(N, 3), of the bins that are not empty."""
        return self._filled[:, :3] / self._filled[:, 3:]

    @cached_property
    def shares(self) -> Tensor:
        """(N,), which sum to 1."""
        return self._filled[:, 3] / self._filled[:, 3].sum()

    @cached_property
    def mean(self) -> Tensor:
        return self.shares @ self.colours

    @cached_property
    def covariance(self) -> Tensor:
        centred = self.colours - self.mean
        return centred.T * self.shares @ centred
