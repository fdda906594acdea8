"""Between a user's picture and the scene that methods paint: stroke size, alpha, masks and keeping colour.

Strokes have a fixed size in pixels, so a large picture is painted small and the result is then enlarged.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..engine.model import Model
from ..pictures import Size, luma, resize, row_spans, size_of, spread, to_bytes, to_float
from ..transfer import WORKING_AREA, Scene
from ..transfer.enlarging import Bands, with_own_detail

# Shrinking by less than this would only blur a picture.
_LEAST_SHRINK = 0.85
# Hidden pixels are filled from a copy no larger than this.
_FILL_SIDE = 1024


def working_size(size: Size, stroke: float, most_pixels: float = math.inf) -> Size:
    """The size at which a picture is painted. Stroke 0 means its own pixels.

    >>> working_size((4000, 6000), stroke=1), working_size((400, 600), stroke=2)
    ((523, 784), (200, 300))
    """
    area = size[0] * size[1]
    natural = math.sqrt(WORKING_AREA / area)
    natural = 1 if natural > _LEAST_SHRINK else natural
    scale = min(natural / stroke if stroke else 1, math.sqrt(most_pixels / area))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _without_hidden(image: Tensor) -> Tensor:
    """The colours, with fully transparent pixels filled from the visible ones."""
    step = math.ceil(max(size_of(image)) / _FILL_SIDE)
    colours, alpha = to_float(image[:, :, ::step, ::step]).split([3, 1], 1)
    fill = spread(colours * alpha, alpha)
    fill = resize(to_bytes(fill) if image.dtype == torch.uint8 else fill, size_of(image))
    return torch.where(image[:, 3:] > 0, image[:, :3], fill)


def _store(band: Tensor, place: Tensor) -> None:
    """`band` is in 0..1, and is used up."""
    if place.dtype == torch.uint8:
        band = band.mul_(255).round_().short()  # torch turns floats straight into bytes one at a time.
    # A plane at a time, which is the faster way between one layout of memory and another.
    for plane, channel in zip(place.unbind(1), band.unbind(1), strict=True):
        plane.copy_(channel)


class Canvas:
    """`image` is (1, 3 or 4, H, W), to be painted at `size`. Masks are (1, 1, h, w), of any size."""

    def __init__(self, image: Tensor, size: Size, masks: Sequence[Tensor] = ()) -> None:
        self.image = image = image if image.dtype == torch.uint8 else image.float()
        self.alpha = image[:, 3:] if image.shape[1] == 4 else None
        self.colours = image if self.alpha is None else _without_hidden(image)
        self.masks = [mask.to(image.device) for mask in masks]
        self.small = resize(self.colours, size)

    def scene(self, pfn: Model, number: int = 0) -> Scene:
        """A fresh one."""
        return Scene(pfn, self.small, self.colours, self.alpha, self.masks, number)

    def _at_own_size(self, scene: Scene) -> Bands:
        size = size_of(self.image)
        if scene.size < size:
            return scene.fit.enlarged(scene, size) if scene.fit else with_own_detail(scene, size)
        painted = scene.pixels
        if scene.size == size:
            return lambda rows: painted[:, :, rows].clamp(0, 1)
        # Only the change is shrunk, so the picture is not resampled twice.
        change = resize(painted.clamp(0, 1).sub_(to_float(scene.source)), size)
        return lambda rows: to_float(scene.full[:, :, rows]) + change[:, :, rows]

    def finish(self, scene: Scene, keep_colour: bool = False, out: Tensor | None = None) -> Tensor:
        """The painted scene as a picture like `image`, written a band at a time into `out` or a new tensor."""
        result = torch.empty_like(self.image) if out is None else out
        painted = self._at_own_size(scene)
        masks = [resize(mask, size_of(self.image)) for mask in self.masks]
        for rows in row_spans(self.image):
            band = painted(rows)
            if keep_colour:
                colours = to_float(self.colours[:, :, rows])
                band = colours + luma(band.sub_(colours))
            band.clamp_(0, 1)
            if masks:
                covered = torch.stack([to_float(mask[:, :, rows]) for mask in masks]).sum(0).clamp_(0, 1)
                band = to_float(self.image[:, :3, rows]).lerp(band, covered)
            _store(band, result[:, :3, rows])
        if self.alpha is not None:
            result[:, 3:] = self.alpha
        return result
