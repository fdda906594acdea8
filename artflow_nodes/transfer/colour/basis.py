"""What a grade is a weighted sum of, for a YUV colour: that colour less the picture's mean, 1, and broad bumps.

The weights are (terms, 3). Their first three rows are a linear map, and the fourth is an offset. A bump is the product
of a bell along Y, one along U and one along V.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .histogram import Histogram
from .space import TO_YUV

AFFINE_TERMS = 4
# The bells' widths and centres, in deviations of the picture's Y, U and V.
_WIDTHS = torch.tensor([0.7, 1.4, 1.4], dtype=torch.float64)
_TONES, _HUES = torch.linspace(-2.1, 2.1, 7).double(), torch.linspace(-1.6, 1.6, 3).double()
_CENTRES_IN_WIDTHS = [along / width for along, width in zip((_TONES, _HUES, _HUES), _WIDTHS, strict=True)]
# A picture's deviations are taken as at least these, or the bumps would be too narrow for a colour table.
_LEAST_DEVIATIONS = torch.tensor([0.08, 0.03, 0.03], dtype=torch.float64)


class Terms(NamedTuple):
    """Each tensor is (colours, terms). `slopes` are along Y, U and V. `bends` are second derivatives along U and V."""

    values: Tensor
    slopes: list[Tensor]
    bends: list[Tensor]


def _bell(offsets: Tensor) -> Tensor:
    # Far tails would be denormal numbers, which are slow.
    return offsets.square().mul_(-0.5).clamp_(min=-25).exp_()


class Basis:
    """The bumps are laid over the colours that `content` has."""

    def __init__(self, content: Histogram) -> None:
        self._mean = content.mean @ TO_YUV
        deviations = (TO_YUV.T @ content.covariance @ TO_YUV).diagonal().clamp_min(0).sqrt()
        self._scale = 1 / (deviations.maximum(_LEAST_DEVIATIONS) * _WIDTHS)

    def _offsets(self, centred: Tensor) -> list[Tensor]:
        """For each axis, from the colours to its bells' centres, in widths: (bells, colours)."""
        places = centred.T.contiguous() * self._scale.to(centred)[:, None]
        return [centres.to(centred)[:, None] - place for centres, place in zip(_CENTRES_IN_WIDTHS, places, strict=True)]

    def at(self, colours: Tensor) -> Terms:
        centred = colours - self._mean
        y, u, v = self._offsets(centred)
        y, u = y[:, None, None], u[:, None]
        bumps = _bell(y) * (_bell(u) * _bell(v))
        affine = torch.cat([centred.T, torch.ones(1, len(colours))])

        def joined(of_affine: Tensor, of_bumps: Tensor) -> Tensor:
            return torch.cat([of_affine.expand_as(affine), of_bumps.flatten(0, 2)]).T

        units = torch.eye(3, AFFINE_TERMS, dtype=torch.float64)[..., None]
        axes = list(zip((y, u, v), self._scale, units, strict=True))
        slopes = [joined(unit, bumps * (offset * scale)) for offset, scale, unit in axes]
        bends = [joined(0 * unit, bumps * ((offset**2 - 1) * scale**2)) for offset, scale, unit in axes[1:]]
        return Terms(joined(affine, bumps), slopes, bends)

    def summed(self, colours: Tensor, weights: Tensor) -> Tensor:
        """`at(colours).values @ weights`, an axis at a time, which for a table's many colours is far less work."""
        centred, weights = colours - self._mean.to(colours), weights.to(colours)
        y, u, v = map(_bell, self._offsets(centred))
        over_hues = weights[AFFINE_TERMS:].T.reshape(3 * len(y), -1) @ (u[:, None] * v).flatten(0, 1)
        of_bumps = over_hues.view(3, *y.shape).mul_(y).sum(1).T
        return torch.addmm(weights[3], centred, weights[:3]) + of_bumps
