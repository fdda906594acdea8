"""Glow (Kingma and Dhariwal, 2018): the PFN's blocks, with half the channels split off after each.

Each part that is split off has a Gaussian prior, predicted from the half that goes on. With z the codes,

    log p(x) = log N(z; 0, I) + log |det dz/dx|
"""

import math

import torch
from torch import Tensor, nn

from .architecture import Architecture
from .pfn import Block


class Glow(nn.Module):
    """A density over square pictures in 0..1."""

    def __init__(self, architecture: Architecture, side: int) -> None:
        super().__init__()
        self.architecture, self.side = architecture, side
        self.levels = [Block(3 << index, index, architecture) for index in range(len(architecture.flows))]
        self.blocks = nn.ModuleList(self.levels)
        self.priors = nn.ModuleList(nn.Conv2d(6 << k, 12 << k, 3, padding=1) for k in range(len(self.levels) - 1))
        self.top = nn.Parameter(torch.zeros(1, 12 << len(self.levels), 1, 1))
        for parameter in self.priors.parameters():
            nn.init.zeros_(parameter)

    def _prior(self, index: int, kept: Tensor | None) -> tuple[Tensor, ...]:
        """Mean and log-deviation."""
        return (self.top if kept is None else self.priors[index](kept)).chunk(2, 1)

    def forward(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        """Standard normal codes, one a block, and each picture's log-determinant."""
        x, log_det, codes = x - 0.5, x.new_zeros(len(x)), []
        for index, block in enumerate(self.levels):
            x, varying = block(x)
            log_det = log_det + varying + block.fixed_log_det() * x[0, 0].numel()
            last = block is self.levels[-1]
            x, part = (x, x) if last else x.chunk(2, 1)
            mean, log_deviation = self._prior(index, None if last else x)
            codes.append((part - mean) * (-log_deviation).exp())
            log_det = log_det - log_deviation.expand_as(part).sum((1, 2, 3))
        return codes, log_det

    def reverse(self, codes: list[Tensor]) -> Tensor:
        x = None
        for index in reversed(range(len(self.levels))):
            mean, log_deviation = self._prior(index, x)
            part = codes[index] * log_deviation.exp() + mean
            x = self.levels[index].reverse(part if x is None else torch.cat([x, part], 1))
        assert x is not None
        return x + 0.5

    def bits_per_dimension(self, pixels: Tensor, generator: torch.Generator) -> Tensor:
        """Of uint8 pictures, each level spread evenly over its bin so that the density cannot spike.

        With D values in a picture, it is 8 - log p(x) / (D log 2), where 8 accounts for the bins' width of 1/256.
        """
        noise = torch.rand(pixels.shape, generator=generator).to(pixels.device)
        codes, log_det = self((pixels + noise) / 256)
        flat = torch.cat([code.flatten(1) for code in codes], 1)
        log_density = log_det - (flat.square() + math.log(2 * math.pi)).sum(1) / 2
        return 8 - log_density / (flat.shape[1] * math.log(2))

    def sample(self, count: int, temperature: float, generator: torch.Generator) -> Tensor:
        """Pictures from codes of deviation `temperature`. Below 1 they are smoother (Glow, section 6)."""
        shapes = self(self.top.new_zeros(1, 3, self.side, self.side))[0]
        noise = [torch.randn(count, *code.shape[1:], generator=generator).to(code) for code in shapes]
        return self.reverse([temperature * code for code in noise])

    def interpolate(self, pair: Tensor, count: int) -> Tensor:
        """`count` pictures on the line between the codes of two."""
        shares = torch.linspace(0, 1, count).to(pair)[:, None, None, None]
        return self.reverse([code[:1].lerp(code[1:], shares) for code in self(pair)[0]])
