"""Giving the guide the painting's spread of tones, which a mean and a variance cannot describe.

A woodcut has a few flat tones, and an oil sketch has all of them. Histogram matching (Heeger and Bergen, 1995) maps
each quantile of the guide's brightness to the same quantile of the painting's.
"""

import statistics

import torch
from torch import Tensor

from ...engine.replays import replayed
from ...pictures import luma
from ..moments import Moments

_QUANTILES = 33
# The darkest and brightest of this share are ignored.
_OUTLIERS = 0.004
# Matching goes this share of the way, so that things of one tone in the painting can still be told apart.
_SHARE = 0.75
# A steeper curve would break a smooth sky into blotches.
_STEEPEST = 8.0
_TABLE_SIZE = 1024
# Nothing can be made out in a picture whose brightness deviates by less than this.
LEAST_CONTRAST = 0.11
_MOST_DEEPENED = 3.0
_HEADROOM = 0.04


@replayed
def tones_of(picture: Tensor, counted: Tensor | None) -> Tensor:
    """Evenly spaced quantiles of brightness, from the darkest. `counted` weighs each pixel."""
    values, order = luma(picture).flatten().sort()
    weights = torch.ones_like(values) if counted is None else counted.flatten()[order] + 1e-6
    running = weights.cumsum(0)
    wanted = torch.linspace(_OUTLIERS, 1 - _OUTLIERS, _QUANTILES, device=values.device) * running[-1]
    return values[torch.searchsorted(running, wanted).clamp_max(len(values) - 1)]


def shift_to_fit(darkest: float, brightest: float) -> float:
    """The least change of brightness that brings these within black and white, with room for texture."""
    return max(0, _HEADROOM - darkest) - max(0, brightest - 1 + _HEADROOM)


def deepened(painting: Tensor, paint: Tensor) -> Tensor:
    """A pale or murky painting with its contrast raised, so that a photo shows in it."""
    sample, counted = painting[:, :, ::4, ::4], paint[:, :, ::4, ::4]
    tones = tones_of(sample, counted)[1:-1].tolist()
    # Strong colours of one brightness are contrast enough.
    colourfulness = float(Moments.of(sample - luma(sample), counted).covariance[0].trace().clamp_min(0).sqrt())
    gain = min(_MOST_DEEPENED, LEAST_CONTRAST / max(statistics.pstdev(tones), colourfulness, 1e-6))
    if gain <= 1:
        return painting
    mean = statistics.fmean(tones)
    shift = shift_to_fit(mean + gain * (tones[0] - mean), mean + gain * (tones[-1] - mean))
    return torch.add(painting, luma(painting).sub_(mean), alpha=gain - 1).add_(shift).clamp_(0, 1)


@replayed
def with_tones(guide: Tensor, own: Tensor, wanted: Tensor) -> Tensor:
    """The guide, which is used up, moved from its `own` tones toward the `wanted` ones."""
    rises = wanted.diff().minimum(_STEEPEST * own.diff())
    reached = torch.cat([rises.new_zeros(1), rises.cumsum(0)])
    lifts = _SHARE * (reached + (wanted - reached).mean() - own)
    levels = torch.linspace(0, 1, _TABLE_SIZE, device=guide.device)
    above = torch.searchsorted(own, levels).clamp_(1, _QUANTILES - 1)
    between = ((levels - own[above - 1]) / (own[above] - own[above - 1]).clamp_min(1e-6)).clamp_(0, 1)
    table = lifts[above - 1].lerp(lifts[above], between)
    return guide.add_(table.take(luma(guide).mul_(_TABLE_SIZE - 1).round_().long())).clamp_(0, 1)
