"""The detail of a painting that is finer than its sheet can hold, at the size of a print.

Some is in the painting's own pixels. The rest is made up from the painting's likeness to itself across sizes
(Glasner et al., 2009): each patch is found in a smaller copy, and takes the detail that the smaller copy lost.
"""

import math

from torch import Tensor

from ...pictures import Enlargement, Size, luma, resize_sharply, size_of
from .field import render
from .guide import padded
from .library import Library
from .paintings import sheet_of
from .palette import Palette
from .search import Search, Stage

# The painting's own pixels are used up to this many.
_MOST_OWN_PIXELS = 24_000_000
_STAGE = Stage(step=4, rounds=2, guidance=1, jumps=(1,))
# Made-up detail is laid more faintly than real detail.
_BORROWED_GAIN = 0.7


def _enlarged(plane: Tensor, size: Size) -> Tensor:
    return Enlargement(plane, size)[0 : size[0]]


def _brightness(library: Library) -> Tensor:
    return luma(library.sheet.permute(2, 0, 1)[None])


def _borrowed(palette: Palette, picture: Tensor, octaves: int) -> Tensor:
    """The detail that `picture` would have if it were `octaves` times twice as large."""
    whole, smaller, factor = palette.libraries[-1], palette.libraries[-1 - octaves], 2**octaves
    lost = _brightness(whole) - _enlarged(_brightness(smaller), (whole.height, whole.width))
    search = Search(smaller, _STAGE, size_of(picture), offsets=picture.new_zeros(2, 1, 1))
    queries = smaller.describe(picture, _STAGE.step)
    for _ in range(_STAGE.rounds):
        search.improve(queries, carried=None)
    top, left = smaller.places(search.numbers).long() * factor
    return render(top * whole.width + left, lost.mul_(_BORROWED_GAIN)[0, 0, :, :, None], _STAGE.step * factor, factor)


def grain_of(palette: Palette, zoom: float) -> Tensor:
    """(H, W, 1), `zoom` times the size of the palette's sheet: what to add to the brightness of its enlargement."""
    device, plain = palette.libraries[-1].sheet.device, sheet_of(palette.pieces)
    size = round(plain.shape[2] * zoom), round(plain.shape[3] * zoom)
    own_zoom = max(piece.original.shape[2] / piece.paint.shape[2] for piece in palette.pieces)
    own_zoom = max(1, min(own_zoom, zoom, math.sqrt(_MOST_OWN_PIXELS / plain[0, 0].numel())))
    own = sheet_of(palette.pieces, own_zoom)
    grain = _enlarged((luma(own) - _enlarged(luma(plain), size_of(own))).to(device), size)
    if octaves := min(round(math.log2(zoom / own_zoom)), len(palette.libraries) - 1):
        picture = resize_sharply(own, (math.ceil(size[0] / 2**octaves), math.ceil(size[1] / 2**octaves)))
        grain += _borrowed(palette, padded(picture).to(device), octaves)[:, :, : size[0], : size[1]]
    return grain[0, 0, :, :, None]
