"""A style made ready for the brush: its paint at one size, with a library for each stage."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ...engine.model import Model
from ...pictures import Size, luma, size_of
from ..affine import Target
from ..moments import Moments
from .library import Library
from .paintings import Piece, paint_of, sheet_of
from .search import GRANULE, pyramid
from .tones import deepened, tones_of

# A smaller painting is mirrored out to this, so that even the first stage has patches to choose from.
_LEAST_SIDE = 128
# A pixel of a smaller copy can be used if no more than this share of it cannot.
_MOST_UNUSABLE = 0.1


def _mirrored(picture: Tensor, size: Size) -> Tensor:
    """Cut or extended to `size`, as if between two mirrors."""
    for axis, wanted in zip((2, 3), size, strict=True):
        have = picture.shape[axis]
        if wanted <= have:
            picture = picture.narrow(axis, 0, wanted)
        else:
            places = torch.arange(wanted, device=picture.device) % (2 * have)
            picture = picture.index_select(axis, places.minimum(2 * have - 1 - places))
    return picture


class Palette:
    """The targets and the contrast are those of the usable paint alone, so that a mount does not bleach the guide."""

    def __init__(self, pfn: Model, pieces: list[Piece], device: torch.device) -> None:
        self.pieces = pieces
        sheet = torch.cat([sheet_of(pieces), paint_of(pieces)], 1).to(device)
        height, width = (max(_LEAST_SIDE, side - side % GRANULE) for side in size_of(sheet))
        colours, paint = _mirrored(sheet, (height, width)).split([3, 1], 1)
        colours, paint = colours.contiguous(memory_format=torch.channels_last), paint.contiguous()
        colours = deepened(colours, paint)
        latent = pfn.engine.project(colours)
        in_latent = F.avg_pool2d(paint, pfn.engine.stride, ceil_mode=True).to(latent.device)
        self.latent_target = Target(Moments.of(latent, in_latent))
        sample, counted = colours[:, :, ::2, ::2], paint[:, :, ::2, ::2]
        self.colour_target = Target(Moments.of(sample, counted))
        self.contrast = math.sqrt(max(0, float(Moments.of(luma(sample), counted).covariance)))
        self.tones = tones_of(sample[:, :, ::2, ::2], counted[:, :, ::2, ::2])
        levels = zip(pyramid(colours), pyramid(1 - paint), strict=True)
        self.libraries = [Library(level, unusable.gt(_MOST_UNUSABLE).float()) for level, unusable in levels]
        self._grain: tuple[float, Tensor] | None = None

    def remembered(self, zoom: float, find_grain: Callable[[], Tensor]) -> Tensor:
        """The grain for prints at this zoom. It is large, so only the last one is kept."""
        if self._grain is None or self._grain[0] != zoom:
            self._grain = None
            self._grain = zoom, find_grain()
        return self._grain[1]
