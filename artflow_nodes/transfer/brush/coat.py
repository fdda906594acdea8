"""One style's strokes over the whole picture."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ...engine.replays import replayed
from ...pictures import Size, luma, resize, size_of
from ..method import Memory, Past
from ..scene import Scene
from .carrying import Carried
from .field import corners, render, render_flat
from .finishing import Layers
from .guide import Subject, edges_of, lent_contrast, local_contrast, padded, sketch, stroke_directions
from .palette import Palette
from .seams import joining_tints
from .search import GRANULE, STAGES, find_fields, stage_sizes


@dataclass(frozen=True)
class Coat:
    """`offsets` is the last stage's field."""

    palette: Palette
    layers: Layers
    offsets: Tensor
    memory: Memory


class _Earlier(NamedTuple):
    """The last frame's fields, and the `Past`'s flow and trust, which cover the scene's own `size`."""

    fields: list[Tensor]
    flow: Tensor
    trust: Tensor
    size: Size


def _earlier(scene: Scene, guide: Tensor, past: Past | None, name: str) -> _Earlier | None:
    """If the last frame had fields like these."""
    if past is None or past.flow is None or past.trust is None or f"{name} field 0" not in past.memory:
        return None
    fields = [past.memory[f"{name} field {index}"].to(guide.device) for index in range(len(STAGES))]
    if fields[-1].shape[1:] != corners(size_of(guide), STAGES[-1].step, guide.device).shape[1:]:
        return None
    return _Earlier(fields, past.flow.to(guide.device), past.trust.to(guide.device), scene.size)


def _carried(palette: Palette, padded_size: Size, earlier: _Earlier) -> list[Carried]:
    (height, width), (right, down), step = earlier.size, earlier.flow.split(1, 1), STAGES[-1].step
    planes = [down * (height / 2), right * (width / 2), resize(earlier.trust, size_of(earlier.flow))]
    motion = resize(torch.cat(planes, 1), (math.ceil(height / step), math.ceil(width / step)))
    motion = padded(motion, GRANULE // step)
    carried, sizes = [], stage_sizes(padded_size)
    for field, stage, size, library in zip(earlier.fields, STAGES, sizes, palette.libraries, strict=True):
        in_own_pixels = torch.cat([motion[:, :2] * (size[0] / padded_size[0]), motion[:, 2:]], 1)
        by_cell = resize(in_own_pixels, (size[0] // stage.step, size[1] // stage.step))
        carried.append(Carried(field, by_cell, size, stage.step, library))
    return carried


@replayed
def _strokes(
    palette: Palette, guide: Tensor, tone: Tensor, lent: Tensor | None, earlier: _Earlier | None
) -> tuple[Layers, list[Tensor]]:
    """With the field of each stage."""
    edges, importance = local_contrast(tone)
    carried = _carried(palette, size_of(guide), earlier) if earlier else []
    fields = find_fields(palette.libraries, guide, importance, stroke_directions(tone), carried)
    library, step = palette.libraries[-1], STAGES[-1].step
    places = corners(size_of(guide), step, guide.device) + fields[-1][:2]
    numbers = library.numbers(places)
    if carried:
        strokes = render(library.shifted_numbers(places), library.shifted_sheets, step)
    else:
        strokes = render(numbers, library.sheet, step)
    strokes += render_flat(joining_tints(library, numbers, step), step)
    if lent is not None:
        strokes, guide = strokes + lent, guide + lent
    return Layers(strokes, guide, edges, importance, roughness=edges_of(luma(strokes))[1]), fields


def lay_coat(scene: Scene, palette: Palette, subject: Subject, past: Past | None = None, name: str = "") -> Coat:
    """What the next frame needs goes in the coat's memory under `name`."""
    guide, tone, memory = sketch(scene, palette, subject, past, name)
    lent = lent_contrast(palette, subject, tone)
    layers, fields = _strokes(palette, guide, tone, lent, _earlier(scene, guide, past, name))
    memory |= {f"{name} field {index}": field for index, field in enumerate(fields)}
    return Coat(palette, layers, fields[-1][:2], memory)
