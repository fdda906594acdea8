"""Activation normalisation (Glow, section 3.1): y = scale * (x + loc)."""

import torch
from torch import Tensor, nn

_LEAST_DEVIATION = 1e-6


class ActNorm(nn.Module):
    """The first batch seen in training sets it so that each channel has mean 0 and deviation 1.

    A step applies it folded into the 1x1 matrix that follows.
    """

    initialised: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.loc = nn.Parameter(torch.zeros(channels))
        self.scale = nn.Parameter(torch.ones(channels))
        self.register_buffer("initialised", torch.tensor(False))

    @torch.no_grad()
    def initialise(self, x: Tensor) -> None:
        deviation, mean = torch.std_mean(x, (0, 2, 3))
        self.loc.copy_(-mean)
        self.scale.copy_(1 / (deviation + _LEAST_DEVIATION))
        self.initialised.fill_(True)

    def log_det(self) -> Tensor:
        """The sum of log |scale|, for one position."""
        return self.scale.abs().log().sum()
