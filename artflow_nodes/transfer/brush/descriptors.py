"""What patches are compared by: their low cosine frequencies, and the direction of the strokes around them."""

from functools import cache
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

from ...pictures import OPPONENT_COLOURS, box_blur, luma
from .field import PATCH

# Of brightness, and of each of the two colour differences.
_FREQUENCIES_KEPT = (22, 6, 6)
# The filters that take a patch's mean, one for each of those three.
MEAN_FILTERS = [0, *accumulate(_FREQUENCIES_KEPT[:-1])]
# Edges weaker than this have no direction.
_FAINT_EDGE = 0.02


@cache
def cosine_filters() -> Tensor:
    """(34, 3, PATCH, PATCH): the discrete cosine basis, which is close to the principal components of any picture."""
    places = torch.arange(PATCH)
    waves = F.normalize(torch.cos(torch.pi * places[:, None] * (places + 0.5) / PATCH))
    lowest_first = sorted(((y, x) for y in range(PATCH) for x in range(PATCH)), key=lambda f: f[0] ** 2 + f[1] ** 2)
    return torch.stack(
        [
            colour[:, None, None] * torch.outer(waves[y], waves[x])
            for colour, count in zip(OPPONENT_COLOURS, _FREQUENCIES_KEPT, strict=True)
            for y, x in lowest_first[:count]
        ]
    )


def structure_tensor(picture: Tensor) -> Tensor:
    """(1, 3, h / 4, w / 4): the local means of gx^2 - gy^2, 2 gx gy and gx^2 + gy^2, for brightness gradients g."""
    grey = F.pad(luma(picture), (1, 1, 1, 1), "replicate")
    gx, gy = grey[:, :, 1:-1, 2:] - grey[:, :, 1:-1, :-2], grey[:, :, 2:, 1:-1] - grey[:, :, :-2, 1:-1]
    products = torch.cat([gx * gx, gx * gy, gy * gy], 1)
    xx, xy, yy = box_blur(F.avg_pool2d(products, 4, ceil_mode=True)).split(1, 1)
    return torch.cat([xx - yy, 2 * xy, xx + yy], 1)


def directions(tensor: Tensor, faint: float = _FAINT_EDGE) -> Tensor:
    """From a structure tensor, (cos 2a, sin 2a) for the edges' angle a, shorter the less they agree.

    The angle is doubled so that a stroke and the same stroke drawn backwards are equal.
    """
    return tensor[:, :2] / (tensor[:, 2:] + faint**2)
