"""A look: its paintings, and whatever methods have worked out from them."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from ..disk import STYLE_SUFFIX
from ..engine.model import Model
from ..errors import ArtFlowError
from ..pictures import AnyPicture, pixels_of, read_picture, resize, size_of
from ..transfer import LatentStyle, Scene
from ..transfer.latent import evenly
from .canvas import Canvas, working_size
from .painter import Edit
from .style_file import MomentsOnly, read_style_file, write_style_file

_MOST_CACHED = 8
# A pool keeps this many paintings. The first few stay large, for prints, and the rest are kept at the working size.
_MOST_PAINTINGS, _MOST_LARGE = 96, 3


class Style:
    """One look, from one painting or a pool of them. It serves any model.

    >>> import tempfile
    >>> from artflow_nodes import load_pfn
    >>> pfn = load_pfn("fast")
    >>> warm = Style.pooled([Style.load(pfn, f"examples/{name}.jpg") for name in ("munch_scream", "klimt_kiss")])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     warm.save(f"{folder}/warm.artstyle")
    ...     len(Style.load(pfn, f"{folder}/warm.artstyle").paintings)
    2
    """

    def __init__(
        self,
        paintings: Sequence[Tensor],
        stroke: float | None = None,
        edits: Sequence[Edit] = (),
        number: int = 0,
        moments_only: MomentsOnly | None = None,
        pfn: Model | None = None,
    ) -> None:
        """Each painting is (1, 3 or 4, H, W).

        `stroke` fixes the size at which they are seen, and `edits` change them first, as item `number` of a batch.
        `moments_only` stands in for paintings, when a version 1 file is all that there is, and `pfn` is its model.
        """
        self.paintings, self.stroke, self.edits, self.number = tuple(paintings), stroke, edits, number
        self.moments_only, self.pfn = moments_only, pfn
        self._cache: OrderedDict[Hashable, Any] = OrderedDict()

    @classmethod
    def of_each(
        cls, pfn: Model, pictures: AnyPicture, stroke: float | None = None, edits: Sequence[Edit] = ()
    ) -> list[Style]:
        """One style for each picture of a batch."""
        batch = pixels_of(pictures)
        if batch.shape[1] == 4 and not batch[:, 3].flatten(1).any(1).all():
            raise ArtFlowError("the style picture is fully transparent")
        # Copies, because the caller may change its tensor before a method first looks at it.
        return [cls([picture.clone()], stroke, edits, number) for number, picture in enumerate(batch.split(1))]

    @classmethod
    def load(cls, pfn: Model, path: str | Path) -> Style:
        """From a style file or a picture."""
        path = Path(path)
        if path.suffix.lower() != STYLE_SUFFIX:
            return cls.of_each(pfn, read_picture(path))[0]
        stored = read_style_file(path)
        if not isinstance(stored, MomentsOnly):
            return cls(stored)
        stored.for_model(pfn)
        return cls([], moments_only=stored, pfn=pfn)

    @classmethod
    def pooled(cls, styles: Iterable[Style]) -> Style:
        """Several as one look, in which each painting counts the same."""
        paintings: list[Tensor] = []
        old: list[MomentsOnly] = []
        pfn = None
        for style in styles:
            if style.moments_only:
                old, pfn = [*old, style.moments_only], style.pfn
            for painting in style.paintings:
                stays_large = len(paintings) < _MOST_LARGE
                paintings.append(painting if stays_large else resize(painting, working_size(size_of(painting), 1)))
        if pfn:
            return cls([], moments_only=MomentsOnly.pooled(old, pfn, cls(paintings)._each_in_latent(pfn, 1)), pfn=pfn)
        if not paintings:
            raise ArtFlowError("at least one style is needed")
        return cls([paintings[index] for index in evenly(len(paintings), _MOST_PAINTINGS)])

    def save(self, path: str | Path) -> None:
        """As a style file, whose name ends in .artstyle."""
        write_style_file(Path(path), self.moments_only or self.paintings)

    def cached[Found](self, key: Hashable, work_out: Callable[[], Found]) -> Found:
        """What `work_out` gave, the last time that it was needed under this key."""
        if key not in self._cache:
            self._cache[key] = work_out()
            if len(self._cache) > _MOST_CACHED:
                self._cache.popitem(last=False)
        self._cache.move_to_end(key)
        return self._cache[key]

    def _seen_at(self, stroke: float) -> float:
        """A painting is seen at stroke 1, or at its own pixels if the picture is."""
        return float(stroke != 0) if self.stroke is None else self.stroke

    def scenes(self, pfn: Model, stroke: float) -> Iterable[Scene]:
        """Each painting, after the edits, as it is seen when a picture is painted with this stroke."""
        for painting in self.paintings:
            scene = Canvas(painting, working_size(size_of(painting), self._seen_at(stroke))).scene(pfn, self.number)
            for edit in self.edits:
                edit(scene)
            yield scene

    def _each_in_latent(self, pfn: Model, stroke: float) -> Iterable[LatentStyle]:
        return map(LatentStyle.of, self.scenes(pfn, stroke))

    def in_latent(self, pfn: Model, stroke: float) -> LatentStyle:
        if self.moments_only:
            return self.moments_only.for_model(pfn)
        key = ("latent", pfn.engine, self._seen_at(stroke))
        return self.cached(key, lambda: LatentStyle.pooled([*self._each_in_latent(pfn, stroke)]))
