"""Between a user's picture and the network: stroke size, alpha, masks and keeping colour.

The network's strokes have a fixed size in pixels, so a large picture is painted small. The change is then
enlarged and added to the original, whose fine detail survives at the painting's local contrast.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..controls import MAX_STROKE, MIN_STROKE
from ..errors import require_range
from ..pictures import Enlargement, Size, luma, resize, row_spans, size_of, to_bytes, to_float

# At stroke 1, a larger picture is painted with this many pixels. Shrinking by only a little would just blur it.
WORKING_AREA = 640**2
_LEAST_SHRINK = 0.85
_GUIDE_VARIANCE = 0.04**2
_MAX_DETAIL_GAIN = 2.0
_FILL_SIDE = 1024


def check_stroke(stroke: float) -> None:
    if stroke:
        require_range("stroke (0 apart)", stroke, MIN_STROKE, MAX_STROKE)


def working_size(size: Size, stroke: float) -> Size:
    """Stroke 0 means the picture's own pixels."""
    if not stroke:
        return size
    natural = math.sqrt(WORKING_AREA / (size[0] * size[1]))
    natural = 1 if natural > _LEAST_SHRINK else natural
    scale = min(natural / stroke, 2 * natural if natural > 0.5 else 1)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _spread(colours: Tensor, weight: Tensor) -> Tensor:
    """Push-pull: where `weight` is short of 1, make it up from ever coarser averages. `colours` is premultiplied."""
    if max(size_of(weight)) == 1:
        return colours / weight.clamp_min(1e-12)
    half = ((weight.shape[2] + 1) // 2, (weight.shape[3] + 1) // 2)
    coarse_colours, coarse_weight = resize(colours, half), resize(weight, half)
    boost = 1 / coarse_weight.clamp_min(0.25)
    return colours + (1 - weight) * resize(_spread(coarse_colours * boost, coarse_weight * boost), size_of(weight))


def _without_hidden(image: Tensor) -> Tensor:
    """The colours, with fully transparent pixels filled from the visible ones."""
    step = math.ceil(max(size_of(image)) / _FILL_SIDE)
    sample = to_float(image[:, :, ::step, ::step])
    fill = _spread(sample[:, :3] * sample[:, 3:], sample[:, 3:])
    fill = resize(to_bytes(fill) if image.dtype == torch.uint8 else fill, size_of(image))
    return torch.where(image[:, 3:] > 0, image[:, :3], fill)


def _blur(x: Tensor) -> Tensor:
    x = F.pad(x, (1, 1, 1, 1), "replicate")
    x = x[:, :, :-2] + x[:, :, 1:-1] + x[:, :, 2:]
    return (x[..., :-2] + x[..., 1:-1]).add_(x[..., 2:]).div_(9)


def _guided(change: Tensor, small: Tensor) -> Tensor:
    """Offsets (3) and a slope (1) that give the change from brightness, as in He's guided filter."""
    half = ((small.shape[2] + 1) // 2, (small.shape[3] + 1) // 2)
    guide, effect = luma(small), luma(change)
    x, y, xx, xy = _blur(resize(torch.cat([guide, effect, guide * guide, guide * effect], 1), half)).split(1, 1)
    slope = ((xy - x * y) / (xx - x * x + _GUIDE_VARIANCE)).clamp_(-1, _MAX_DETAIL_GAIN - 1)
    slope = resize(slope, size_of(small))
    return torch.cat([torch.addcmul(change, slope, guide, value=-1), slope], 1)


class Canvas:
    """`image` is (N, 3 or 4, H, W), to be painted at `size`. Masks are (N, 1, h, w), of any size."""

    def __init__(self, image: Tensor, size: Size, masks: Sequence[Tensor] = ()) -> None:
        self.image = image = image if image.dtype == torch.uint8 else image.float()
        self.alpha = image[:, 3:] if image.shape[1] == 4 else None
        self.colours = image if self.alpha is None else _without_hidden(image)
        self.masks = [mask.to(image.device) for mask in masks]
        self.small = resize(self.colours, size)

    def finish(self, painted: Tensor, keep_colour: bool = False) -> Tensor:
        """The result, like `image` in size and type. Uses up `painted`, which is the size of `small`."""
        painted, size = painted.to(self.image.device), size_of(self.image)
        enlarged, scaled = None, size_of(painted) != size
        if scaled:
            small = to_float(self.small.contiguous())
            change = painted.clamp(0, 1).contiguous().sub_(small)
            change = luma(change) if keep_colour else change
            if size_of(small) < size:
                enlarged = Enlargement(_guided(change.expand_as(small), small), size)
            else:
                painted = to_float(self.colours) + resize(change, size)
        reusable = not enlarged and self.alpha is None and self.image.dtype != torch.uint8
        result = painted if reusable else torch.empty_like(self.image)
        coverage = [resize(mask, size) for mask in self.masks]
        for rows in row_spans(self.image):
            if enlarged:
                band, original = enlarged[rows], to_float(self.colours[:, :, rows].contiguous())
                band = (band[:, :3] + original).addcmul_(band[:, 3:], luma(original))
            else:
                band = painted[:, :, rows]
                if keep_colour and not scaled:
                    original = to_float(self.colours[:, :, rows])
                    band = original + luma(band.clamp_(0, 1) - original)
            band.clamp_(0, 1)
            if coverage:
                share = torch.stack([to_float(mask[:, :, rows]) for mask in coverage]).sum(0).clamp_(0, 1)
                band = to_float(self.image[:, :3, rows]).lerp(band, share)
            result[:, :3, rows] = band.mul_(255).round_() if result.dtype == torch.uint8 else band
        if self.alpha is not None:
            result[:, 3:] = self.alpha
        return result
