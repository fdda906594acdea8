"""The last pass: a small U-Net that draws the photo's features into the strokes, and hides the seams between them.

    result = strokes + (0.9 detail importance + gate) (guide - strokes) + (detail roughness + gain) edges + correction

The network gives the gate, the gain and the correction. Without them this is a plain rule: keep the guide where the
photo has detail, and draw the photo's edges as boldly as the strokes around them can hide.

It never sees the painting, so one network serves every style. `detail` shifts its layers, and it was trained to
trade the painter's hand for likeness as `detail` rises.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...engine.layers import LAST

# For each level, from a half of the picture's size to an eighth.
_WIDTHS, _DEPTHS = (32, 48, 64), (1, 1, 2)
# The picture is padded by this much, so that the network does not take its border for an edge.
_MARGIN = 8
_KEPT_ON_DETAIL = 0.9
_GATE_SCALE, _DRAWING_SCALE = 0.5, 0.1


class Layers(NamedTuple):
    """What the finisher combines, all of one size whose sides are multiples of 16.

    strokes, guide: (N, 3, h, w).
    tone, edges, importance: (N, 1, h, w), the photo's brightness and what `guide.local_contrast` finds in it.
    roughness: (N, 1, h, w), the local strength of the strokes.
    """

    strokes: Tensor
    guide: Tensor
    tone: Tensor
    edges: Tensor
    importance: Tensor
    roughness: Tensor


def combined(
    layers: Layers, detail: Tensor, gate: Tensor | float = 0, gain: Tensor | float = 0, correction: Tensor | float = 0
) -> Tensor:
    """The formula above. `detail` is (N,). With no more than that, it is the plain rule."""
    detail = detail.view(-1, 1, 1, 1)
    kept = (_KEPT_ON_DETAIL * detail * layers.importance).add_(gate, alpha=_GATE_SCALE)
    boldness = (detail * layers.roughness).add_(gain, alpha=_DRAWING_SCALE)
    drawn = (boldness * layers.edges).add_(correction, alpha=_DRAWING_SCALE)
    return layers.strokes.lerp(layers.guide, kept).add_(drawn)


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, padding=(side - stride) // 2)


class _Level(nn.Module):
    """Halves the size."""

    def __init__(self, inputs: int, width: int, depth: int, side: int) -> None:
        super().__init__()
        self.down = _convolution(inputs, width, side, stride=2)
        self.by_detail = nn.Parameter(0.3 * torch.randn(width, 1, 1))
        self.residuals = nn.ModuleList(_convolution(width, width) for _ in range(depth))

    def forward(self, x: Tensor, detail: Tensor) -> Tensor:
        x = self.down(x).add_(self.by_detail * detail).relu_()
        for residual in self.residuals:
            x = residual(x).add_(x).relu_()
        return x


class Finisher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            _Level(inputs, width, depth, side=2 if index else 4)
            for index, (inputs, width, depth) in enumerate(zip((8, *_WIDTHS), _WIDTHS, _DEPTHS, strict=False))
        )
        self.narrowings = nn.ModuleList(_convolution(coarse, fine, side=1) for fine, coarse in pairwise(_WIDTHS))
        self.merges = nn.ModuleList(_convolution(width, width) for width in _WIDTHS[:-1])
        # A gate, a gain and a correction, for each of 2x2 pixels.
        self.head = _convolution(_WIDTHS[0], 3 * 4)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        self.to(memory_format=LAST)  # type: ignore[call-overload]

    def _predict(self, x: Tensor, detail: Tensor) -> Tensor:
        skips = []
        for level in self.levels:
            x = level(x, detail)
            skips.append(x)
        for skip, narrowing, merge in reversed([*zip(skips, self.narrowings, self.merges, strict=False)]):
            x = merge(F.interpolate(narrowing(x), scale_factor=2).add_(skip)).relu_()
        margin = _MARGIN // 2
        return F.pixel_shuffle(self.head(x)[:, :, margin:-margin, margin:-margin].contiguous(), 2).float()

    def forward(self, layers: Layers, detail: Tensor) -> Tensor:
        """`detail` is (N,), from 0 to 1."""
        dtype = self.head.weight.dtype
        planes = [4 * layers.strokes - 2, 4 * layers.guide - 2, layers.tone, layers.edges]
        x = torch.cat([plane.to(dtype) for plane in planes], 1).contiguous(memory_format=LAST)
        prediction = self._predict(F.pad(x, (_MARGIN,) * 4, "replicate"), (4 * detail - 2).to(dtype).view(-1, 1, 1, 1))
        return combined(layers, detail, *prediction.split(1, 1))
