"""Tiny copies of frames, from which cuts and fades are told."""

import torch
from torch import Tensor

from ..bridge import resize, to_float

_SIZE = (32, 32)
_SAMPLED_SIDE = 128
# A thumbnail that deviates by much less than this has no layout to speak of.
_FAINT = 0.02
# Nothing in a blank thumbnail is further than this from black, or from white.
_BLANK = 6 / 255


def thumbnail(pixels: Tensor) -> Tensor:
    """(1, 3, 32, 32) in 0..1, on the CPU. What is fully transparent counts as black."""
    step = max(1, min(pixels.shape[2:]) // _SAMPLED_SIDE)
    sample = to_float(pixels[:, :, ::step, ::step])
    colours = sample if sample.shape[1] == 3 else sample[:, :3] * (sample[:, 3:] > 0)
    return resize(colours, _SIZE).cpu().clamp(0, 1)


def layout(view: Tensor) -> Tensor:
    """A thumbnail free of brightness and contrast, so that fades and lightning count for little."""
    return (view - view.mean()) / (view.var() + _FAINT**2).sqrt()


def change(one: Tensor, other: Tensor) -> float:
    """Between two layouts: 1 less their correlation."""
    return float(torch.dist(one, other)) ** 2 / (2 * one.numel())


def is_blank(view: Tensor) -> bool:
    return bool(view.max() < _BLANK or view.min() > 1 - _BLANK)
