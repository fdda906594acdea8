"""Which parts of a style's paintings the brush takes, and how large."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ...engine.model import Model
from ...pictures import Size, resize, resize_sharply, size_of, to_bytes, to_float
from ..latent import evenly
from ..method import StyleLike
from ..scene import WORKING_AREA, Scene
from .framing import backdrop, inside_frame
from .lettering import find_writing

_LEAST_AREA, _MOST_AREA = 160**2, 4 * WORKING_AREA
# Areas go in steps, so that photos of about one size share a palette. Within one step a painting is not resampled.
_AREA_STEP = 2**0.25
# A pool gives this many of its paintings at most, and of each a band, so that all make this many whole ones.
_MOST_PIECES, _MOST_WHOLE = 24, 4
_LEAST_BAND = 64


@dataclass(frozen=True)
class Piece:
    """`original` (1, 3, H, W) is at the painting's own resolution. `paint` (1, 1, h, w) is 1 where it can be used,
    at the size at which it is."""

    original: Tensor
    paint: Tensor


def painting_area(scene: Scene, stroke: float) -> int:
    """As many pixels as the photo has at stroke 1, so that a small proof has the strokes of the final render."""
    area = math.prod(scene.size) * (stroke or 1) ** 2
    steps = round(math.log(min(max(area, _LEAST_AREA), _MOST_AREA) / WORKING_AREA, _AREA_STEP))
    return round(WORKING_AREA * _AREA_STEP**steps)


def _used_size(own_size: Size, area: int, stroke: float | None) -> Size:
    own_area = math.prod(own_size)
    share = min(min(own_area, area) / (stroke or 1) ** 2, _MOST_AREA) / own_area
    scale = 1 if 1 / _AREA_STEP <= share <= _AREA_STEP else math.sqrt(share)
    return max(1, round(own_size[0] * scale)), max(1, round(own_size[1] * scale))


def _scaled(span: slice, have: int, want: int) -> slice:
    start, stop, _ = span.indices(have)
    first = min(round(start * want / have), want - 1)
    return slice(first, max(first + 1, round(stop * want / have)))


def _paint_in(painting: Tensor, rows: slice, columns: slice, learned: bool) -> Tensor:
    """(1, 1, H, W): 0 over the backdrop within these rows and columns, and over writing if networks may run."""
    paint, inside = torch.ones_like(painting[:, :1]), painting[:, :, rows, columns]
    paint[:, :, rows, columns] = ~backdrop(inside)
    if learned:
        paint[:, :, rows, columns] *= ~find_writing(inside)
    if learned and inside.shape != painting.shape:
        # Writing that the crop grazes is only recognised whole.
        paint *= ~find_writing(painting)
    return paint


def _piece(scene: Scene, area: int, stroke: float | None, share: float) -> Piece:
    """`share` of the painting's rows, inside its frame."""
    # In bytes, so that a painting gives the same strokes from a file as from a node, which holds floats.
    original = to_bytes(scene.full if scene.is_untouched else scene.pixels)
    seen = scene.pixels.clamp(0, 1).cpu()
    size = _used_size(size_of(scene.full), area, stroke)
    rows, columns = inside_frame(seen)
    paint = _paint_in(seen, rows, columns, scene.pfn.is_learned)
    top, bottom, _ = rows.indices(scene.size[0])
    spare = max(0, bottom - top - max(_LEAST_BAND, round(share * (bottom - top)))) // 2
    rows = slice(top + spare, bottom - spare)

    def cut(picture: Tensor) -> Tensor:
        height, width = size_of(picture)
        return picture[:, :, _scaled(rows, scene.size[0], height), _scaled(columns, scene.size[1], width)]

    opacity = scene.opacity(seen)
    visible = torch.ones_like(paint) if opacity is None else opacity / opacity.max()
    paint, visible = cut(resize(paint * visible, size)), cut(resize(visible, size))
    # A style that is all writing, as calligraphy is, was chosen for it.
    return Piece(cut(original), paint if paint.mean() > visible.mean() / 2 else visible)


def pieces_of(style: StyleLike, pfn: Model, area: int) -> list[Piece]:
    chosen = evenly(len(style.paintings), _MOST_PIECES).tolist()
    share = min(1, _MOST_WHOLE / len(chosen))
    scenes = (scene for index, scene in enumerate(style.scenes(pfn, stroke=1)) if index in chosen)
    return [_piece(scene, area, style.stroke, share) for scene in scenes]


def _stacked(pictures: list[Tensor], mode: str) -> Tensor:
    width = max(picture.shape[3] for picture in pictures)
    return torch.cat([F.pad(picture, (0, width - picture.shape[3], 0, 0), mode) for picture in pictures], 2)


def sheet_of(pieces: list[Piece], scale: float = 1) -> Tensor:
    """(1, 3, H, W): the pieces one above another, at `scale` times the size at which they are used."""
    sizes = [(round(piece.paint.shape[2] * scale), round(piece.paint.shape[3] * scale)) for piece in pieces]
    resized = [to_float(resize_sharply(piece.original, size)).cpu() for piece, size in zip(pieces, sizes, strict=True)]
    return _stacked(resized, "replicate")


def paint_of(pieces: list[Piece]) -> Tensor:
    """(1, 1, H, W): 1 where the sheet can be used."""
    return _stacked([piece.paint for piece in pieces], "constant")
