"""A brush result at a larger size than it was painted at.

    print = enlarged(painted) + slope (the photo's fine edges) + presence (the painting's grain, through the field)

The slope is how far the result follows the photo around each place, and the presence how far it follows the strokes.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ...pictures import Enlargement, Size, local_slope, luma, resize, size_of, to_float
from ..enlarging import Bands
from ..scene import Scene
from .coat import Coat
from .field import PATCH, nearest_cells, render
from .grain import grain_of
from .search import STAGES

# The photo's fine detail is left out where it has less variance than this, as in skies and skin.
_EDGE_VARIANCE = 0.03**2
_MOST_SLOPE = 1.5
# Strokes with less variance than this count as present.
_STROKE_VARIANCE = 0.01**2
# Where finishing drew the photo's features, this much grain stays, so that they too are paint.
_LEAST_PRESENCE = 0.5
# Past this the grain stays the same size, which bounds its memory.
_MOST_ZOOM = 12.0


class _Grain:
    """One coat's grain, laid where its field says, in tiles `pitch` pixels apart."""

    def __init__(self, coat: Coat, zoom: float, size: Size) -> None:
        step, grain_zoom = STAGES[-1].step, min(zoom, _MOST_ZOOM)
        self.factor, self.width = math.ceil(grain_zoom), size[1]
        self.pitch, patch = step * self.factor, PATCH * self.factor
        self.plane = coat.palette.remembered(grain_zoom, lambda: _at_least(grain_of(coat.palette, grain_zoom), patch))
        device = self.plane.device
        axes = [self.pitch * torch.arange(math.ceil(side / self.pitch) + 1, device=device) for side in size]
        centres = torch.stack(torch.meshgrid(*axes, indexing="ij")) / zoom
        in_painting = centres + nearest_cells(coat.offsets, step, centres - PATCH / 2)
        top, left = (in_painting * grain_zoom - patch / 2).round().long()
        height, width = self.plane.shape[:2]
        self.starts = top.clamp_(0, height - patch) * width + left.clamp_(0, width - patch)

    def __getitem__(self, rows: slice) -> Tensor:
        first, last = rows.start // self.pitch, (rows.stop - 1) // self.pitch
        tiles = render(self.starts[first : last + 2], self.plane, self.pitch, self.factor)
        return tiles[:, :, rows.start - first * self.pitch : rows.stop - first * self.pitch, : self.width]


def _at_least(plane: Tensor, side: int) -> Tensor:
    if min(plane.shape[:2]) >= side:
        return plane
    return F.pad(plane, (0, 0, 0, max(0, side - plane.shape[1]), 0, max(0, side - plane.shape[0])))


def enlarged(
    scene: Scene, size: Size, coats: Sequence[Coat], weights: Sequence[Tensor] | None, strength: float
) -> Bands:
    """`weights` are the coats'. As `strength` falls to 0, the photo's own detail comes back in full."""
    (height, width), source = scene.size, to_float(scene.source).contiguous()
    painted = scene.pixels.clamp(0, 1).contiguous()
    brightness, own_brightness = luma(painted), luma(source)
    # What is not painted is the photo itself, and is enlarged by being put back.
    change = painted.sub_(source, alpha=1 - strength)
    slope = local_slope(own_brightness, luma(change), _EDGE_VARIANCE).clamp_(0, _MOST_SLOPE)
    slope = resize(slope, scene.size)
    planes = [change.addcmul_(slope, own_brightness, value=-1), slope]
    for index, coat in enumerate(coats):
        strokes = luma(coat.layers.strokes[:, :, :height, :width])
        presence = 1 + local_slope(strokes, brightness - strokes, _STROKE_VARIANCE)
        presence = resize(presence.clamp_(_LEAST_PRESENCE, 1).mul_(strength), scene.size)
        planes.append(
            presence
            if weights is None
            else presence * resize(weights[index], size_of(coat.layers.strokes))[:, :, :height, :width]
        )
    coefficients = Enlargement(torch.cat(planes, 1), size)
    grains = [_Grain(coat, math.sqrt(size[0] * size[1] / (height * width)), size) for coat in coats]

    def band(rows: slice) -> Tensor:
        colours, slopes, *presences = coefficients[rows].split([3, 1] + [1] * len(coats), 1)
        full = to_float(scene.full[:, :, rows].contiguous())
        fine = luma(full).mul_(slopes)
        for grain, presence in zip(grains, presences, strict=True):
            fine.addcmul_(grain[rows], presence)
        colours.add_(fine)
        return colours if strength == 1 else colours.add_(full, alpha=1 - strength)

    return band
