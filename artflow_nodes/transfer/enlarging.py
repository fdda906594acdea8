"""From a painted scene to a result at the picture's own, larger size."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..engine.replays import replayed
from ..pictures import Enlargement, Size, local_slope, luma, resize, size_of, to_float
from .scene import Scene

# Gives those rows of the result, as a new (1, 3, rows, W) tensor, so that a huge one is never whole in floats.
Bands = Callable[[slice], Tensor]
_GUIDE_VARIANCE = 0.04**2
_MAX_DETAIL_GAIN = 2.0


@replayed
def _offset_and_slope(source: Tensor, painted: Tensor) -> Tensor:
    source = to_float(source.contiguous())
    change = painted.clamp(0, 1).contiguous().sub_(source)
    brightness = luma(source)
    slope = local_slope(brightness, luma(change), _GUIDE_VARIANCE).clamp_(-1, _MAX_DETAIL_GAIN - 1)
    slope = resize(slope, size_of(source))
    return torch.cat([change.addcmul_(slope, brightness, value=-1), slope], 1)


def with_own_detail(scene: Scene, size: Size) -> Bands:
    """The change that painting made is enlarged, and the picture's fine detail survives at the new local contrast.

    As in the fast guided filter (He and Sun, 2015), the change is written as a function of brightness Y, and it is
    that function's slowly varying coefficients that are enlarged:

        change = a Y + b        result = full + enlarged(a) Y(full) + enlarged(b)
    """
    coefficients = Enlargement(_offset_and_slope(scene.source, scene.pixels), size)

    def band(rows: slice) -> Tensor:
        offsets, slopes = coefficients[rows].split([3, 1], 1)
        full = to_float(scene.full[:, :, rows].contiguous())
        return (offsets + full).addcmul_(slopes, luma(full))

    return band
