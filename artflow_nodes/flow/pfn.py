"""The Projection Flow Network (ArtFlow, section 4.2): blocks of Glow steps, with nothing split off.

>>> network = PFN(Architecture(flows=(2, 2), hidden=(8, 8))).eval()
>>> picture = torch.rand(1, 3, 16, 16)
>>> torch.allclose(network.reverse(network(picture)), picture, atol=1e-4)
True
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .actnorm import ActNorm
from .architecture import Architecture
from .coupling import Coupling
from .mixing import make_mixing


def _per_position(x: Tensor, matrix: Tensor, offset: Tensor) -> Tensor:
    # Only coupling networks may run in half precision: what they round, the reverse rounds alike.
    with torch.autocast(x.device.type, enabled=False):
        return F.conv2d(x, matrix.to(x.dtype)[:, :, None, None], offset.to(x.dtype))


class Step(nn.Module):
    """Actnorm, then the 1x1 convolution, then coupling."""

    def __init__(self, channels: int, hidden: int, dilation: int, architecture: Architecture) -> None:
        super().__init__()
        self.actnorm = ActNorm(channels)
        self.mixing = make_mixing(architecture.mixing, channels)
        self.coupling = Coupling(channels, hidden, architecture.coupling == "affine", architecture.padding, dilation)

    def folded(self) -> tuple[Tensor, Tensor]:
        """Actnorm and the 1x1 as one matrix and offset."""
        with torch.autocast(self.actnorm.loc.device.type, enabled=False):
            matrix = self.mixing.matrix() * self.actnorm.scale
            return matrix, matrix @ self.actnorm.loc

    def unfolded(self) -> tuple[Tensor, Tensor]:
        """The inverse of `folded`, found in float64 and so on the CPU, as MPS has none."""
        matrix = self.folded()[0]
        return torch.linalg.inv(matrix.cpu().double()).to(matrix), -self.actnorm.loc

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if self.training and not self.actnorm.initialised:
            self.actnorm.initialise(x)
        return self.coupling(_per_position(x, *self.folded()))

    def reverse(self, y: Tensor) -> Tensor:
        return _per_position(self.coupling.reverse(y), *self.unfolded())


class Block(nn.Module):
    """A squeeze, which turns each 2x2 square into channels, and then steps."""

    def __init__(self, channels: int, index: int, architecture: Architecture) -> None:
        super().__init__()
        dilations = architecture.dilations
        self.steps = [
            Step(4 * channels, architecture.hidden[index], dilations[k % len(dilations)], architecture)
            for k in range(architecture.flows[index])
        ]
        self.flows = nn.ModuleList(self.steps)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The result, and the part of each picture's log-determinant that depends on the picture."""
        x, total = F.pixel_unshuffle(x, 2), x.new_zeros(len(x))
        for step in self.steps:
            x, log_det = step(x)
            total = total + log_det
        return x, total

    def fixed_log_det(self) -> Tensor:
        """The rest of the log-determinant, for one position of the result."""
        return torch.stack([step.actnorm.log_det() + step.mixing.log_det() for step in self.steps]).sum()

    def reverse(self, y: Tensor) -> Tensor:
        for step in reversed(self.steps):
            y = step.reverse(y)
        return F.pixel_shuffle(y, 2)


class PFN(nn.Module):
    """Maps (N, 3, H, W) to (N, 3 * stride^2, H / stride, W / stride) and back."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.levels = [Block(3 * 4**index, index, architecture) for index in range(len(architecture.flows))]
        self.blocks = nn.ModuleList(self.levels)

    def forward(self, x: Tensor) -> Tensor:
        for block in self.levels:
            x, _ = block(x)
        return x

    def reverse(self, z: Tensor) -> Tensor:
        for block in reversed(self.levels):
            z = block.reverse(z)
        return z
