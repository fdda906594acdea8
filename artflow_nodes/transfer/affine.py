"""Affine maps of latents, and the one that gives a picture a style's moments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .moments import Moments
from .spectral import floored_power

_MAX_GAIN = 100.0
# A picture with this share of the style's contrast may have its weakest detail doubled, and no more.
_FAINT = 0.2
LEAST_VARIANCE = 1e-5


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
        # Cast, then moved: MPS cannot differentiate both in one call.
        matrix, offset = (each.to(values.dtype).to(values.device) for each in (self.matrix, self.offset))
        moved = (values.flatten(2).mT @ matrix.mT).add_(offset[:, None])
        return moved.unflatten(1, values.shape[2:]).permute(0, 3, 1, 2)

    def inverse(self) -> AffineMap:
        return AffineMap.about(torch.linalg.inv(self.matrix), self.offset)


def _total_variance(moments: Moments) -> Tensor:
    return moments.covariance.detach().diagonal(dim1=1, dim2=2).sum(1)


def most_gain(content_variance: Tensor, style_variance: Tensor) -> Tensor:
    """How much any one direction may be amplified, from the total variances.

    A faint picture is mostly noise, which full whitening would turn into texture. So the bound falls to 1 as
    the picture's contrast falls below `_FAINT` times the style's.
    """
    contrast = (content_variance.clamp_min(0) / style_variance).sqrt()
    return (1 + (contrast / _FAINT) ** 4).clamp_max(_MAX_GAIN)


class Target:
    """A style's moments, mu_s and Sigma_s, with the square roots that serve any number of pictures.

    If `diagonal`, covariances between channels are ignored, which makes WCT into AdaIN.

    >>> content, style = torch.randn(1, 3, 20, 20), 2 * torch.randn(1, 3, 20, 20) + 1
    >>> moved = Target(Moments.of(style)).map_from(Moments.of(content))(content)
    >>> torch.allclose(Moments.of(moved).covariance, Moments.of(style).covariance, atol=1e-3)
    True
    """

    def __init__(self, style: Moments, diagonal: bool = False) -> None:
        self.diagonal, self.mean = diagonal, style.mean
        covariance = self._covariance(style)
        self.variance = _total_variance(style).clamp_min(LEAST_VARIANCE)
        self.root = floored_power(covariance, 0.5, LEAST_VARIANCE)
        self.inverse_root = floored_power(covariance, -0.5, LEAST_VARIANCE)

    def _covariance(self, moments: Moments) -> Tensor:
        if self.diagonal:
            return torch.diag_embed(moments.covariance.diagonal(dim1=1, dim2=2) + LEAST_VARIANCE)
        return moments.covariance

    def _bounded_covariance(self, content: Moments) -> Tensor:
        """Sigma_c, raised in each direction in which it would need more than the most gain to reach Sigma_s."""
        # Once the style is whitened, a direction with variance v needs a gain of v^(-1/2).
        relative = self.inverse_root @ self._covariance(content) @ self.inverse_root
        raised = floored_power(relative, 1, floor=most_gain(_total_variance(content), self.variance) ** -2)
        return self.root @ raised @ self.root

    def map_from(self, content: Moments, bounded: bool = True) -> AffineMap:
        """z' = Sigma_s^(1/2) Sigma_c^(-1/2) (z - mu_c) + mu_s, where `content` gives mu_c and Sigma_c.

        The paper's own transfer is not `bounded` in gain.
        """
        covariance = self._bounded_covariance(content) if bounded else self._covariance(content)
        whitening = floored_power(covariance, -0.5, LEAST_VARIANCE)
        colouring = self.root
        return AffineMap.about(colouring @ whitening, content.mean, self.mean)
