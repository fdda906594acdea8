"""The brush: a guide from WCT, a search for the painting's patches that follow it, and a finishing pass.

photo -> guide.sketch -> search.find_fields -> strokes, seams -> finishing, faces -> result -> prints.enlarged
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ...controls import Controls
from ...engine.replays import replayed
from ...errors import ArtFlowError
from ...pictures import Size, resize, size_of
from .. import wct
from ..enlarging import Bands
from ..latent import region_moments
from ..method import Fit, Memory, Method, Past, StyleLike, local_shares
from ..moments import Moments
from ..novelty import novelty
from ..scene import Scene
from .coat import Coat, lay_coat
from .faces import keep_faces
from .finishing import Layers, finish
from .guide import Subject, padded, sampled
from .paintings import painting_area, pieces_of
from .palette import Palette
from .prints import enlarged

# Keeps the weights of styles finite where none has a stroke, or a claim.
_LEAST_BOLDNESS, _LEAST_CLAIM = 1e-2, 1e-6


def _palette(style: StyleLike, scene: Scene, stroke: float) -> Palette:
    if not style.paintings:
        raise ArtFlowError(
            "a version 1 style file holds no painting for the brush; make it again from its pictures, or use wct"
        )
    area, device = painting_area(scene, stroke), scene.source.device
    key = ("palette", scene.pfn.engine, area, device)
    return style.cached(key, lambda: Palette(scene.pfn, pieces_of(style, scene.pfn, area), device))


def _weights(coats: Sequence[Coat], shares: Sequence[Tensor | float]) -> list[Tensor]:
    """Of each coat, at a quarter size. The bolder stroke lies on top, as an even mix would be a double exposure."""
    boldness = [coat.layers.roughness + _LEAST_BOLDNESS for coat in coats]
    claims = torch.stack(
        [(share + _LEAST_CLAIM) * each / each.mean() for each, share in zip(boldness, shares, strict=True)]
    )
    return list(claims / claims.sum(0))


def _mixed(planes: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
    return torch.stack(
        [plane * resize(weight, size_of(plane)) for plane, weight in zip(planes, weights, strict=True)]
    ).sum(0)


@replayed
def _finished(layers: Layers, photo: Tensor, detail: float) -> Tensor:
    painted = finish(layers, detail)
    keep_faces(painted, padded(photo), detail)
    return painted[:, :, : photo.shape[2], : photo.shape[3]]


@dataclass
class BrushFit(Fit):
    """`weights` are the coats', if there are several. `plain` is a WCT fit that takes `1 - novelty` of the result."""

    coats: list[Coat]
    weights: list[Tensor] | None
    strength: float
    detail: float
    novelty: float
    plain: Fit | None
    memory: Memory
    # The field is carried from frame to frame, which leaves only the guide to steady.
    shimmer = 0.2

    def layers(self) -> Layers:
        if self.weights is None:
            return self.coats[0].layers
        by_kind = zip(*(coat.layers for coat in self.coats), strict=True)
        return Layers(*(_mixed(kind, self.weights) for kind in by_kind))

    def apply(self, scene: Scene) -> None:
        painted = _finished(self.layers(), scene.pixels, self.detail)
        if self.strength != 1:
            painted = scene.pixels.lerp(painted, self.strength)
        if self.plain:
            self.plain.apply(scene)
            painted = scene.pixels.lerp(painted, self.novelty)
        scene.repaint(painted)

    def enlarged(self, scene: Scene, size: Size) -> Bands:
        return enlarged(scene, size, self.coats, self.weights, min(1, self.strength * self.novelty))


class Brush(Method):
    # The search holds the whole picture in memory.
    most_pixels = 8_000_000

    def fit(self, scene: Scene, styles: Sequence[StyleLike], controls: Controls, past: Past | None) -> Fit:
        shares = controls.shares(len(styles))
        used = [index for index, share in enumerate(shares) if share]
        palettes = [_palette(styles[index], scene, controls.stroke) for index in used]
        new = sum(shares[index] * novelty(scene, styles[index], controls.stroke) for index in used)
        strength = controls.strength * scene.liveliness()
        plain = wct.METHOD.fit(scene, styles, controls, past) if new < 1 - 1e-6 or not strength else None
        if plain and not new * strength:
            return plain
        sample = sampled(scene.pixels)
        counted = scene.counted(sample)
        latents, memory = region_moments(scene.latent, scene.counted(scene.latent), past, "latent")
        colours, colour_memory = region_moments(sample, counted, past, "colours")
        memory.update(colour_memory)
        subjects, coats = list(map(Subject, latents, colours, counted)), []
        for index, palette in zip(used, palettes, strict=True):
            coats.append(lay_coat(scene, palette, subjects[index % len(subjects)], past, f"style {index}"))
            memory.update(coats[-1].memory)
        weights = None
        if len(coats) > 1:
            everywhere = local_shares(
                shares, [F.avg_pool2d(padded(region), 4) for region in scene.regions(scene.source)]
            )
            weights = _weights(coats, [everywhere[index] for index in used])
        return BrushFit(coats, weights, strength, controls.detail, new, plain, memory)

    def study(self, scene: Scene) -> Memory:
        sample = scene.pixels[:, :, ::2, ::2]
        return super().study(scene) | Moments.of(sample, scene.opacity(sample)).named("colours")


METHOD = Brush()
