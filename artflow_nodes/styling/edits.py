"""Glow's edits (section 6): interpolating between pictures, and moving along an attribute."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from ..controls import MAX_DIRECTION
from ..engine.model import Model
from ..errors import ArtFlowError, require_range
from ..pictures import Size, checked, cover, resize, size_of, take
from ..transfer.moments import Moments
from .canvas import Canvas, working_size
from .painter import Edit, Painter, Scene

_EXAMPLE_SIZE = (256, 256)


class Blend(Edit):
    """Moves `amount` of the way to another picture's latent. That is cropped to fit, and has its own `edits`."""

    def __init__(self, picture: Tensor, amount: float = 0.5, edits: Sequence[Edit] = ()) -> None:
        require_range("the blend amount", amount, 0, 1)
        self.picture, self.amount, self.edits = checked(picture), amount, edits
        self.count, self.idle = max([len(picture), *(edit.count for edit in edits)]), amount == 0
        self._other = lru_cache(1)(self._project)

    def _project(self, pfn: Model, size: Size, span: range) -> tuple[Tensor, Scene]:
        return Painter(pfn, self.edits).latent(Canvas(cover(take(self.picture, span), size), size), span.start)

    def __call__(self, latent: Tensor, scene: Scene) -> None:
        other, its_scene = self._other(scene.pfn, scene.size, scene.span if self.count > 1 else range(1))
        share = (
            torch.as_tensor(self.amount).to(latent) if its_scene.weights is None else self.amount * its_scene.weights
        )
        latent.lerp_(other, share)
        scene.colours.lerp_(its_scene.colours, share)


class Direction(Edit):
    """Adds `amount` times the mean latent of the examples `toward`, less that of the examples `away`.

    The means are also taken over positions, unless the examples are `aligned` with the picture, as faces may be.
    """

    def __init__(
        self, toward: Iterable[Tensor], away: Iterable[Tensor], amount: float = 1.0, aligned: bool = False
    ) -> None:
        require_range("the direction amount", amount, -MAX_DIRECTION, MAX_DIRECTION)
        self.sets = [_examples(each, aligned) for each in (toward, away)]
        if not all(self.sets):
            raise ArtFlowError("a direction needs examples on both sides")
        self.amount, self.aligned, self.idle = amount, aligned, amount == 0
        self._vector = lru_cache(1)(self._find)

    def _describe(self, pfn: Model, example: Tensor, size: Size) -> Tensor:
        latent, scene = Painter(pfn, []).latent(Canvas(cover(example, size), size))
        return latent if self.aligned else Moments.of(latent, scene.weights).mean[..., None, None].to(latent)

    def _find(self, pfn: Model, size: Size) -> Tensor:
        toward, away = (sum(self._describe(pfn, one, size) for one in each) / len(each) for each in self.sets)
        return torch.as_tensor(toward - away)

    def __call__(self, latent: Tensor, scene: Scene) -> None:
        latent.add_(self._vector(scene.pfn, scene.size if self.aligned else _EXAMPLE_SIZE), alpha=self.amount)


def _examples(batches: Iterable[Tensor], aligned: bool) -> list[Tensor]:
    """One by one, and no larger than they will be needed."""
    pictures = (
        one for batch in ([batches] if isinstance(batches, Tensor) else batches) for one in checked(batch).split(1)
    )
    return [resize(one, working_size(size_of(one), 1)) if aligned else cover(one, _EXAMPLE_SIZE) for one in pictures]
