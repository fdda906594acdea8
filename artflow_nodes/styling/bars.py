"""The black bars of a letterboxed or pillarboxed picture. They are left as they are, and only the rest is painted.

Black at a picture's edge may just as well be night, or the ground of a title. It counts as bars only if there is a
pair of them, they end in a straight step, and what they enclose is filled out and shaped like a picture.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..pictures import Size, luma, resize, size_of, to_bytes
from ..transfer import Scene
from .canvas import Canvas

# In levels. Video that is read with the wrong range has its black at 16.
_BRIGHTEST_BLACK = 20
_NOISE = 3
# In pixels. Codecs ring for the width of one block beside an edge.
_THINNEST = 4
_BLOCK = 8
_MOST_UNEVEN = 2
_SAMPLES_A_LINE = 96
# Subtitles and logos may cover the rest of a bar.
_LEAST_PLAIN_SHARE = 0.7
# Width over height, from a little narrower than an upright phone's to a little wider than the widest film's.
_NARROWEST, _WIDEST = 0.4, 3.0
# With bars on all four sides, anything smaller is a card or a logo.
_LEAST_BOXED_AREA = 0.4


class Bars(NamedTuple):
    """Their thicknesses, in pixels."""

    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0

    def inside(self, picture: Tensor) -> Tensor:
        """A view of what they enclose."""
        height, width = size_of(picture)
        return picture[:, :, self.top : height - self.bottom, self.left : width - self.right]


def _rows(picture: Tensor) -> Tensor:
    """A sample of each row's brightness, in levels. Transparency is no bar, so it counts as white."""
    sample = to_bytes(picture[0, :, :, :: max(1, picture.shape[3] // _SAMPLES_A_LINE)]).cpu().float()
    levels = luma(sample[None])[0, 0]
    return levels if len(sample) == 3 else levels.masked_fill_(sample[3] < 255, 255)


def _is_plain(bar: Tensor, level: Tensor) -> bool:
    """`bar` is rows, from the outermost in. Those that may be ringing are passed over."""
    outer = bar[: max(len(bar) - _BLOCK, (len(bar) + 1) // 2)]
    return float(((outer - level).abs() <= _NOISE).float().mean()) >= _LEAST_PLAIN_SHARE


def _straight_edge(rows: Tensor, black: Tensor) -> int | None:
    """The number of rows before the picture starts, if it starts with a step along most of its width."""
    lit_shares = (rows > black + _NOISE).float().mean(1)
    lit = (lit_shares[: len(rows) // 2] > 0.5).nonzero()
    if not len(lit):
        return None
    # The first lit rows may be only ringing, which is faint beside the picture that causes it.
    first = int(lit[0])
    brightness = rows[first : first + _BLOCK + 1].mean(1) - black
    edge = first + int((brightness >= brightness.max() / 3).nonzero()[0])
    if not _THINNEST <= edge < len(rows) // 2:
        return None
    step = rows[edge + 1] - rows[edge - 1]
    # Further in, a vignette goes on brightening, and a round thing goes on widening.
    is_sudden = step.median() > _NOISE and step.mean() > brightness.max() / 3
    is_straight = lit_shares[edge + 1] > 0.8 * lit_shares[edge : edge + _BLOCK].max()
    return edge if is_sudden and is_straight else None


def _pair(rows: Tensor) -> tuple[int, int]:
    """The bars at the top and bottom. A dark picture may hide one edge, which then mirrors the other."""
    ends, black = (rows, rows.flip(0)), rows[[0, -1]].median()
    if black > _BRIGHTEST_BLACK:
        return 0, 0
    edges = [edge for end in ends if (edge := _straight_edge(end, black))]
    if not edges:
        return 0, 0
    pair = (edges[0], edges[-1]) if abs(edges[0] - edges[-1]) <= _MOST_UNEVEN else (min(edges), min(edges))
    return pair if all(_is_plain(end[:count], black) for end, count in zip(ends, pair, strict=True)) else (0, 0)


def _encloses_a_picture(bars: Bars, picture: Tensor) -> bool:
    inside = bars.inside(picture)
    height, width = size_of(inside)
    if not _NARROWEST <= width / height <= _WIDEST:
        return False
    rows, columns = _rows(inside), _rows(inside.mT)
    black = _rows(picture[:, :, :1] if bars.top else picture[..., :1].mT).median()
    # A picture reaches the sides of its frame. Lettering and round things only touch them.
    reached = torch.stack([(side > black + _NOISE).float().mean() for side in (*rows[[0, -1]], *columns[[0, -1]])])
    if bars.top and bars.left:
        is_large = height * width >= _LEAST_BOXED_AREA * picture.shape[2] * picture.shape[3]
        is_flat = (rows - rows.median()).abs().quantile(0.7) <= rows.median() / 50
        return is_large and not is_flat and bool(reached.mean() > 0.8)
    return bool(reached.mean() > 0.6)


def find_bars(picture: Tensor) -> Bars:
    """Of one (1, 3 or 4, H, W) picture.

    >>> photo = torch.rand(1, 3, 60, 120) / 2 + 0.3
    >>> find_bars(torch.nn.functional.pad(photo, (0, 0, 10, 10)))
    Bars(top=10, bottom=10, left=0, right=0)
    """
    bars = Bars(*_pair(_rows(picture)), *_pair(_rows(picture.mT)))
    return bars if any(bars) and _encloses_a_picture(bars, picture) else Bars()


def still_there(bars: Bars, picture: Tensor) -> bool:
    """Whether bars that an earlier frame showed are still empty. The picture may have gone dark, or all be fading."""
    rows, columns = _rows(picture), _rows(picture.mT)
    ends = rows, rows.flip(0), columns, columns.flip(0)
    strips = [end[:count] for end, count in zip(ends, bars, strict=True) if count]
    return all(_is_plain(strip, strips[0].median()) for strip in strips)


class BarredCanvas(Canvas):
    """A canvas for what the bars enclose, which is painted at `size`. Its result has the bars put back."""

    def __init__(self, image: Tensor, size: Size, masks: Sequence[Tensor], bars: Bars) -> None:
        super().__init__(bars.inside(image), size, [bars.inside(resize(mask, size_of(image))) for mask in masks])
        self.whole, self.bars = image, bars

    def finish(self, scene: Scene, keep_colour: bool = False, out: Tensor | None = None) -> Tensor:
        result = self.whole.to(self.image.dtype, copy=True) if out is None else out.copy_(self.whole)
        super().finish(scene, keep_colour, self.bars.inside(result))
        return result
