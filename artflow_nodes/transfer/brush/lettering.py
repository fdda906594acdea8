"""Finding the writing in a painting: signatures, inscriptions, captions and seals.

A small convolutional network scores each 8x8 cell. `training/lettering.py` trains it.
"""

from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...disk import WEIGHTS
from ...disk.stored import Document, load_document
from ...pictures import size_of

CELL = 8
SHIPPED_FINDER = WEIGHTS / "brush" / "lettering.weights"
_KIND = "lettering"
_MOST_BYTES = 1 << 20
# Faint pencil and black ink should look much alike to the later layers, so contrast is raised and then compressed.
_CONTRAST = 30
# Scores are logits. Writing starts at cells that are sure, and runs on through likely ones for this many cells.
_SURE = -0.5
_LIKELY = -2.0
_REACH = 4
# Painters sign near an edge, so within this share of the picture from one, scores are raised by this much.
_SIGNING_BAND = 0.14
_SIGNING_BONUS = 1.0
# Scores fall by as much as their mean over a square this many cells wide exceeds that of calm paint, up to a limit.
_NEIGHBOURHOOD = 21
_CALM_SCORE = -5.0
_MOST_BUSYNESS = 2.0


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class WritingFinder(nn.Module):
    """From (N, 3, H, W) in 0..1, with sides that `CELL` divides, to one logit a cell. It sees about 130 pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.strokes = nn.Conv2d(3, 16, 4, 2, bias=False)
        self.letters = nn.Sequential(_layer(16, 32, stride=2), _layer(32, 48, stride=2))
        self.words = nn.ModuleList(_layer(48, 48, dilation=dilation) for dilation in (1, 1, 2, 3))
        self.score = nn.Conv2d(48, 1, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        # Kernels that sum to zero see marks, whatever the colour of their ground.
        kernels = self.strokes.weight - self.strokes.weight.mean((2, 3), keepdim=True)
        padded = F.pad(pictures, (1, 1, 1, 1), "replicate").contiguous(memory_format=torch.channels_last)
        # log(1 + relu(x)), in a form that is several times faster than `log1p`.
        features = self.letters(F.conv2d(padded, kernels * _CONTRAST, stride=2).add_(1).clamp_min_(1).log())
        for layer in self.words:
            features = features + layer(features)
        return self.score(features)


def save_finder(finder: WritingFinder, path: Path) -> None:
    tensors = {name: each.half() if each.is_floating_point() else each for name, each in finder.state_dict().items()}
    Document(_KIND, {}, {name: each.contiguous() for name, each in tensors.items()}).save(path)


@cache
def load_finder(path: Path = SHIPPED_FINDER) -> WritingFinder:
    # Without storage at first, so that loading draws none of the caller's random numbers.
    with torch.device("meta"):
        finder = WritingFinder()
    finder.load_state_dict(load_document(path, _KIND, _MOST_BYTES).tensors, assign=True)
    return finder.float().eval().requires_grad_(False)


def _grown(cells: Tensor) -> Tensor:
    return F.max_pool2d(cells.float(), 3, 1, 1).bool()


def _in_context(scores: Tensor) -> Tensor:
    """Lower where all the paint around resembles writing, and higher where painters sign."""
    around, half = scores.clamp_max(0), _NEIGHBOURHOOD // 2
    around = F.avg_pool2d(around, (1, _NEIGHBOURHOOD), 1, (0, half), count_include_pad=False)
    around = F.avg_pool2d(around, (_NEIGHBOURHOOD, 1), 1, (half, 0), count_include_pad=False)
    busyness = (around - _CALM_SCORE).clamp(0, _MOST_BUSYNESS)
    bonus = torch.full_like(scores, _SIGNING_BONUS)
    height, width = size_of(scores)
    rows, columns = round(height * _SIGNING_BAND), round(width * _SIGNING_BAND)
    bonus[..., rows : height - rows, columns : width - columns] = 0
    return scores - busyness + bonus


def find_writing(painting: Tensor) -> Tensor:
    """(1, 1, H, W), true over the writing in a (1, 3, H, W) picture in 0..1, and for a cell around it.

    It finds letters about 8 to 60 pixels high. It always runs on the CPU, so that every device gets the same mask.
    """
    height, width = size_of(painting)
    whole_cells = F.pad(painting.detach().cpu().float(), (0, -width % CELL, 0, -height % CELL), "replicate")
    with torch.autocast("cpu", enabled=False):
        scores = load_finder()(whole_cells)
    scores = _in_context(scores)
    cells, likely = scores > _SURE, scores > _LIKELY
    for _ in range(_REACH):
        cells = _grown(cells) & likely
    mask = _grown(cells).repeat_interleave(CELL, 3).repeat_interleave(CELL, 2)
    return mask[..., :height, :width].to(painting.device)
