"""One picture at the size at which it is painted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from ..engine.model import Model
from ..pictures import Size, resize, size_of, to_float

if TYPE_CHECKING:
    from .method import Fit

# At stroke 1, a larger picture is painted with this many pixels.
WORKING_AREA = 640**2
# A picture whose colours deviate by less than the first is left as it is, and from the second is styled in full.
_FLAT, _LIVELY = 1.5 / 255, 4 / 255


def ramp(value: float, start: float, end: float) -> float:
    """0 up to `start`, 1 from `end`, and a straight line between."""
    return min(1.0, max(0.0, (value - start) / (end - start)))


def _joined(tensors: list[Tensor]) -> Tensor:
    """A lone tensor is not copied, as it may be huge."""
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors)


class Scene:
    """A picture that edits and methods change in turn, either as pixels or as its latent.

    The network converts between the two only when the other is asked for.

    source: the (1, 3, h, w) colours before any painting, uint8 or 0..1.
    full: the same at the picture's own size, where its fine detail is.
    alpha, masks: (1, 1, H, W) of any size.
    number: its place in a batch.
    fit: what painted it last, if nothing has changed it since.
    """

    def __init__(
        self, pfn: Model, source: Tensor, full: Tensor, alpha: Tensor | None, masks: Sequence[Tensor], number: int
    ) -> None:
        self.pfn, self.source, self.full = pfn, source, full
        self.alpha, self.masks, self.number = alpha, masks, number
        self.size = size_of(source)
        self.fit: Fit | None = None
        self._pixels: Tensor | None = source
        self._latent: Tensor | None = None

    @property
    def latent(self) -> Tensor:
        """(1, C, h / stride, w / stride), on the model's device. Only for reading."""
        Scene.project_together([self])
        assert self._latent is not None
        return self._latent

    @property
    def pixels(self) -> Tensor:
        """(1, 3, h, w) in float32, not clamped, beside `source`. Only for reading."""
        if self._pixels is None:
            self._pixels = self.reversed(self.latent.clone())
        return to_float(self._pixels)

    @property
    def is_untouched(self) -> bool:
        return self._pixels is self.source

    def edit_latent(self) -> Tensor:
        """The latent, for the caller to change in place."""
        latent, self._pixels, self.fit = self.latent, None, None
        return latent

    def repaint(self, pixels: Tensor) -> None:
        self._pixels, self._latent = pixels, None

    def reversed(self, latent: Tensor) -> Tensor:
        """The pixels of a latent of this scene's size, which is used up."""
        height, width = self.size
        return self.pfn.engine.reverse_in_place(latent)[:, :, :height, :width].to(self.source.device)

    @staticmethod
    def project_together(scenes: Sequence[Scene]) -> None:
        """Scenes of one size pass through the network faster as one batch."""
        waiting = [scene for scene in scenes if scene._latent is None]
        if waiting:
            pictures = _joined([scene._pixels for scene in waiting if scene._pixels is not None])
            for scene, latent in zip(waiting, waiting[0].pfn.engine.project(pictures).split(1), strict=True):
                scene._latent = latent

    @staticmethod
    def reverse_together(scenes: Sequence[Scene]) -> None:
        """As one batch, and over the latents' own memory."""
        waiting = [scene for scene in scenes if scene._pixels is None]
        if waiting:
            pictures = waiting[0].reversed(_joined([scene.latent for scene in waiting]))
            for scene, pixels in zip(waiting, pictures.split(1), strict=True):
                scene.repaint(pixels)

    def opacity(self, like: Tensor) -> Tensor | None:
        """Alpha in 0..1, at the size and on the device of `like`."""
        return None if self.alpha is None else _plane(self.alpha, size_of(like), like.device)

    def regions(self, like: Tensor) -> list[Tensor]:
        """The masks in 0..1, at the size and on the device of `like`."""
        return [_plane(mask, size_of(like), like.device) for mask in self.masks]

    def counted(self, like: Tensor) -> list[Tensor | None]:
        """For each region, or else for the whole picture, how much each position counts in its moments."""
        opacity, regions = self.opacity(like), self.regions(like)
        return [region if opacity is None else region * opacity for region in regions] if regions else [opacity]

    def liveliness(self) -> float:
        """From 0, for a flat picture, to 1. It goes by pixels, as a trained network swells the faintest noise."""
        stride = self.pfn.engine.stride
        colours = to_float(self.source[:, :, ::stride, ::stride])
        # Averaging takes noise out, if there are pixels to spare.
        smooth = F.avg_pool2d(colours, 3, ceil_mode=True) if min(size_of(colours)) >= 12 else colours
        return ramp(float(smooth.std((2, 3), correction=0).max()), _FLAT, _LIVELY)


def _plane(plane: Tensor, size: Size, device: torch.device) -> Tensor:
    return to_float(resize(plane, size)).to(device)
