"""Finding the painting inside its frame, mount or scan border.

Each side offers a few straight edges. Of the rectangles that they make, the smallest whose surround looks like a
frame wins, so nested frames go in one pass. Only evidence crops: with none, the painting stays whole.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ...pictures import resize, size_of

Array = NDArray[np.floating]
# One number for each side, in the order top, bottom, left, right.
Sides = tuple[int, ...]

# The search runs on a square thumbnail, and lengths below are in its pixels. Colours are in 0..1.
_SIDE = 192
_DEEPEST = 84
_SMALLEST_PICTURE = 32
# An edge is judged at stations this far apart.
_STATION = 4
_STATIONS = _SIDE // _STATION
# How much deeper an askew edge may lie at one end than at its middle: up to 3 degrees.
_TILTS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5])
_EDGES_A_SIDE = 8
# An edge is a step of at least this much, and this many times the steps beside it.
_LEAST_STEP = 0.02
_PROMINENCE = 2.0
# The share of its stations at which an edge must show: alone, as one side of a rectangle, and on average over those.
_CLEAR_SHARE = 0.8
_LEAST_SHARE = 0.35
_MEAN_SHARE = 0.62
_LUCKY_STATIONS = 2
# Past the edge itself, for its blur and its shadow.
_MARGIN = 2
# A strip no deeper than this is a scan's border even on one side alone. A sky is deeper.
_THIN = 6
_OFF_CENTRE = 12
_USUAL_DEPTH = 48
# The part of a frame that is nearest the painting, and the lengths into which a side is cut to judge it.
_RIM = 4
_LENGTHS = 5
# How far colours may differ along something plain, even or carved, and between a frame's lit and shaded sides.
_PLAIN = 0.025
_EVEN = 0.07
_CARVED = 0.09
_ALIKE = 0.3
# Mounts are nearly grey: their channels differ by less than this.
_TINT = 0.2
# A drawing leaves more than this share of its paper bare.
_BARE_SHARE = 0.3
_NEARLY_ALL = 0.94
# A ground that takes up more than this is part of the work. The corners around a circle take 0.21.
_MOST_BACKDROP = 0.35


@dataclass(frozen=True)
class _Edges:
    """One side's likely edges. The first has depth 0, and stands for no edge."""

    depths: NDArray[np.int_]
    tilts: NDArray[np.int_]
    # (edges, stations + 1): how many of the stations before each one show the edge.
    counts: Array

    def share(self, edge: NDArray[np.int_], start: NDArray[np.int_], stop: NDArray[np.int_] | int) -> Array:
        return (self.counts[edge, stop] - self.counts[edge, start]) / np.maximum(stop - start, 1)


def _from_each_side(thumbnail: Array) -> list[Array]:
    """Four views (3, depth, length), each with one side at the top."""
    turned = thumbnail.transpose(0, 2, 1)
    return [thumbnail, thumbnail[:, ::-1], turned, turned[:, ::-1]]


def _at_stations(view: Array) -> Array:
    return sum((view[:, :, start::_STATION] for start in range(1, _STATION)), view[:, :, ::_STATION]) / _STATION


def _edge_marks(band: Array) -> NDArray[np.uint8]:
    """(depth, stations): 1 where the step across a row stands out, and 2 on the crest of such a step."""
    padded = np.pad(band, ((0, 0), (1, 1), (0, 0)), "edge")
    steps = np.abs(padded[:, 2:] - padded[:, :-2]).max(0)
    around = np.pad(steps, ((4, 4), (0, 0)), constant_values=1)
    beside = (around[:-2] + around[1:-1] + around[2:]) / 3
    outside, inside = beside[: len(steps)], beside[-len(steps) :]
    shows = steps >= _LEAST_STEP + _PROMINENCE * np.minimum(outside, inside)
    # Between fine ridges and busy paint no step stands out, but the rows turn from smooth to rough along their length.
    rough = np.pad(np.abs(np.diff(band, axis=2, append=band[..., -2:-1])).sum(0) / 3, ((2, 1), (0, 0)), "edge")
    shows |= (steps >= _LEAST_STEP) & (rough[3:] >= _LEAST_STEP + _PROMINENCE * np.maximum(rough[:-3], rough[1:-2]))
    return shows.astype(np.uint8) + (shows & (steps >= around[3:-5]) & (steps >= around[5:-3]))


def _tilted_rows(rows: NDArray[np.int_], tilt: NDArray[np.int_] | int) -> NDArray[np.int_]:
    """(..., rows, stations): where these rows run when tilted, as indices into a flattened band."""
    drift = np.rint(tilt * np.linspace(-1, 1, _STATIONS)).astype(int)
    return (rows[:, None] + drift).clip(0) * _STATIONS + np.arange(_STATIONS)


_LINES = _tilted_rows(np.arange(_DEEPEST), _TILTS[:, None, None])


def _find_edges(band: Array) -> _Edges:
    lines = _edge_marks(band).take(_LINES)
    # Of two lines that show equally, the less tilted is the likelier.
    scores = lines.sum(2) - np.abs(_TILTS)[:, None]
    tilt, score = scores.argmax(0), np.pad(scores.max(0), 1)
    peaks = np.flatnonzero((score[1:-1] >= score[:-2]) & (score[1:-1] > score[2:]))
    best = peaks[np.argsort(-score[peaks + 1] * (1 + peaks / _DEEPEST), kind="stable")[:_EDGES_A_SIDE]]
    counts = np.pad((lines[tilt[best], best] > 0).cumsum(1, np.float32), ((1, 0), (1, 0)))
    return _Edges(np.append(0, best + 1), np.append(0, _TILTS[tilt[best]]), counts)


def _rectangles(edges: list[_Edges]) -> list[tuple[Sides, bool]]:
    """The choices of an edge on each side that close a rectangle, or make two opposite bars, smallest first.

    Each comes with whether all of its sides are clear.
    """
    choice = np.ix_(*(np.arange(len(side.depths)) for side in edges))
    depths = [side.depths[edge] for side, edge in zip(edges, choice, strict=True)]
    least, total, count, crossings = np.ones(1), np.zeros(1), np.zeros(1), np.zeros(1)
    for index, (side, edge) in enumerate(zip(edges, choice, strict=True)):
        before, after = depths[2:] if index < 2 else depths[:2]
        start, stop = -(-before // _STATION), (_SIDE - after) // _STATION
        # Short lines are straight by chance, so they must show more.
        share = side.share(edge, start, stop) - _LUCKY_STATIONS * (edge > 0) / np.maximum(stop - start, 1)
        least, total, count = np.minimum(least, np.where(edge > 0, share, 1)), total + share, count + (edge > 0)
        # A frame's edges stop at its corners. The lines of a grid run on.
        for first, last in ((0 * start, np.maximum(start - 1, 0)), (np.minimum(stop + 1, _STATIONS), _STATIONS)):
            crossings = crossings + ((side.share(edge, first, last) >= _CLEAR_SHARE) & (last - first > 2))
    top, bottom, left, right = depths
    opposite = (top * bottom > 0) | (left * right > 0)
    found = opposite & (least >= _LEAST_SHARE) & (total >= count * _MEAN_SHARE) & (crossings < 2)
    areas = (_SIDE - top - bottom) * (_SIDE - left - right)
    choices = map(tuple, np.argwhere(found)[np.argsort(areas[found], kind="stable")].tolist())
    return [(each, bool(least[each] >= _CLEAR_SHARE)) for each in choices]


def _unevenness(band: Array, share: float = 0.55) -> float:
    """The range of colour in the most alike `share` of each row, which leaves a caption out, averaged over rows."""
    ordered = np.sort(band, 2)
    length = band.shape[2]
    count = math.ceil(length * share)
    return float((ordered[:, :, count - 1 :] - ordered[:, :, : length - count + 1]).min(2).max(0).mean())


def _is_moulding(bands: list[Array], tolerance: float) -> bool:
    """Whether all bands are even once averaged over lengths at which carving repeats, but a subject still changes."""
    for band in bands:
        starts = np.linspace(0, band.shape[2], min(_LENGTHS, band.shape[2]) + 1).astype(int)
        averaged = np.add.reduceat(band, starts[:-1], 2) / np.diff(starts)
        if _unevenness(averaged) > tolerance:
            return False
    return True


def _band_outside(view: Array, depth: int, tilt: int) -> Array:
    """The rows outside an edge, straightened, without the wedge of wall that shows behind an askew frame."""
    stop = max(1, depth - _MARGIN)
    return view.reshape(3, -1).take(_tilted_rows(np.arange(min(abs(tilt) * 2 + 2, max(0, stop - _RIM)), stop), tilt), 1)


def _is_surround(views: list[Array], depths: Sides, tilts: Sides, clear: bool) -> bool:
    """Whether what lies outside these depths is a frame or a mount, and what lies inside is a painting.

    `clear` says that every side of the rectangle shows along most of its length.
    """
    spans = [slice(-(-a // _STATION), (_SIDE - b) // _STATION) for a, b in (depths[2:],) * 2 + (depths[:2],) * 2]
    bands = [
        _band_outside(view, depth, tilt)[..., span]
        for view, depth, tilt, span in zip(views, depths, tilts, spans, strict=True)
        if depth
    ]
    rims = [band[:, -_RIM:].mean(1, keepdims=True) for band in bands]
    colours = np.stack([rim.mean((1, 2)) for rim in rims])
    spread = np.ptp(colours, axis=0).max()
    if spread > _ALIKE:
        return False
    plain = spread < _EVEN and all(_unevenness(band) < _PLAIN for band in rims + bands)
    # A frame is usually centred and about as wide all round. Anything else must be far more even to pass for one.
    top, bottom, left, right = depths
    centred = max(abs(top - bottom), abs(left - right)) <= _OFF_CENTRE
    usual = centred and max(depths) <= min(_USUAL_DEPTH, 2 * min(depths))
    if not plain and not (len(bands) == 4 and _is_moulding(rims + bands, _CARVED if usual else _PLAIN)):
        return False
    across, down = (
        views[side][:, depths[side] + _MARGIN : _SIDE - depths[side + 1] - _MARGIN, spans[side]] for side in (0, 2)
    )
    if _unevenness(across.reshape(3, 1, -1), _NEARLY_ALL) < _EVEN:
        return False  # One flat shape: its ground is the rest of the painting.
    is_mount = len(bands) == 4 and np.ptp(colours.mean(0)) < _TINT
    on_same_ground = np.abs(across - colours.mean(0)[:, None, None]).max(0) < _EVEN
    if is_mount and not clear and on_same_ground.mean() > _BARE_SHARE:
        return False  # Lines of a drawing that happen to make a box.
    if len(bands) < 4 and max(_unevenness(band, _NEARLY_ALL) for band in bands) > _EVEN:
        return False  # Bars are empty.
    is_flat = all(_unevenness(band.reshape(3, 1, -1)) < _EVEN for band in bands)
    # Stripes and colour fields are as even as what surrounds them.
    return bool(is_mount or (usual and not is_flat) or min(_unevenness(across), _unevenness(down)) > _PLAIN)


def _scan_border(view: Array, edges: _Edges) -> int:
    """The depth of a thin, even strip along this side of an uneven painting, or 0."""
    clear = (edges.counts[:, -1] >= _CLEAR_SHARE * _STATIONS) & (edges.depths <= _THIN)
    if not clear.any() or _unevenness(view[:, :1]) > _EVEN or _unevenness(view[:, _THIN::_THIN]) < _PLAIN:
        return 0
    return int((edges.depths + abs(edges.tilts))[clear].max()) + _MARGIN


def _frame_depths(thumbnail: Array) -> Sides:
    views = [_at_stations(view) for view in _from_each_side(thumbnail)]
    edges = [_find_edges(view[:, : _SIDE // 2]) for view in views]
    cuts = [0] * 4
    for choice, clear in _rectangles(edges):
        depths = tuple(int(side.depths[edge]) for side, edge in zip(edges, choice, strict=True))
        tilts = tuple(int(side.tilts[edge]) for side, edge in zip(edges, choice, strict=True))
        if _is_surround(views, depths, tilts, clear):
            cuts = [depth and depth + abs(tilt) + _MARGIN for depth, tilt in zip(depths, tilts, strict=True)]
            break
    return tuple(max(cut, _scan_border(view, side)) for cut, view, side in zip(cuts, views, edges, strict=True))


def inside_frame(painting: Tensor) -> tuple[slice, slice]:
    """The rows and columns of a (1, 3, H, W) picture in 0..1 that lie inside any frame, mount or border."""
    height, width = size_of(painting)
    if min(height, width) < _SMALLEST_PICTURE:
        return slice(0, height), slice(0, width)
    thumbnail = resize(painting.detach().float(), (_SIDE, _SIDE))[0].cpu().contiguous().numpy()
    top, bottom, left, right = (depth / _SIDE for depth in _frame_depths(thumbnail))
    rows = slice(round(top * height), round((1 - bottom) * height))
    return rows, slice(round(left * width), round((1 - right) * width))


def backdrop(painting: Tensor) -> Tensor:
    """(1, 1, H, W), true over the plain ground around a round, oval or shaped work, and just past its outline."""
    nothing = torch.zeros_like(painting[:, :1], dtype=torch.bool)
    if min(size_of(painting)) < _SMALLEST_PICTURE:
        return nothing
    thumbnail = resize(painting.detach().float(), (_SIDE, _SIDE)).cpu()
    corners = thumbnail[..., :: _SIDE - 1, :: _SIDE - 1]
    colour = corners.mean((2, 3), keepdim=True)
    if (corners - colour).abs().max() > _PLAIN:
        return nothing
    difference = (thumbnail - colour).abs().amax(1, keepdim=True)
    # The ground is what a straight walk from any side reaches before it meets another colour.
    ground = torch.zeros_like(difference)
    for axis in (2, 3):
        passed = (difference > 2 * _PLAIN).cumsum(axis)
        ground += (passed == 0) | ((passed == passed.amax(axis, keepdim=True)) & (difference <= 2 * _PLAIN))
    grown = F.max_pool2d(ground, 2 * _MARGIN + 1, 1, _MARGIN) > 0
    outline = difference[grown & (ground == 0)]
    # A dark portrait fades into its corners, where a work on a backdrop ends at once.
    if (ground > 0).float().mean() > _MOST_BACKDROP or outline.median() < 2 * _EVEN:
        return nothing
    # Where the work touches a side, the ground thins to a sliver that the thumbnail does not show.
    grown = F.pad(grown[..., 1:-1, 1:-1], (1, 1, 1, 1), value=True)
    return F.interpolate(grown.float(), size_of(painting), mode="nearest-exact").bool().to(painting.device)
