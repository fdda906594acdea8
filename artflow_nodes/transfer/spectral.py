"""Powers of symmetric matrices, with a gradient that stays finite where eigenvalues are equal."""

from typing import Any

import torch
from torch import Tensor


class _FlooredPower(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: Tensor, exponent: float, floor: Tensor) -> Tensor:
        values, vectors = torch.linalg.eigh(matrix)
        powers = values.maximum(floor) ** exponent
        context.save_for_backward(values, vectors, powers, floor)
        context.exponent = exponent
        return vectors * powers[..., None, :] @ vectors.mT

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        # The Daleckii-Krein formula: divided differences of the function, in the eigenbasis.
        values, vectors, powers, floor = context.saved_tensors
        slopes = torch.where(values > floor, context.exponent * powers / values, 0)
        gaps = values[..., :, None] - values[..., None, :]
        apart = gaps.abs() > 1e-7 * values.maximum(floor)[..., None]
        ratios = torch.where(apart, (powers[..., :, None] - powers[..., None, :]) / gaps, slopes[..., None])
        inner = vectors.mT @ (gradients[0] + gradients[0].mT) @ vectors / 2
        return vectors @ (ratios * inner) @ vectors.mT, None, None


def floored_power(matrix: Tensor, exponent: float, floor: Tensor | float) -> Tensor:
    """(N, C, C) to the given power, after raising its eigenvalues to `floor`: one, or one a matrix."""
    return _FlooredPower.apply(matrix, exponent, torch.as_tensor(floor, dtype=matrix.dtype).reshape(-1, 1))
