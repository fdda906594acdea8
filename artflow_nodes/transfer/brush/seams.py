"""Hiding the joins between patches. In flat paint, a slight step of colour at a join shows as a block.

As in Poisson editing (Perez et al., 2003), each cell gets a tint t that spreads such steps out. With e the step from
a cell i to its neighbour j that the painting does not have there,

    minimise  sum of w(e) |t_j - t_i + e|^2 + stiffness |t_i|^2

where w falls to 0 for a large step, which is an edge that the search meant.
"""

import torch
from torch import Tensor

from .field import neighbours
from .library import Library

# On 0..1. The weight of a step of this size is about a third.
_SLIGHT_STEP = 0.09
_STIFFNESS = 0.2
# Of Jacobi's method, in which a cell keeps this share of its last tint, or the tints would form a chequerboard.
_ROUNDS, _DAMPING = 6, 0.25


def joining_tints(library: Library, numbers: Tensor, step: int) -> Tensor:
    """(3, rows, columns), for a field of these patches."""
    moves = (-step * library.width, step * library.width, -step, step)
    continued = torch.stack([numbers + move for move in moves]).clamp_(0, len(library.keys) - 1)
    steps = neighbours(library.mean_colours(numbers)).sub_(library.mean_colours(continued).transpose(0, 1))
    weights = steps.square().mean(1, keepdim=True).div_(-(_SLIGHT_STEP**2)).clamp_min_(-20).exp_()
    for across_border in (weights[0, :, 0], weights[1, :, -1], weights[2, ..., 0], weights[3, ..., -1]):
        across_border.zero_()
    weights /= weights.sum(0) + _STIFFNESS
    pull = steps.mul_(weights).sum(0)
    tints = pull / 2
    for _ in range(_ROUNDS):
        tints = neighbours(tints).mul_(weights).sum(0).add_(pull).lerp_(tints, _DAMPING)
    return tints
