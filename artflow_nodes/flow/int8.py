"""The 8-bit arithmetic that a model can be trained for (after Jacob et al., 2018).

Such a model clamps what each of a coupling's three convolutions reads to a fixed range of 256 levels. In
floating point that is all. In 8 bits, those values and the weights are also rounded to their levels.

>>> import torch
>>> INPUT.limit(torch.tensor([0.01, 0.3, -9.0]), rounded=True).tolist()
[0.0, 0.3125, -4.0]
"""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

TOP_LEVEL = 255
# Weights get 7 bits, because CPUs without VNNI add pairs of products in 16 bits, which 8 would overflow.
TOP_WEIGHT_LEVEL = 63
_LEAST_WEIGHT_STEP = 1e-12


def _rounded(values: Tensor, step: Tensor | float) -> Tensor:
    """To multiples of `step`. The gradient passes as if nothing had happened (Bengio et al., 2013)."""
    fixed = values.detach()
    return values + ((fixed / step).round() * step - fixed)


@dataclass(frozen=True)
class Levels:
    """Level k, from 0 to 255, stands for the value (k - zero) * step."""

    step: float
    zero: int

    @property
    def bounds(self) -> tuple[float, float]:
        return -self.zero * self.step, (TOP_LEVEL - self.zero) * self.step

    def limit(self, values: Tensor, rounded: bool) -> Tensor:
        clamped = F.hardtanh(values, *self.bounds)
        return _rounded(clamped, self.step) if rounded else clamped


# Steps are powers of two, so that bfloat16 holds every level exactly.
INPUT = Levels(step=1 / 32, zero=128)
HIDDEN = Levels(step=1 / 64, zero=0)


def weight_steps(weight: Tensor) -> Tensor:
    """The distance between a convolution's weight levels, for each output channel: (C, 1, 1, 1)."""
    largest = weight.detach().abs().amax((1, 2, 3), keepdim=True)
    return (largest / TOP_WEIGHT_LEVEL).clamp_min(_LEAST_WEIGHT_STEP)


def rounded_weight(weight: Tensor) -> Tensor:
    return _rounded(weight, weight_steps(weight))
