"""The Projection Flow Network (ArtFlow, section 4.2): blocks of Glow steps, with nothing split off.

Every layer is invertible, so the latent holds the whole picture, and a transfer that keeps the content in the latent
keeps it in the result. `rounded` imitates 8-bit arithmetic: see int8.py.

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
        x = x.contiguous(memory_format=torch.channels_last)
        return F.conv2d(x, matrix.to(x.dtype).contiguous()[:, :, None, None], offset.to(x.dtype))


class Step(nn.Module):
    """y = coupling(W (scale * (x + loc))): actnorm, then the 1x1 convolution, then coupling (Glow, figure 2)."""

    def __init__(self, channels: int, hidden: int, dilation: int, architecture: Architecture) -> None:
        super().__init__()
        self.actnorm = ActNorm(channels)
        self.mixing = make_mixing(architecture.mixing, channels)
        self.coupling = Coupling(channels, hidden, dilation, architecture)

    def folded(self) -> tuple[Tensor, Tensor]:
        """Actnorm and the 1x1 as M x + b, with M = W diag(scale) and b = M loc."""
        with torch.autocast(self.actnorm.loc.device.type, enabled=False):
            matrix = self.mixing.matrix() * self.actnorm.scale
            return matrix, matrix @ self.actnorm.loc

    def unfolded(self) -> tuple[Tensor, Tensor]:
        """The inverse of `folded`: x = M^-1 y - loc. It is found in float64."""
        matrix = self.folded()[0]
        # MPS has no float64. CUDA has, and is not made to wait while the host looks for an error.
        precise = (matrix if matrix.is_cuda else matrix.cpu()).double()
        inverse = torch.linalg.inv_ex(precise, check_errors=not matrix.is_cuda).inverse
        # Cast, then moved: MPS cannot differentiate both in one call.
        return inverse.to(matrix.dtype).to(matrix.device), -self.actnorm.loc

    def forward(self, x: Tensor, rounded: bool = False) -> tuple[Tensor, Tensor]:
        if self.training and not self.actnorm.initialised:
            self.actnorm.initialise(x)
        return self.coupling(_per_position(x, *self.folded()), rounded)

    def reverse(self, y: Tensor, rounded: bool = False) -> Tensor:
        return _per_position(self.coupling.reverse(y, rounded), *self.unfolded())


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

    def forward(self, x: Tensor, rounded: bool = False) -> tuple[Tensor, Tensor]:
        """The result, and the part of each picture's log-determinant that depends on the picture."""
        x, total = F.pixel_unshuffle(x, 2), x.new_zeros(len(x))
        for step in self.steps:
            x, log_det = step(x, rounded)
            total = total + log_det
        return x, total

    def fixed_log_det(self) -> Tensor:
        """The rest of the log-determinant, for one position of the result."""
        return torch.stack([step.actnorm.log_det() + step.mixing.log_det() for step in self.steps]).sum()

    def reverse(self, y: Tensor, rounded: bool = False) -> Tensor:
        for step in reversed(self.steps):
            y = step.reverse(y, rounded)
        return F.pixel_shuffle(y, 2)


class PFN(nn.Module):
    """Maps (N, 3, H, W) to (N, 3 * stride^2, H / stride, W / stride) and back."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.levels = [Block(3 * 4**index, index, architecture) for index in range(len(architecture.flows))]
        self.blocks = nn.ModuleList(self.levels)

    def forward(self, x: Tensor, rounded: bool = False) -> Tensor:
        for block in self.levels:
            x, _ = block(x, rounded)
        return x

    def reverse(self, z: Tensor, rounded: bool = False) -> Tensor:
        for block in reversed(self.levels):
            z = block.reverse(z, rounded)
        return z
