"""The first guess at a restorable picture's original. A restore key stores only what this guess gets wrong.

Every key ever written depends on these exact steps and numbers, so they never change, and styling shares none of
them. A better guess needs a new version of the key, beside this one.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..engine.model import Model
from ..pictures import Enlargement, Size, row_spans, size_of
from ..transfer import AffineMap

_BRIGHTNESS = (0.299, 0.587, 0.114)
_LEAST_VARIANCE = 0.04**2


def _resized(picture: Tensor, size: Size) -> Tensor:
    shrinks = size[0] < picture.shape[2] or size[1] < picture.shape[3]
    return picture if size_of(picture) == size else F.interpolate(picture, size, mode="bilinear", antialias=shrinks)


def _brightness(colours: Tensor) -> Tensor:
    red, green, blue = (colours[:, index, None] * weight for index, weight in enumerate(_BRIGHTNESS))
    return red + green + blue


def _local_mean(plane: Tensor) -> Tensor:
    half = _resized(plane, ((plane.shape[2] + 1) // 2, (plane.shape[3] + 1) // 2))
    return F.avg_pool2d(F.pad(half, (1, 1, 1, 1), "replicate"), 3, 1)


def _offset_and_slope(change: Tensor, small: Tensor) -> Tensor:
    """The four planes (b, a) for which change = a brightness + b, as in the guided filter."""
    guide, effect = _brightness(small), _brightness(change)
    covariance = _local_mean(guide * effect) - _local_mean(guide) * _local_mean(effect)
    variance = _local_mean(guide * guide) - _local_mean(guide) ** 2
    slope = _resized((covariance / (variance + _LEAST_VARIANCE)).clamp(-1, 1), size_of(small))
    return torch.cat([change - slope * guide, slope], 1)


def at_working_size(pixels: Tensor, size: Size) -> Tensor:
    """From uint8, in floating point, as the rounding of an 8-bit resize differs between machines."""
    planes = [_resized(pixels[:, index, None].float().div_(255), size) for index in range(3)]
    return torch.cat(planes, 1)


def predict(pfn: Model, styled: Tensor, small: Tensor, latent: Tensor, inverse: AffineMap) -> Tensor:
    """`styled` is uint8, `small` is it at the working size, and `latent`, which is used up, is that of `small`."""
    for rows in row_spans(latent):
        latent[:, :, rows] = inverse(latent[:, :, rows])
    (height, width), size = size_of(small), size_of(styled)
    undone = pfn.float32.reverse_in_place(latent)[:, :, :height, :width].cpu().clamp_(0, 1)
    if (height, width) == size:
        return undone.mul_(255).round_().byte()
    change = undone.sub_(small)
    enlarged = Enlargement(_offset_and_slope(change, small), size) if (height, width) < size else None
    shrunk = change if enlarged else _resized(change, size)
    result = torch.empty_like(styled[:, :3])
    for rows in row_spans(result):
        band = styled[:, :3, rows].float().div_(255)
        if enlarged:
            offset, slope = enlarged[rows].split([3, 1], 1)
            band = band + offset + slope * _brightness(band)
        else:
            band += shrunk[:, :, rows]
        result[:, :, rows] = band.clamp_(0, 1).mul_(255).round_()
    return result
