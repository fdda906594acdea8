"""Coupling (Glow, section 3.3): half the channels are kept, and say how to move the other half.

    additive:  y_moved = x_moved + NN(x_kept)
    affine:    y_moved = (x_moved + t) * s,  where (s, t) come from NN(x_kept)

The kept half is the same on both sides, so the reverse can compute NN again and undo the move.
NN itself is never inverted, and may be any function.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import int8
from .architecture import Architecture

# Gains are exp(3 * parameter), as in Glow's code, so that they learn faster than the weights.
_GAIN_SPEED = 3
# A fresh affine coupling scales by sigmoid(2), which is near 1.
_SCALE_BIAS = 2
_WEIGHT_DEVIATION = 0.05
_ONEDNN_CHANNEL_BLOCK = 16


def split_affine(output: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """An affine coupling network's output as (scale, shift)."""
    raw_scale, shift = output.chunk(2, dim)
    return torch.sigmoid(raw_scale + _SCALE_BIAS), shift


class Activation(nn.Module):
    """A ReLU. In an int8 model it also has a ceiling."""

    def __init__(self, limited: bool) -> None:
        super().__init__()
        self.limited = limited

    def forward(self, x: Tensor, rounded: bool) -> Tensor:
        return int8.HIDDEN.limit(x, rounded) if self.limited else x.relu()


class Coupling(nn.Module):
    """NN is a 3x3, a 1x1 and a 3x3 convolution. The last starts at zero, so a fresh coupling shifts nothing.

    Padding "glow" is the ArtFlow authors': zeros before the first convolution, ones before the
    last. "edge" repeats the border instead, so the network cannot see it and draws no frame.
    `rounded` imitates 8-bit arithmetic, in a model that is made for it.
    """

    def __init__(self, channels: int, hidden: int, dilation: int, architecture: Architecture) -> None:
        super().__init__()
        self.affine, self.padding, self.int8 = (
            architecture.coupling == "affine",
            architecture.padding,
            architecture.int8,
        )
        self.dilation = dilation
        self.conv1 = nn.Conv2d(channels // 2, hidden, 3, dilation=dilation)
        self.conv2 = nn.Conv2d(hidden, hidden, 1)
        self.conv3 = nn.Conv2d(hidden, channels if self.affine else channels // 2, 3)
        self.activation = Activation(self.int8)
        self.log_gain = nn.Parameter(torch.zeros(self.conv3.out_channels))
        if self.int8:
            self.log_input_gain = nn.Parameter(torch.zeros(channels // 2))
        for name, parameter in self.named_parameters():
            if name in ("conv1.weight", "conv2.weight"):
                nn.init.normal_(parameter, std=_WEIGHT_DEVIATION)
            else:
                nn.init.zeros_(parameter)

    def input_gain(self) -> Tensor:
        """(C, 1, 1). With it an int8 model fits each kept channel to the input's 256 levels."""
        return (_GAIN_SPEED * self.log_input_gain).exp()[:, None, None]

    def last_layer(self) -> tuple[Tensor, Tensor]:
        """conv3's weight and bias, times Glow's learned output gain."""
        assert self.conv3.bias is not None
        gain = (_GAIN_SPEED * self.log_gain).exp()
        return self.conv3.weight * gain[:, None, None, None], self.conv3.bias * gain

    def network(self, kept: Tensor, rounded: bool = False) -> Tensor:
        def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int = 1) -> Tensor:
            weight = int8.rounded_weight(weight) if rounded else weight
            if dilation > 1 and x.is_cpu and torch.is_grad_enabled():
                # oneDNN gets the bfloat16 weight gradient of a dilated convolution wrong for 24 channels.
                spare = (0, 0, 0, 0, 0, -x.shape[1] % _ONEDNN_CHANNEL_BLOCK)
                x, weight = F.pad(x, spare), F.pad(weight, spare)
            return F.conv2d(x.contiguous(memory_format=torch.channels_last), weight, bias, dilation=dilation)

        glow = self.padding == "glow"
        x = int8.INPUT.limit(kept * self.input_gain(), rounded) if self.int8 else kept
        x = F.pad(x, (self.dilation,) * 4) if glow else F.pad(x, (self.dilation + 1,) * 4, "replicate")
        x = self.activation(convolve(x, self.conv1.weight, self.conv1.bias, self.dilation), rounded)
        x = self.activation(convolve(x, self.conv2.weight, self.conv2.bias), rounded)
        return convolve(F.pad(x, (1,) * 4, value=1.0) if glow else x, *self.last_layer()).to(kept.dtype)

    def forward(self, x: Tensor, rounded: bool = False) -> tuple[Tensor, Tensor]:
        """The result, and each picture's log-determinant: 0 if additive, and the sum of log s if affine."""
        kept, moved = x.chunk(2, 1)
        output = self.network(kept, rounded)
        if not self.affine:
            return torch.cat([kept, moved + output], 1), x.new_zeros(len(x))
        scale, shift = split_affine(output, 1)
        return torch.cat([kept, (moved + shift) * scale], 1), scale.log().sum((1, 2, 3))

    def reverse(self, y: Tensor, rounded: bool = False) -> Tensor:
        kept, moved = y.chunk(2, 1)
        output = self.network(kept, rounded)
        if not self.affine:
            return torch.cat([kept, moved - output], 1)
        scale, shift = split_affine(output, 1)
        return torch.cat([kept, moved / scale - shift], 1)
