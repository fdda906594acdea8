"""Carrying the last frame's brushwork along with the picture, so that noise does not become shimmer.

Only the change that styling made is carried, never the picture. Where the moved picture does not match
the new one, as behind a moving thing, nothing is carried, so there are no trails.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..bridge import box_blur, replayed, resize, size_of
from .flow import find_flow

# On 0..1. A mismatch between the pictures of the first size cuts the carried share to a third, as does a
# difference of the second size in the brushwork's mean over a square of `_BROAD` pixels.
_MISMATCH, _HALO = 0.15, 0.15
_BROAD = 8
_LEAST_MISMATCH = 0.05
_LEAST_SIDE = 32


@lru_cache(2)
def _identity_grid(height: int, width: int, device: torch.device) -> Tensor:
    return (
        F.affine_grid(torch.eye(2, 3, device=device)[None], [1, 1, height, width], False)
        .permute(0, 3, 1, 2)
        .contiguous()
    )


def _pulled(picture: Tensor, flow: Tensor, mode: str) -> Tensor:
    """`flow` is (1, 2, h, w), in halves of the picture's sides."""
    grid = resize(flow, size_of(picture)) + _identity_grid(*size_of(picture), picture.device)
    return F.grid_sample(picture, grid.permute(0, 2, 3, 1), mode, "border", False)


def guide_of(small: Tensor) -> Tensor:
    """The picture at the size at which motion is found."""
    step = 2 if min(size_of(small)) >= 240 else 1
    return resize(small, (max(_LEAST_SIDE, small.shape[2] // step), max(_LEAST_SIDE, small.shape[3] // step)))


class Motion(NamedTuple):
    """How one guide moved to become the next.

    `flow` and `trust` are as `transfer.Past` describes them. `doubt` is the squared mismatch that the flow leaves.
    """

    flow: Tensor
    trust: Tensor
    doubt: Tensor


@replayed
def find_motion(guide: Tensor, last_guide: Tensor) -> Motion:
    flow = find_flow(guide, last_guide).contiguous()
    flow[:, 0] *= 2 / guide.shape[3]
    flow[:, 1] *= 2 / guide.shape[2]
    difference = (_pulled(last_guide, flow, "bilinear") - guide).abs_().amax(1, keepdim=True)
    doubt = box_blur(difference).div_(_MISMATCH).square_()
    # Styling raises a faint picture's contrast, so in one of those a smaller mismatch is something new.
    faintness = _MISMATCH / guide[:, :, ::4, ::4].std().clamp(_LEAST_MISMATCH, _MISMATCH)
    return Motion(flow, (doubt * faintness.square()).square_().neg_().exp_(), doubt)


@replayed
def toward_last(motion: Motion, change: Tensor, last_change: Tensor, new_tones: bool) -> Tensor:
    """What would turn `change` into the last one, moved, wherever that still fits.

    With `new_tones` the look is meant to change, so only the fine grain counts.
    """
    lag = _pulled(last_change, motion.flow, "bicubic").sub_(change)
    # Shimmer is fine-grained. A broad difference is the halo of something that has moved on.
    broad = F.avg_pool2d(lag, _BROAD, ceil_mode=True)
    if new_tones:
        lag -= resize(broad, size_of(lag))
    doubt = motion.doubt + resize(broad.abs_().amax(1, keepdim=True).div_(_HALO).square_(), size_of(motion.doubt))
    return lag.mul_(resize(doubt.square_().neg_().exp_(), size_of(change)))
