"""Style transfer as an edit, and the Stylizer that most callers want."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..controls import Controls
from ..disk import LUT_SUFFIX, write_text
from ..engine.model import Model
from ..errors import ArtFlowError
from ..pictures import AnyPicture, like, pixels_of
from ..transfer import Past, Scene, method_named
from .painter import Edit, Masks, checked_masks, repaint
from .sets import SharedFit, study_set
from .style import Style

StyleSource = AnyPicture | Style | str | Path


class Transfer(Edit):
    """Fits a method to each scene and applies the fit. Each of `styles` is a batch, of which scene k takes item k."""

    spares_bars = True

    def __init__(self, styles: Sequence[Sequence[Style]], controls: Controls, past: Past | None = None) -> None:
        assert controls.method is not None
        self.styles, self.controls, self.past = styles, controls, past
        self.method = method_named(controls.method)
        self.count, self.idle = max(map(len, styles)), controls.strength == 0
        self.most_pixels, self.uses_network = self.method.most_pixels, self.method.uses_network

    def __call__(self, scene: Scene) -> None:
        styles = [batch[min(scene.number, len(batch) - 1)] for batch in self.styles]
        fit = self.method.fit(scene, styles, self.controls, self.past)
        fit.apply(scene)
        scene.fit = fit


def require_cube(path: Path) -> None:
    if path.suffix.lower() != LUT_SUFFIX:
        raise ArtFlowError(f"{path}: a LUT's name must end in {LUT_SUFFIX}")


def _as_styles(pfn: Model, source: StyleSource) -> list[Style]:
    if isinstance(source, str | Path):
        return [Style.load(pfn, source)]
    if isinstance(source, list) and source and all(isinstance(each, Style) for each in source):
        return source  # A batch that is already prepared.
    return [source] if isinstance(source, Style) else Style.of_each(pfn, source)


class Stylizer:
    """Repaints pictures in a style. What is worked out from the style serves every picture after the first.

    `style` is a picture, a picture file, a style file or a `Style`, or a list of them to blend.
    `edits` change the picture before the transfer. The other arguments are the fields of `Controls`.

    >>> from artflow_nodes import load_pfn, read_picture
    >>> stylizer = Stylizer(load_pfn("fast"), "examples/hokusai_great_wave.jpg", strength=0.9)
    >>> photo = read_picture("examples/photo_coffee.jpg")
    >>> stylizer(photo).shape == photo.shape
    True
    >>> stylizer(photo, strength=0).equal(photo)
    True
    """

    def __init__(
        self,
        pfn: Model,
        style: StyleSource | Sequence[StyleSource],
        method: str | None = None,
        strength: float = Controls.strength,
        *,
        edits: Sequence[Edit] = (),
        **controls: Any,
    ) -> None:
        if not isinstance(pfn, Model):
            raise ArtFlowError(f"the model must come from load_pfn, not be a {type(pfn).__name__}")
        sources: list[Any] = list(style) if isinstance(style, list | tuple) else [style]
        self.pfn, self.edits = pfn, list(edits)
        self.controls = Controls(method or pfn.method, strength).changed(**controls)
        self.controls.check_counts(len(sources))
        self.styles = [_as_styles(pfn, source) for source in sources]
        self.shared: SharedFit | None = None

    def fitted_to(self, pictures: AnyPicture | Iterable[AnyPicture]) -> "Stylizer":
        """A copy that gives every picture the look that this set would get as a whole.

        A thing then has the same colour in a wide shot and in a close one. The pictures may differ in size.

        >>> from artflow_nodes import load_pfn, read_picture
        >>> wide = read_picture("examples/photo_rocket.jpg")
        >>> close = wide[:, :, :200, :200]
        >>> stylizer = Stylizer(load_pfn("fast"), "examples/photo_coffee.jpg", "colour").fitted_to([wide, close])
        >>> stylizer(close).equal(stylizer(wide)[:, :, :200, :200])
        True
        """
        given = pictures if isinstance(pictures, Iterable) and not isinstance(pictures, AnyPicture) else [pictures]
        return self.sharing(study_set(self.pfn, map(pixels_of, given), self.edits, self.controls))

    def sharing(self, shared: SharedFit | None) -> "Stylizer":
        twin = copy(self)
        twin.shared = shared
        return twin

    def lut(self) -> str:
        """The text that `save_lut` writes."""
        if self.shared is None:
            raise ArtFlowError("a LUT is made for some pictures; call fitted_to with them first")
        if self.edits or self.controls.morph or self.controls.keyframes or max(map(len, self.styles)) > 1:
            raise ArtFlowError("a LUT holds one fixed look: no latent edits, morph, keyframes or batch of styles")
        styles = [batch[0] for batch in self.styles]
        return method_named(self.shared.method).as_cube(self.pfn, self.shared.memory, styles, self.controls)

    def save_lut(self, path: str | Path) -> None:
        """Write a fitted `colour` look as a .cube file, which editors and ffmpeg's `lut3d` can apply.

        >>> import tempfile
        >>> from artflow_nodes import load_pfn, read_picture
        >>> stylizer = Stylizer(load_pfn("fast"), "examples/photo_coffee.jpg", "colour")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     stylizer.fitted_to(read_picture("examples/photo_rocket.jpg")).save_lut(f"{folder}/warm.cube")
        """
        require_cube(Path(path))
        write_text(Path(path), self.lut())

    def steps(self, controls: Controls, masks: int = 0, past: Past | None = None) -> list[Edit]:
        """The edits and then the transfer, for a picture with so many masks."""
        controls.check_counts(len(self.styles), masks)
        controls = controls.changed(method=controls.method or self.pfn.method)
        if self.shared:
            if controls.method != self.shared.method:
                raise ArtFlowError(f"this stylizer was fitted for {self.shared.method}, not for {controls.method}")
            controls = controls.changed(one_look=True)
            past = replace(past or Past({}, news=1), shared=self.shared.memory)
        return [*self.edits, Transfer(self.styles, controls, past)]

    def __call__[Image: AnyPicture](
        self, image: Image, mask: Masks = None, progress: Callable[[int, int], None] | None = None, **changes: Any
    ) -> Image:
        """`image` is a tensor, a `Picture`, a Pillow image or a numpy array, and the result is of its kind.

        `mask` is one mask, or one for each style. `changes` are controls for this call alone.
        """
        pixels, controls, masks = pixels_of(image), self.controls.changed(**changes), checked_masks(mask)
        needs_fitting = controls.one_look and not self.shared
        stylizer = self.sharing(study_set(self.pfn, [pixels], self.edits, controls)) if needs_fitting else self
        return like(image, repaint(self.pfn, pixels, stylizer.steps(controls, len(masks)), controls, masks, progress))
