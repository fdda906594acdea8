"""Carrying a field from one frame to the next, so that strokes stick to the things that they paint.

Nothing is averaged over time: each frame is drawn afresh from the painting, and so stays sharp.
"""

import torch
from torch import Tensor

from ...pictures import Size
from .field import corners, nearest_cells, neighbours, per_cell
from .library import Library

# How much cheaper than any other patch a carried one counts as, where the flow is trusted.
_LOYALTY = 0.35
# From this much trust, a cell starts from its carried patch.
TRUSTED = 0.5
# Neighbours whose offsets differ by less than this many pixels are one stroke, and move as one.
_SAME_STROKE = 1.5
# A patch is outdated once it is this much further from the guide in brightness than when it was chosen.
_OUTDATED = 0.08


def _held_together(offsets: Tensor) -> Tensor:
    """Without this, small errors in the flow would pull a stroke's cells apart, and their overlaps would blur."""
    gaps = neighbours(offsets) - offsets
    close = gaps.abs().amax(1, keepdim=True) < _SAME_STROKE
    return offsets + (gaps * close).sum(0) / (1 + close.sum(0))


class Carried:
    """One stage of the last frame's field, moved to where things are now.

    `remembered` (5, rows, columns) is what `remember` gave. `motion` (1, 3, h, w) covers the picture with the flow
    back to the last frame, as (y, x) in this stage's pixels, and the trust in it.
    """

    def __init__(self, remembered: Tensor, motion: Tensor, size: Size, step: int, library: Library) -> None:
        last_offsets, last_lag, last_misfit = remembered.split(2)
        flow, trust = per_cell(motion, size, step).split(2)
        own_corners = corners(size, step, remembered.device)
        # A cell can take over only a whole cell. What is left of the move waits, or slow pans would never arrive.
        wanted = own_corners + flow + last_lag
        found = nearest_cells(torch.cat([last_offsets, own_corners.float(), last_misfit]), step, wanted)
        missed = wanted - found[2:4]
        self.lag = missed.clamp(-step / 2, step / 2)
        self.offsets = _held_together(found[:2] + flow)
        self.numbers = library.numbers(own_corners + self.offsets)
        came_from_outside = missed.abs().amax(0) > 2 * step
        self.trust = trust[0] * ~came_from_outside
        self.first_misfit = found[4]

    def doubt_where_worse(self, misfit: Tensor) -> None:
        """`misfit` is how far each carried patch now is from the guide in brightness.

        A thing that slides off a cell, or flow that drags a stroke along, changes little in any one frame. Left
        alone, those would make trails.
        """
        self.trust = self.trust * ((misfit - self.first_misfit).clamp_min_(0) / _OUTDATED).pow_(4).neg_().exp_()

    @property
    def loyalty(self) -> Tensor:
        return _LOYALTY * self.trust


def remember(offsets: Tensor, numbers: Tensor, misfit: Tensor, carried: Carried | None) -> Tensor:
    """Offsets, lags, and the misfit that each patch had when it was chosen.

    Cells that kept their carried patch keep its fraction of a pixel too.
    """
    if carried is None:
        return torch.cat([offsets, torch.zeros_like(offsets), misfit[None]])
    still_there = (numbers == carried.numbers) & ((offsets - carried.offsets).abs().amax(0) <= 0.5)
    first_misfit = torch.where(carried.trust > TRUSTED, carried.first_misfit, misfit)
    return torch.cat([torch.where(still_there, carried.offsets, offsets), carried.lag, first_misfit[None]])
