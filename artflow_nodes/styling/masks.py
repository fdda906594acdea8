"""Inverting and feathering a mask."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..controls import Controls
from ..pictures import Size, resize, size_of, to_float

# A feathered mask is blurred at the size at which its Gaussian's deviation is this many pixels, or at the picture's.
_MOST_DEVIATION = 6.0
# The feather's width spans this many deviations.
_DEVIATIONS = 4


def shaped(mask: Tensor, controls: Controls, size: Size) -> Tensor:
    """A (1, 1, h, w) mask after the controls, for a picture of `size`."""
    if controls.invert_mask:
        mask = (255 if mask.dtype == torch.uint8 else 1) - mask
    return _feathered(mask, controls.feather / 100 * min(size), size) if controls.feather else mask


def _feathered(mask: Tensor, width: float, size: Size) -> Tensor:
    """`width` is in the picture's pixels. Far from an edge, black stays exactly black."""
    scale = min(1, _MOST_DEVIATION * _DEVIATIONS / width)
    deviation = width * scale / _DEVIATIONS
    plane = to_float(resize(mask, (max(1, round(size[0] * scale)), max(1, round(size[1] * scale)))))
    reach = math.ceil(3 * deviation)
    kernel = torch.arange(-reach, reach + 1).div(deviation).square().mul(-0.5).softmax(0).tolist()
    for _ in range(2):  # Along the rows, and then along the columns.
        padded, length = F.pad(plane, (reach, reach, 0, 0), "replicate"), size_of(plane)[1]
        blurred = torch.zeros_like(plane)
        for shift, weight in enumerate(kernel):
            blurred.add_(padded[..., shift : shift + length], alpha=weight)
        plane = blurred.mT
    return plane.clamp_(0, 1).contiguous()
