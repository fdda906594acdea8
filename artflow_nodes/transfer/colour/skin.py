"""Keeping skin believable. People of every complexion lie near one hue, the vectorscope's "skin line"."""

import math

import torch
from torch import Tensor

from ...pictures import ramped

# In YUV: the skin line's angle, from U toward V, and how far real skin strays from it.
_HUE, _HUE_SPREAD = math.radians(124), math.radians(22)
# Each runs from unlike skin to like it. Greys have less chroma, paint and fruit more, and shadows less brightness.
_PALEST, _RUDDIEST, _DARKEST = (0.025, 0.06), (0.32, 0.24), (0.06, 0.14)
# Graded skin may turn this far, and have this much of its chroma.
_MOST_TURN, _LEAST_GAIN, _MOST_GAIN = math.radians(15), 0.35, 1.4


def _chroma(colours: Tensor) -> Tensor:
    return torch.complex(colours[:, 1], colours[:, 2])


def likeness(colours: Tensor) -> Tensor:
    """How like skin each of (N, 3) YUV colours is, from 0 to 1."""
    chroma, brightness = _chroma(colours), colours[:, 0]
    of_hue = torch.exp(-(((chroma.angle() - _HUE) / _HUE_SPREAD) ** 4) / 2)
    return of_hue * ramped(chroma.abs(), *_PALEST) * ramped(chroma.abs(), *_RUDDIEST) * ramped(brightness, *_DARKEST)


def believable(original: Tensor, graded: Tensor, usual_chroma: Tensor) -> Tensor:
    """The nearest colours to `graded` that skin which was `original` could have. Brightness is free.

    Skin may be as pale as the reference's `usual_chroma`, so that a black-and-white look stays so.
    """
    before, after = _chroma(original), _chroma(graded)
    turn = (after * before.conj()).angle()
    # Sallow skin looks worse than flushed skin, so it turns toward yellow only as far as the skin line.
    allowed = turn.clamp(min=-_MOST_TURN).minimum((_HUE - before.angle()).clamp(0, _MOST_TURN))
    palest = (_LEAST_GAIN * before.abs()).minimum(usual_chroma)
    strength = (after.abs() * (turn - allowed).cos()).clamp(palest, _MOST_GAIN * before.abs())
    chroma = torch.polar(strength, before.angle() + allowed)
    return torch.stack([graded[:, 0], chroma.real, chroma.imag], 1)
