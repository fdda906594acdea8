"""A brush result at a larger size than it was painted at.

    print = enlarged(painted) + slope (the photo's fine edges) + presence (the painting's grain, through the field)

The slope is how far the result follows the photo around each place, and the presence how far it follows the strokes.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ...engine.replays import replayed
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


@replayed
def _tile_starts(offsets: Tensor, size: Size, zoom: float, grain_size: Size) -> Tensor:
    """For each tile of a print, the number of the grain's pixel at which it starts."""
    step, grain_zoom = STAGES[-1].step, min(zoom, _MOST_ZOOM)
    pitch, patch = (side * math.ceil(grain_zoom) for side in (step, PATCH))
    axes = [pitch * torch.arange(math.ceil(side / pitch) + 1, device=offsets.device) for side in size]
    centres = torch.stack(torch.meshgrid(*axes, indexing="ij")) / zoom
    in_painting = centres + nearest_cells(offsets, step, centres - PATCH / 2)
    top, left = (in_painting * grain_zoom - patch / 2).round().long()
    return top.clamp_(0, grain_size[0] - patch) * grain_size[1] + left.clamp_(0, grain_size[1] - patch)


class _Grain:
    """One coat's grain, laid where its field says, in tiles `pitch` pixels apart."""

    def __init__(self, coat: Coat, zoom: float, size: Size) -> None:
        grain_zoom = min(zoom, _MOST_ZOOM)
        self.factor, self.width = math.ceil(grain_zoom), size[1]
        self.pitch, patch = STAGES[-1].step * self.factor, PATCH * self.factor
        self.plane = coat.palette.remembered(grain_zoom, lambda: _at_least(grain_of(coat.palette, grain_zoom), patch))
        self.starts = _tile_starts(coat.offsets, size, zoom, (self.plane.shape[0], self.plane.shape[1]))

    def __getitem__(self, rows: slice) -> Tensor:
        first, last = rows.start // self.pitch, (rows.stop - 1) // self.pitch
        tiles = render(self.starts[first : last + 2], self.plane, self.pitch, self.factor)
        return tiles[:, :, rows.start - first * self.pitch : rows.stop - first * self.pitch, : self.width]


def _at_least(plane: Tensor, side: int) -> Tensor:
    if min(plane.shape[:2]) >= side:
        return plane
    return F.pad(plane, (0, 0, 0, max(0, side - plane.shape[1]), 0, max(0, side - plane.shape[0])))


@replayed
def _coefficients(
    source: Tensor, painted: Tensor, strokes: list[Tensor], weights: list[Tensor] | None, strength: float
) -> Tensor:
    """Planes of the source's size: three of colour, the slope, and the presence of each coat's `strokes`."""
    size, source = size_of(source), to_float(source).contiguous()
    own = (..., slice(size[0]), slice(size[1]))
    painted = painted.clamp(0, 1).contiguous()
    brightness, own_brightness = luma(painted), luma(source)
    # What is not painted is the photo itself, and is enlarged by being put back.
    change = painted.sub_(source, alpha=1 - strength)
    slope = resize(local_slope(own_brightness, luma(change), _EDGE_VARIANCE).clamp_(0, _MOST_SLOPE), size)
    planes = [change.addcmul_(slope, own_brightness, value=-1), slope]
    for index, each in enumerate(strokes):
        stroked = luma(each[own])
        presence = 1 + local_slope(stroked, brightness - stroked, _STROKE_VARIANCE)
        presence = resize(presence.clamp_(_LEAST_PRESENCE, 1).mul_(strength), size)
        planes.append(presence if weights is None else presence * resize(weights[index], size_of(each))[own])
    return torch.cat(planes, 1)


def enlarged(scene: Scene, size: Size, coats: Sequence[Coat], weights: list[Tensor] | None, strength: float) -> Bands:
    """`weights` are the coats'. As `strength` falls to 0, the photo's own detail comes back in full."""
    strokes = [coat.layers.strokes for coat in coats]
    coefficients = Enlargement(_coefficients(scene.source, scene.pixels, strokes, weights, strength), size)
    grains = [_Grain(coat, math.sqrt(math.prod(size) / math.prod(scene.size)), size) for coat in coats]

    def band(rows: slice) -> Tensor:
        colours, slopes, *presences = coefficients[rows].split([3, 1] + [1] * len(coats), 1)
        full = to_float(scene.full[:, :, rows].contiguous())
        fine = luma(full).mul_(slopes)
        for grain, presence in zip(grains, presences, strict=True):
            fine.addcmul_(grain[rows], presence)
        colours.add_(fine)
        return colours if strength == 1 else colours.add_(full, alpha=1 - strength)

    return band
