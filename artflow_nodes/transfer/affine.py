"""AdaIN and WCT (ArtFlow, section 4.3) as one affine map: z' = S^(1/2) C^(-1/2) (z - c) + s.

c and C are the content's mean and covariance, s and S the style's. AdaIN uses only the diagonals.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..controls import AFFINE_METHODS
from ..errors import require_choice
from .moments import Moments
from .spectral import floored_power

_MAX_GAIN = 100.0
# A picture with this share of the style's contrast may have its weakest detail doubled, and no more.
_FAINT = 0.2
_LEAST_VARIANCE = 1e-5


@dataclass(frozen=True)
class AffineMap:
    """z' = matrix z + offset for each picture: (N, C, C) and (N, C), in float64 on the CPU."""

    matrix: Tensor
    offset: Tensor

    @classmethod
    def identity(cls, channels: int) -> AffineMap:
        return cls(torch.eye(channels, dtype=torch.float64)[None], torch.zeros(1, channels, dtype=torch.float64))

    @classmethod
    def about(cls, matrix: Tensor, centre: Tensor, new_centre: Tensor | float = 0) -> AffineMap:
        """z' = matrix (z - centre) + new_centre."""
        return cls(matrix, new_centre - (matrix @ centre[..., None])[..., 0])

    @classmethod
    def weighted_sum(cls, maps: Sequence[AffineMap], weights: Sequence[float]) -> AffineMap:
        matrices = torch.broadcast_tensors(*(each.matrix * weight for each, weight in zip(maps, weights, strict=True)))
        offsets = torch.broadcast_tensors(*(each.offset * weight for each, weight in zip(maps, weights, strict=True)))
        return cls(torch.stack(matrices).sum(0), torch.stack(offsets).sum(0))

    def __call__(self, values: Tensor) -> Tensor:
        """Move (N, C, H, W) values."""
        moved = (values.flatten(2).mT @ self.matrix.to(values).mT).add_(self.offset.to(values)[:, None])
        return moved.unflatten(1, values.shape[2:]).permute(0, 3, 1, 2)

    def inverse(self) -> AffineMap:
        return AffineMap.about(torch.linalg.inv(self.matrix), self.offset)


def _total_variance(moments: Moments) -> Tensor:
    return moments.covariance.detach().diagonal(dim1=1, dim2=2).sum(1)


class Target:
    """A style's moments with their square roots, which are found once for any number of pictures."""

    def __init__(self, style: Moments, method: str) -> None:
        require_choice("method", method, AFFINE_METHODS)
        self.method, self.mean = method, style.mean
        covariance = self._used_part(style)
        self.variance = _total_variance(style).clamp_min(_LEAST_VARIANCE)
        self.root = floored_power(covariance, 0.5, _LEAST_VARIANCE)
        self.inverse_root = floored_power(covariance, -0.5, _LEAST_VARIANCE)

    def _used_part(self, moments: Moments) -> Tensor:
        if self.method == "adain":
            return torch.diag_embed(moments.covariance.diagonal(dim1=1, dim2=2) + _LEAST_VARIANCE)
        return moments.covariance

    def map_from(self, content: Moments) -> AffineMap:
        """The map that gives `content` these moments, with less gain the flatter it is, lest noise swell."""
        contrast = (_total_variance(content).clamp_min(0) / self.variance).sqrt()
        max_gain = (1 + (contrast / _FAINT) ** 4).clamp_max(_MAX_GAIN)
        relative = self.inverse_root @ self._used_part(content) @ self.inverse_root
        bounded = self.root @ floored_power(relative, 1, max_gain**-2) @ self.root
        matrix = self.root @ floored_power(bounded, -0.5, _LEAST_VARIANCE)
        return AffineMap.about(matrix, content.mean, self.mean)
