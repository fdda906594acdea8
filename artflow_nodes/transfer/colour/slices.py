"""Sliced optimal transport (Rabin et al., 2011): matching two clouds of colours along many directions.

Along a direction d, the best match takes each colour to the same rank in the reference. With F and G the cumulative
shares of the two clouds along d, a colour x is pulled by

    pull(x) = 3 * mean over d of (G^-1(F(x . d)) - x . d) d
"""

import math

import torch
from torch import Tensor

_DIRECTIONS, _STEPS = 24, 192
# Colours are in YUV, and no further than this from mid-grey along any direction.
_REACH = 0.9
_MID_GREY = torch.tensor([0.5, 0, 0], dtype=torch.float64)
# Keeps cumulative shares rising, so that every rank has one place.
_TRICKLE = 1e-9


def _spread_directions() -> Tensor:
    """(3, directions), on a Fibonacci spiral over half a sphere."""
    number = torch.arange(_DIRECTIONS, dtype=torch.float64)
    height, turn = (number + 0.5) / _DIRECTIONS, number * math.pi * (3 - math.sqrt(5))
    radius = (1 - height**2).sqrt()
    return torch.stack([height, radius * turn.cos(), radius * turn.sin()])


_AXES = _spread_directions()


def _places(colours: Tensor) -> tuple[Tensor, Tensor]:
    """Along each direction, the step below each colour and how far past it that lies: (directions, N) each."""
    along = _AXES.T @ (colours - _MID_GREY).T
    place = ((along / _REACH + 1) * (_STEPS - 1) / 2).clamp_(0, _STEPS - 1.001)
    return place.long(), place.frac()


def _spread(below: Tensor, past: Tensor, shares: Tensor) -> Tensor:
    """The share of the colours at each step: (directions, steps)."""
    found = torch.full((_DIRECTIONS, _STEPS), _TRICKLE, dtype=torch.float64)
    return found.scatter_add_(1, below, (1 - past) * shares).scatter_add_(1, below + 1, past * shares)


class Slices:
    """The reference's colours, as seen along each direction."""

    def __init__(self, colours: Tensor, shares: Tensor) -> None:
        self._shares = _spread(*_places(colours), shares)
        self._cumulative = self._shares.cumsum(1)

    def pull(self, colours: Tensor, shares: Tensor) -> Tensor:
        """How far to move each of these (N, 3) colours."""
        below, past = _places(colours)
        own = _spread(below, past, shares)
        rank = own.cumsum(1) - own / 2
        step = torch.searchsorted(self._cumulative, rank).clamp_(max=_STEPS - 1)
        overshoot = (self._cumulative.gather(1, step) - rank) / self._shares.gather(1, step)
        moves = step + 0.5 - overshoot.clamp_(0, 1) - torch.arange(_STEPS)
        along = moves.gather(1, below).lerp(moves.gather(1, below + 1), past) * (2 * _REACH / (_STEPS - 1))
        return along.T @ _AXES.T * (3 / _DIRECTIONS)
