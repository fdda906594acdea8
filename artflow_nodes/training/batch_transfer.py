"""AdaIN and WCT for a whole batch, in matrix products alone, so that a GPU never waits for the host.

`transfer.Target` finds the same map from eigenvalues on the CPU, and bounds its gain more sharply.
"""

import torch
from torch import Tensor

from ..transfer.affine import LEAST_VARIANCE, most_gain

_ITERATIONS = 22
# float32 can push an eigenvalue below 0 by this share of their sum, and the iteration would then diverge.
_ROUNDING = 2e-7


def _trace(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]


def roots(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """A^(1/2) and A^(-1/2) of positive definite (N, C, C), by the coupled Newton-Schulz iteration (Higham, 1997).

    From Y = A / trace(A) and Z = I, repeat T = (3 I - Z Y) / 2, Y = Y T, Z = T Z.
    """
    scale = _trace(matrices).detach()
    identity = torch.eye(matrices.shape[1], dtype=matrices.dtype, device=matrices.device).expand_as(matrices)
    root, inverse_root = matrices / scale, identity
    for _ in range(_ITERATIONS):
        correction = torch.baddbmm(identity, inverse_root, root, beta=3 / 2, alpha=-1 / 2)
        root, inverse_root = root @ correction, correction @ inverse_root
    return root * scale.sqrt(), inverse_root / scale.sqrt()


def _moments(latents: Tensor, diagonal: Tensor) -> tuple[Tensor, Tensor]:
    flat = latents.flatten(2).mT
    mean = flat.mean(1, keepdim=True)
    centred = flat - mean
    covariance = centred.mT @ centred / (flat.shape[1] - 1)
    identity = torch.eye(flat.shape[2], device=flat.device)
    covariance = torch.where(diagonal[:, None, None], covariance * identity, covariance)
    return mean, covariance + (LEAST_VARIANCE + _ROUNDING * _trace(covariance).detach()) * identity


def transferred(latents: Tensor, contents: Tensor, styles: Tensor, diagonal: Tensor) -> Tensor:
    """Move `latents` by the map from `contents` to `styles`: S^(1/2) (C + S / gain^2)^(-1/2) (z - c) + s.

    Where `diagonal` (N,) is true, only the diagonals of the covariances C and S count, which is AdaIN.
    """
    means, covariances = _moments(torch.cat([contents, styles]), diagonal.repeat(2))
    (content_mean, style_mean), (content, style) = means.chunk(2), covariances.chunk(2)
    gain = most_gain(_trace(content), _trace(style)).detach()
    root, inverse_root = roots(torch.cat([style, content + style / gain**2]))
    matrix = root[: len(style)] @ inverse_root[len(style) :]
    moved = (latents.flatten(2).mT - content_mean) @ matrix.mT + style_mean
    return moved.unflatten(1, latents.shape[2:]).permute(0, 3, 1, 2)
