"""Least squares for a grade's weights W, under two kinds of limit: on a mean square, and on every slope."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .space import TO_RGB

# The Lagrange multipliers that are tried for a limit on a mean square.
_MULTIPLIERS = torch.cat([torch.zeros(1), torch.logspace(-5, 1, 49)]).double()
# How hard each step holds slopes to their limit.
_SLOPE_WEIGHT = 0.5
# From an excess in RGB to the longest step in YUV that is stable.
_SLOPE_STEP = TO_RGB.T / torch.linalg.matrix_norm(TO_RGB, 2) ** 2


def product(rows: Tensor, weights: Tensor) -> Tensor:
    """`rows @ weights`. For many rows, stored a column at a time, BLAS is several times faster this way round."""
    return (weights.T @ rows.T).T


def mean_square(rows: Tensor, shares: Tensor) -> Tensor:
    """The matrix R for which the mean of |rows W|^2 is trace(W^T R W)."""
    return rows.T * shares @ rows


class Solver:
    """Finds the W that minimises W^T form W - 2 W^T pull, while (W - rest)^T limited (W - rest) <= limit.

    One eigendecomposition serves every multiplier and every pull.
    """

    def __init__(self, form: Tensor, limited: Tensor, rest: Tensor, limit: Tensor) -> None:
        whitening = torch.linalg.cholesky(form).inverse()
        costs, modes = torch.linalg.eigh(whitening @ limited @ whitening.T)
        self._modes, self._limit = whitening.T @ modes, limit
        self._rest, self._pull_at_rest = rest, form @ rest
        # For each multiplier, how much of each mode is kept, and what that costs against the limit.
        self._kept = 1 / (1 + _MULTIPLIERS[:, None] * costs)
        self._costs = self._kept.square() * costs

    def weights_for(self, pull: Tensor) -> Tensor:
        amounts = self._modes.T @ (pull - self._pull_at_rest)
        excess = (self._costs @ amounts.square().sum(1) - self._limit).tolist()
        # Between the last multiplier that is too small and the next, so that the map never jumps.
        first = min(sum(each > 0 for each in excess), len(excess) - 1)
        before = max(first - 1, 0)
        share = min(max(excess[before], 0) / max(excess[before] - excess[first], 1e-30), 1)
        return self._rest + self._modes @ (self._kept[before].lerp(self._kept[first], share)[:, None] * amounts)


class SlopeLimit:
    """Holds `slopes @ W` within `limit` in red, green and blue at every colour, by linearised ADMM.

    `steepness` is the slopes' `mean_square`. Add `form` to a solver's once, and `pull` to its pull at each step.
    """

    def __init__(self, slopes: Tensor, shares: Tensor, steepness: Tensor, limit: float) -> None:
        self._slopes, self._counts, self._limit = slopes, _SLOPE_WEIGHT * shares, limit
        self.form = _SLOPE_WEIGHT * steepness
        # The scaled dual variable, (3, colours): how far each slope has gone over the limit, summed over the steps.
        self._excess = torch.zeros(3, len(slopes), dtype=torch.float64)

    def pull(self, weights: Tensor) -> Tensor:
        """Toward the slopes that `weights` give, less what has kept going over the limit."""
        before = self._excess
        self._excess = F.softshrink(before + product(self._slopes, weights @ TO_RGB).T, self._limit)
        pressure = (2 * self._excess - before) * self._counts
        return self.form @ weights - (pressure @ self._slopes).T @ _SLOPE_STEP
