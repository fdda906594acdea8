"""The colour method: a grade, held in a table. It uses no network, and treats a colour alike wherever it lies.

picture -> Histogram -> grade.graded -> Table -> result
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...controls import Controls
from ...engine.model import Model
from ...errors import ArtFlowError
from ...pictures import Size, luma, resize, to_float
from ..enlarging import Bands
from ..method import Fit, Memory, Method, Past, StyleLike, local_shares
from ..scene import Scene
from .grade import graded
from .histogram import Histogram, sampled
from .table import LATTICE, Table

# Histograms are this far apart when about a hundredth of a picture has changed colour.
_NOTICEABLE = 0.05


def _histograms(scene: Scene, by_region: bool = False) -> list[Histogram]:
    """From the picture's own pixels if it is unedited, since shrinking would mix colours that it does not hold."""
    sample = sampled(scene.full if scene.is_untouched else scene.pixels)
    return [Histogram.of(sample, each) for each in (scene.counted(sample) if by_region else [scene.opacity(sample)])]


def _reference(style: StyleLike, pfn: Model) -> Histogram:
    if not style.paintings:
        raise ArtFlowError("a version 1 style file holds no colours; make it again from its pictures, or use wct")
    return style.cached("histogram", lambda: Histogram.pooled([_histograms(each)[0] for each in style.scenes(pfn, 1)]))


def _move(content: Histogram, reference: Histogram) -> Tensor:
    """How far the grade takes each colour of the lattice."""
    if content.is_empty or reference.is_empty:
        return torch.zeros_like(LATTICE)
    return graded(content, reference, LATTICE).clamp_(0, 1) - LATTICE


def _move_in_clip(content: Histogram, reference: Histogram, past: Past | None, name: str) -> tuple[Tensor, Memory]:
    """The last frame's serves until the colours that it was found from have changed."""
    keys = f"{name} move", f"{name} found from"
    move, sums = (past.memory.get(key) if past and (past.news < 1 or past.shared) else None for key in keys)
    if move is None or sums is None or torch.dist(sums, content.sums, 1) > _NOTICEABLE:
        move, sums = _move(content, reference), content.sums
    return move, dict(zip(keys, (move, sums), strict=True))


def _table(moves: Iterable[Tensor], shares: Iterable[float], strength: float) -> Table:
    """Each style's grade moves a colour by its share."""
    entries = sum((share * strength * move for move, share in zip(moves, shares, strict=True)), LATTICE)
    return Table(entries.clamp(0, 1))


@dataclass
class ColourFit(Fit):
    """One table for the picture, or one for each style's region. `is_whole_look` unless an edit came first."""

    tables: list[Table]
    shares: list[float]
    is_whole_look: bool
    memory: Memory

    def _graded(self, pixels: Tensor, regions: Sequence[Tensor]) -> Tensor:
        if len(self.tables) == 1:
            return self.tables[0](pixels)
        before = to_float(pixels)
        pairs = zip(self.tables, local_shares(self.shares, regions), strict=True)
        return sum(((table(pixels) - before) * share for table, share in pairs), before)

    def apply(self, scene: Scene) -> None:
        pixels = scene.source if scene.is_untouched else scene.pixels
        scene.repaint(self._graded(pixels, scene.regions(pixels)))

    def enlarged(self, scene: Scene, size: Size) -> Bands:
        if not self.is_whole_look:
            return super().enlarged(scene, size)
        masks = [resize(mask, size) for mask in scene.masks] if len(self.tables) > 1 else []
        return lambda rows: self._graded(scene.full[:, :, rows], [to_float(mask[:, :, rows]) for mask in masks])


class Colour(Method):
    uses_network = False

    def fit(self, scene: Scene, styles: Sequence[StyleLike], controls: Controls, past: Past | None) -> Fit:
        strength, memory = controls.strength, Memory()
        if past and past.shared:
            contents = [Histogram(past.shared["histogram"])]
        else:
            contents = _histograms(scene, by_region=True)
            strength *= scene.liveliness()
            for region, content in enumerate(contents):
                name = f"histogram {region}"
                if past and name in past.memory:
                    contents[region] = Histogram(past.memory[name].lerp(content.sums, past.news))
                memory[name] = contents[region].sums
        shares, moves = controls.shares(len(styles)), []
        for index, style in enumerate(styles):
            content = contents[index % len(contents)]
            move, found = _move_in_clip(content, _reference(style, scene.pfn), past, f"style {index}")
            moves.append(move)
            memory |= found
        if len(scene.masks) > 1:
            tables = [_table([move], [1], strength) for move in moves]
        else:
            tables = [_table(moves, shares, strength)]
        return ColourFit(tables, shares, scene.is_untouched, memory)

    def study(self, scene: Scene) -> Memory:
        return {"histogram": _histograms(scene)[0].sums}

    def pooled(self, studies: Sequence[Memory]) -> Memory:
        return {"histogram": Histogram.pooled([Histogram(each["histogram"]) for each in studies]).sums}

    def as_cube(self, pfn: Model, shared: Memory, styles: Sequence[StyleLike], controls: Controls) -> str:
        moves = [_move(Histogram(shared["histogram"]), _reference(style, pfn)) for style in styles]
        table = _table(moves, controls.shares(len(styles)), controls.strength)
        if controls.keep_colour:
            table = Table((LATTICE + luma(table.entries - LATTICE)).clamp_(0, 1))
        return table.as_cube()


METHOD = Colour()
