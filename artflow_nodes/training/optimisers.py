"""Each recipe's optimisers and learning-rate schedule."""

import torch
from torch import nn

from .muon import Muon
from .recipes import Recipe

_WARM_UP_STEPS = 100


def make_optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Each group's "share" is its part of the scheduled rate."""
    learned = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    if recipe.objective != "default":
        return [torch.optim.Adam([{"params": list(learned.values()), "share": 1.0}])]

    def take(*endings: str) -> list[nn.Parameter]:
        return [learned.pop(name) for name in list(learned) if name.endswith(endings)]

    groups = [
        {"params": take("conv1.weight", "conv2.weight"), "share": 1.0},
        {"params": take("conv3.weight"), "share": 0.5},
        {"params": take("mixing.weight"), "share": 0.25, "weight_decay": 0.0},
    ]
    return [Muon(groups), torch.optim.Adam([{"params": list(learned.values()), "share": 0.2}], betas=(0.9, 0.99))]


def learning_rate(recipe: Recipe, step: int, progress: float) -> float:
    if recipe.objective == "paper":
        return recipe.rate / (1 + 5e-5 * step)
    return recipe.rate * min(1, (step + 1) / _WARM_UP_STEPS) * min(1, 0.02 + (1 - progress) / 0.7)
