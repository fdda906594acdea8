"""One style's strokes over the whole picture."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ...pictures import Size, luma, resize, size_of
from ..method import Memory, Past
from ..scene import Scene
from .carrying import Carried
from .field import corners, render
from .finishing import Layers
from .guide import Subject, edges_of, lent_contrast, local_contrast, padded, sketch, stroke_directions
from .palette import Palette
from .search import STAGES, find_fields, stage_sizes


@dataclass(frozen=True)
class Coat:
    """`offsets` is the last stage's field."""

    palette: Palette
    layers: Layers
    offsets: Tensor
    memory: Memory


def _carried(palette: Palette, guide: Tensor, own_size: Size, past: Past | None, name: str) -> list[Carried]:
    """The last frame's fields, if it had ones like these."""
    if past is None or past.flow is None or past.trust is None or f"{name} field 0" not in past.memory:
        return []
    fields = [past.memory[f"{name} field {index}"].to(guide.device) for index in range(len(STAGES))]
    if fields[-1].shape[1:] != corners(size_of(guide), STAGES[-1].step, guide.device).shape[1:]:
        return []
    right, down = past.flow.split(1, 1)
    planes = [down * (own_size[0] / 2), right * (own_size[1] / 2), resize(past.trust, size_of(past.flow))]
    motion = F.avg_pool2d(padded(resize(torch.cat(planes, 1).to(guide.device), own_size)), STAGES[-1].step)
    carried = []
    for field, stage, size, library in zip(fields, STAGES, stage_sizes(size_of(guide)), palette.libraries, strict=True):
        in_own_pixels = torch.cat([motion[:, :2] * (size[0] / guide.shape[2]), motion[:, 2:]], 1)
        carried.append(
            Carried(
                field, resize(in_own_pixels, (size[0] // stage.step, size[1] // stage.step)), size, stage.step, library
            )
        )
    return carried


def lay_coat(scene: Scene, palette: Palette, subject: Subject, past: Past | None = None, name: str = "") -> Coat:
    """What the next frame needs goes in the coat's memory under `name`."""
    guide, tone, memory = sketch(scene, palette, subject, past, name)
    edges, importance = local_contrast(tone)
    carried = _carried(palette, guide, scene.size, past, name)
    fields = find_fields(palette.libraries, guide, importance, stroke_directions(tone), carried)
    library, step, offsets = palette.libraries[-1], STAGES[-1].step, fields[-1][:2]
    places = corners(size_of(guide), step, guide.device) + offsets
    if carried:
        strokes = render(library.shifted_numbers(places), library.shifted_sheets, step)
    else:
        strokes = render(library.numbers(places), library.sheet, step)
    if (lent := lent_contrast(palette, subject, tone)) is not None:
        strokes, guide = strokes + lent, guide + lent
    memory |= {f"{name} field {index}": field for index, field in enumerate(fields)}
    return Coat(
        palette, Layers(strokes, guide, edges, importance, roughness=edges_of(luma(strokes))[1]), offsets, memory
    )
