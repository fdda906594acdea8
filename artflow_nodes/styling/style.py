"""What is kept of a style picture, and the style files that store it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ..disk import MAX_STYLE_BYTES, STYLE_SUFFIX
from ..disk.stored import MALFORMED, Document, load_document
from ..engine.model import Model
from ..errors import ArtFlowError, blaming
from ..pictures import checked, read_picture, size_of
from ..transfer.moments import Moments
from .canvas import Canvas, working_size
from .painter import Edit, Painter

_SWATCH = 10
_MOST_SWATCHES = 48


def _evenly(count: int) -> Tensor:
    return torch.linspace(0, count - 1, min(count, _MOST_SWATCHES)).round().long()


def _swatches(latent: Tensor, weights: Tensor | None) -> Tensor:
    """Squares from all over the visible part of a (1, C, H, W) latent."""
    padding = (0, max(0, _SWATCH - latent.shape[3]), 0, max(0, _SWATCH - latent.shape[2]))
    latent = F.pad(latent, padding, "replicate") if any(padding) else latent
    squares = latent[0].unfold(1, _SWATCH, _SWATCH).unfold(2, _SWATCH, _SWATCH)
    visible = torch.ones(squares.shape[1:3])
    if weights is not None:
        visible = F.avg_pool2d(F.pad(weights, padding, "replicate"), _SWATCH)[0, 0].cpu()
    places = (visible >= 0.9 * visible.max()).nonzero()
    rows, columns = places[_evenly(len(places))].T
    return squares[:, rows, columns].transpose(0, 1).cpu().half().contiguous()


@dataclass(frozen=True)
class Style:
    """One look: its latent's moments, a few squares of that latent for the decorator, and the model's identity."""

    moments: Moments
    swatches: Tensor
    model: str

    @classmethod
    def of_each(cls, pfn: Model, pictures: Tensor, native: bool = False, edits: Sequence[Edit] = ()) -> list[Style]:
        """`native` keeps large pictures at their own size."""

        def describe(index: int, picture: Tensor) -> Style:
            canvas = Canvas(picture, working_size(size_of(picture), 0 if native else 1))
            if canvas.alpha is not None and not canvas.alpha.any():
                raise ArtFlowError("the style picture is fully transparent")
            latent, scene = Painter(pfn, edits).latent(canvas, index)
            return cls(Moments.of(latent, scene.weights), _swatches(latent, scene.weights), pfn.identity)

        return [pfn.engine.within_memory(partial(describe, *each)) for each in enumerate(checked(pictures).split(1))]

    @classmethod
    def pooled(cls, styles: Sequence[Style]) -> Style:
        """Several pictures as one look, in which each counts the same."""
        count, mean, covariance = Moments.cat([style.moments for style in styles]).tensors()
        swatches = torch.cat([style.swatches for style in styles])
        moments = Moments(count.sum(0, True), mean.mean(0, True), covariance.mean(0, True))
        return cls(moments, swatches[_evenly(len(swatches))], styles[0].model)

    @classmethod
    def load(cls, pfn: Model, path: str | Path, native: bool = False) -> Style:
        """From a style file or a picture."""
        path = Path(path)
        if path.suffix.lower() != STYLE_SUFFIX:
            return cls.of_each(pfn, read_picture(path), native)[0]
        document = load_document(path, "style", MAX_STYLE_BYTES)
        with blaming(path, "is damaged", *MALFORMED):
            pfn.require_own(document.fields["model"], f"{path}:")
            moments = Moments(*(document.tensors[name].double() for name in ("count", "mean", "covariance")))
            swatches, channels = document.tensors["swatches"].half(), pfn.engine.channels
            shapes = [tensor.shape for tensor in (*moments.tensors(), swatches)]
            count = min(max(1, len(swatches)), _MOST_SWATCHES)
            if shapes != [(1,), (1, channels), (1, channels, channels), (count, channels, _SWATCH, _SWATCH)]:
                raise ValueError("its tensors have the wrong shapes")
        return cls(moments, swatches, pfn.identity)

    def save(self, path: str | Path) -> None:
        if Path(path).suffix.lower() != STYLE_SUFFIX:
            raise ArtFlowError(f"{path}: a style file's name must end in {STYLE_SUFFIX}")
        tensors = dict(zip(("count", "mean", "covariance"), self.moments.tensors(), strict=True))
        Document("style", {"model": self.model}, {**tensors, "swatches": self.swatches}).save(Path(path))
