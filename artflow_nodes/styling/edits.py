"""Glow's edits (section 6): interpolating between pictures, and moving along an attribute."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from ..controls import MAX_DIRECTION
from ..engine.model import Model
from ..errors import ArtFlowError, require_range
from ..pictures import AnyPicture, Size, cover, pixels_of, resize, row_spans, size_of, to_bytes, to_float
from ..transfer import Moments, Scene
from .canvas import Canvas, working_size
from .painter import Edit

Examples = AnyPicture | Iterable[AnyPicture]
_EXAMPLE_SIZE = (256, 256)


def _mixed(picture: Tensor, other: Tensor, share: Tensor) -> Tensor:
    """Of `picture`'s type, and made a band at a time, as it may be huge. `share` is (1, 1, h, w) of any size."""
    result, share = torch.empty_like(picture), resize(share.to(picture.device), size_of(picture))
    for rows in row_spans(picture):
        band = to_float(picture[:, :, rows])
        band = band.lerp(to_float(other[:, :, rows].to(band.device)), share[:, :, rows])
        result[:, :, rows] = to_bytes(band) if result.dtype == torch.uint8 else band
    return result


class Blend(Edit):
    """Moves `amount` of the way to the latent of another picture, which is cropped to fit.

        z' = (1 - amount) z + amount z_other

    >>> from artflow_nodes import Stylizer, load_pfn
    >>> first, second, painting = torch.rand(3, 1, 3, 32, 32)
    >>> result = Stylizer(load_pfn("fast", precision="fp32"), painting, strength=0, edits=[Blend(second, 1)])(first)
    >>> torch.allclose(result, second, atol=1e-3)
    True
    """

    def __init__(self, picture: AnyPicture, amount: float = 0.5, edits: Sequence[Edit] = ()) -> None:
        """`edits` change the other picture first."""
        require_range("the blend amount", amount, 0, 1)
        self.picture, self.amount, self.edits = pixels_of(picture), amount, edits
        self.count, self.idle = max([len(self.picture), *(edit.count for edit in edits)]), amount == 0
        self._other = lru_cache(1)(self._prepare)

    def _prepare(self, pfn: Model, full_size: Size, size: Size, number: int) -> Scene:
        picture = self.picture[min(number, len(self.picture) - 1), None]
        scene = Canvas(cover(picture, full_size), size).scene(pfn, number)
        for edit in self.edits:
            edit(scene)
        return scene

    def __call__(self, scene: Scene) -> None:
        other = self._other(scene.pfn, size_of(scene.full), scene.size, min(scene.number, self.count - 1))
        latent = scene.edit_latent()
        opacity = other.opacity(latent)
        share = latent.new_full((1, 1, 1, 1), self.amount) if opacity is None else self.amount * opacity
        latent.lerp_(other.latent.to(latent.device), share)
        # A large result takes its fine detail from these, so they blend too.
        scene.source = _mixed(scene.source, other.source, share)
        scene.full = _mixed(scene.full, other.full, share)


class Direction(Edit):
    """Adds `amount` times the mean latent of the examples `toward`, less that of the examples `away`.

        z' = z + amount (mean z_toward - mean z_away)

    The means are also taken over positions, unless the examples are `aligned` with the picture, as faces may be.

    >>> from artflow_nodes import Stylizer, load_pfn, read_picture
    >>> photo = read_picture("examples/photo_chelsea.jpg") / 400
    >>> brighter = Direction(toward=photo + 0.3, away=photo)
    >>> result = Stylizer(load_pfn("fast"), "examples/klimt_kiss.jpg", strength=0, edits=[brighter])(photo)
    >>> bool(result.mean() > photo.mean() + 0.2)
    True
    """

    def __init__(self, toward: Examples, away: Examples, amount: float = 1.0, aligned: bool = False) -> None:
        require_range("the direction amount", amount, -MAX_DIRECTION, MAX_DIRECTION)
        self.sets = [_examples(each, aligned) for each in (toward, away)]
        if not all(self.sets):
            raise ArtFlowError("a direction needs examples on both sides")
        self.amount, self.aligned, self.idle = amount, aligned, amount == 0
        self._vector = lru_cache(1)(self._find)

    def _describe(self, pfn: Model, example: Tensor, size: Size) -> Tensor:
        scene = Canvas(cover(example, size), size).scene(pfn)
        latent = scene.latent
        return latent if self.aligned else Moments.of(latent, scene.opacity(latent)).mean[..., None, None].to(latent)

    def _find(self, pfn: Model, size: Size) -> Tensor:
        toward, away = (sum(self._describe(pfn, one, size) for one in each) / len(each) for each in self.sets)
        return torch.as_tensor(toward - away)

    def __call__(self, scene: Scene) -> None:
        vector = self._vector(scene.pfn, scene.size if self.aligned else _EXAMPLE_SIZE)
        scene.edit_latent().add_(vector, alpha=self.amount)


def _examples(batches: Examples, aligned: bool) -> list[Tensor]:
    """One by one, and no larger than they will be needed."""
    pictures = (
        one
        for batch in ([batches] if isinstance(batches, AnyPicture) else batches)
        for one in pixels_of(batch).split(1)
    )
    return [resize(one, working_size(size_of(one), 1)) if aligned else cover(one, _EXAMPLE_SIZE) for one in pictures]
