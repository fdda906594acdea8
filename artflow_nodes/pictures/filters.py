"""Small local filters on (N, C, H, W) floating-point pictures."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .resample import resize, size_of


def box_blur(picture: Tensor) -> Tensor:
    """The mean of each 3x3 square. As sums of slices it is several times faster than pooling."""
    padded = F.pad(picture, (1, 1, 1, 1), "replicate")
    columns = (padded[:, :, :-2] + padded[:, :, 1:-1]).add_(padded[:, :, 2:])
    return (columns[..., :-2] + columns[..., 1:-1]).add_(columns[..., 2:]).div_(9)


def halved(picture: Tensor) -> Tensor:
    height, width = size_of(picture)
    return resize(picture, ((height + 1) // 2, (width + 1) // 2))


def local_slope(guide: Tensor, effect: Tensor, least_variance: float) -> Tensor:
    """How much `effect` rises with `guide` around each pixel, at half their size. Both have one channel.

    This is `a` of the guided filter (He et al., 2010), with I the guide and p the effect:

        a = cov(I, p) / (var(I) + epsilon)

    Where the guide varies by less than `least_variance`, which is epsilon, the slope tends to 0.
    """
    products = torch.cat([guide, effect, guide * guide, guide * effect], 1)
    mean_guide, mean_effect, mean_square, mean_product = box_blur(halved(products)).split(1, 1)
    covariance = mean_product - mean_guide * mean_effect
    variance = mean_square - mean_guide * mean_guide
    return covariance / (variance + least_variance)


def spread(colours: Tensor, weight: Tensor) -> Tensor:
    """Push-pull: where `weight` is short of 1, make it up from ever coarser averages. `colours` is premultiplied."""
    if max(size_of(weight)) == 1:
        return colours / weight.clamp_min(1e-12)
    coarse_colours, coarse_weight = halved(colours), halved(weight)
    # One known pixel of the four is enough to know a coarser one.
    boost = 1 / coarse_weight.clamp_min(1 / 4)
    return colours + (1 - weight) * resize(spread(coarse_colours * boost, coarse_weight * boost), size_of(weight))
