"""Muon (Jordan et al., 2024): momentum whose matrix updates are made nearly orthogonal.

torch's own takes no convolution weights, and works in bfloat16 even where that is emulated.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

# Jordan's iteration is X = a X + (b G + c G^2) X, with G = X X^T.
_A, _B, _C = 3.4445, -4.775, 2.0315
_ITERATIONS = 5
_LEAST_NORM = 1e-12
_DEFAULTS = {"momentum": 0.95, "weight_decay": 0.01}


def orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns) with the same singular vectors, and singular values near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices.mT if tall else matrices) / (matrices.norm(dim=(1, 2), keepdim=True) + _LEAST_NORM)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x.mT if tall else x


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, dict(_DEFAULTS))

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            # Weights of one shape move together, which takes a GPU no longer than moving one.
            alike = defaultdict(list)
            for weight in group["params"]:
                alike[weight.shape].append(weight)
            for weights in alike.values():
                self._move(weights, group["lr"], group["momentum"], group["weight_decay"])

    def _move(self, weights: list[Any], rate: float, momentum: float, decay: float) -> None:
        gradients = torch.stack([weight.grad for weight in weights]).flatten(2)
        velocity = self.state[weights[0]].setdefault("velocity", torch.zeros_like(gradients))
        velocity.lerp_(gradients, 1 - momentum)
        updates = orthogonalised(gradients.lerp(velocity, momentum))
        size = rate * max(1, updates.shape[1] / updates.shape[2]) ** 0.5
        for weight, update in zip(weights, updates, strict=True):
            weight.mul_(1 - rate * decay).sub_(update.reshape(weight.shape), alpha=size)
