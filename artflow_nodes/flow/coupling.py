"""Coupling (Glow, section 3.3): half the channels are kept, and say how to move the other half."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def split_affine(output: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """An affine coupling network's output as (scale, shift)."""
    raw_scale, shift = output.chunk(2, dim)
    return torch.sigmoid(raw_scale + 2), shift


class Coupling(nn.Module):
    """Additive: moved + shift. Affine: (moved + shift) * scale.

    Padding "glow" is the ArtFlow authors': zeros before the first convolution, ones before the
    last. "edge" repeats the border instead, so the network cannot see it and draws no frame.
    """

    def __init__(self, channels: int, hidden: int, affine: bool, padding: str, dilation: int = 1) -> None:
        super().__init__()
        self.affine, self.padding, self.dilation = affine, padding, dilation
        self.conv1 = nn.Conv2d(channels // 2, hidden, 3, dilation=dilation)
        self.conv2 = nn.Conv2d(hidden, hidden, 1)
        self.conv3 = nn.Conv2d(hidden, channels if affine else channels // 2, 3)
        self.log_gain = nn.Parameter(torch.zeros(self.conv3.out_channels))
        for name, parameter in self.named_parameters():
            if name in ("conv1.weight", "conv2.weight"):
                nn.init.normal_(parameter, std=0.05)
            else:
                nn.init.zeros_(parameter)

    def last_layer(self) -> tuple[Tensor, Tensor]:
        """conv3's weight and bias, times Glow's learned output gain."""
        assert self.conv3.bias is not None
        gain = (3 * self.log_gain).exp()
        return self.conv3.weight * gain[:, None, None, None], self.conv3.bias * gain

    def network(self, kept: Tensor) -> Tensor:
        glow = self.padding == "glow"
        x = F.pad(kept, (self.dilation,) * 4) if glow else F.pad(kept, (self.dilation + 1,) * 4, "replicate")
        weight = self.conv1.weight
        if self.dilation > 1 and torch.is_grad_enabled():
            # oneDNN gets the bfloat16 weight gradient of a dilated convolution wrong for 24 channels.
            spare = (0, 0, 0, 0, 0, -x.shape[1] % 16)
            x, weight = F.pad(x, spare), F.pad(weight, spare)
        x = self.conv2(F.conv2d(x, weight, self.conv1.bias, dilation=self.dilation).relu_()).relu_()
        return F.conv2d(F.pad(x, (1,) * 4, value=1.0) if glow else x, *self.last_layer()).to(kept.dtype)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The result, and each picture's log-determinant."""
        kept, moved = x.chunk(2, 1)
        if not self.affine:
            return torch.cat([kept, moved + self.network(kept)], 1), x.new_zeros(len(x))
        scale, shift = split_affine(self.network(kept), 1)
        return torch.cat([kept, (moved + shift) * scale], 1), scale.log().sum((1, 2, 3))

    def reverse(self, y: Tensor) -> Tensor:
        kept, moved = y.chunk(2, 1)
        if not self.affine:
            return torch.cat([kept, moved - self.network(kept)], 1)
        scale, shift = split_affine(self.network(kept), 1)
        return torch.cat([kept, moved / scale - shift], 1)
