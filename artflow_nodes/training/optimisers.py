"""Each recipe's optimisers and learning-rate schedule."""

import torch
from torch import nn

from .muon import Muon
from .recipes import Recipe

_WARM_UP_STEPS = 100
# The rate falls in a line over this last share of a run, to this share of its peak.
_DECAY_SHARE, _FINAL_RATE = 0.7, 0.02
# The ArtFlow authors' rate is divided by 1 + this * step.
_PAPER_DECAY = 5e-5
# Each kind of weight's share of the rate.
_LAST_LAYER_SHARE, _MIXING_SHARE, _VECTOR_SHARE = 0.5, 0.25, 0.2
_ADAM_BETAS = (0.9, 0.99)


def make_optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Each group's "share" is its part of the scheduled rate."""
    learned = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    if recipe.objective != "default":
        return [torch.optim.Adam([{"params": list(learned.values()), "share": 1.0}])]

    def take(*endings: str) -> list[nn.Parameter]:
        return [learned.pop(name) for name in list(learned) if name.endswith(endings)]

    groups = [
        {"params": take("conv1.weight", "conv2.weight"), "share": 1.0},
        {"params": take("conv3.weight"), "share": _LAST_LAYER_SHARE},
        {"params": take("mixing.weight"), "share": _MIXING_SHARE, "weight_decay": 0.0},
    ]
    vectors = {"params": list(learned.values()), "share": _VECTOR_SHARE}
    return [Muon(groups), torch.optim.Adam([vectors], betas=_ADAM_BETAS)]


def learning_rate(recipe: Recipe, step: int, progress: float) -> float:
    """`progress` runs from 0 to 1, by steps or by time."""
    if recipe.objective == "paper":
        return recipe.rate / (1 + _PAPER_DECAY * step)
    return recipe.rate * min(1, (step + 1) / _WARM_UP_STEPS) * min(1, _FINAL_RATE + (1 - progress) / _DECAY_SHARE)
