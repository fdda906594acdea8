"""Picture in, picture out: project, edit the latent, reverse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..engine.model import Model
from ..errors import ArtFlowError
from ..pictures import Size, checked, resize, size_of, take, to_float
from ..transfer.moments import Moments
from .canvas import Canvas, check_stroke, working_size

Masks = Tensor | Sequence[Tensor] | None
# Takes a region's number and its moments. Video passes one that remembers earlier frames.
Smoother = Callable[[int, Moments], Moments]
# Larger pictures stay on the CPU, and only strips of them visit the device.
_MOST_PIXELS_MOVED = 36_000_000


@dataclass(frozen=True)
class Scene:
    """What an edit knows besides the latent. `colours`, `weights` (alpha) and `regions` (masks) are at its size."""

    pfn: Model
    size: Size
    span: range
    colours: Tensor
    weights: Tensor | None
    regions: list[Tensor]
    smooth: Smoother


class Edit:
    """A change to a latent."""

    # How many different results it gives for one picture.
    count = 1
    idle = False

    def __call__(self, latent: Tensor, scene: Scene) -> None:
        """In place."""
        raise NotImplementedError


def checked_masks(masks: Masks) -> list[Tensor]:
    """Each as (N, 1, H, W)."""
    results = []
    for mask in [] if masks is None else [masks] if isinstance(masks, Tensor) else masks:
        if not 2 <= mask.ndim <= 4 or not mask.numel() or (mask.ndim == 4 and mask.shape[1] != 1):
            raise ArtFlowError(f"a mask must be (H, W), (N, H, W) or (N, 1, H, W), not {tuple(mask.shape)}")
        mask = mask.detach().reshape(-1, 1, *mask.shape[-2:])
        results.append(mask if mask.dtype == torch.uint8 else mask.float().nan_to_num().clamp_(0, 1))
    return results


def _unsmoothed(_: int, moments: Moments) -> Moments:
    return moments


class Painter:
    def __init__(self, pfn: Model, edits: Sequence[Edit], stroke: float = 1.0, keep_colour: bool = False) -> None:
        check_stroke(stroke)
        self.pfn, self.edits, self.stroke, self.keep_colour = pfn, list(edits), stroke, keep_colour

    @property
    def idle(self) -> bool:
        return all(edit.idle for edit in self.edits)

    @property
    def pixel_device(self) -> torch.device:
        """Where pictures are resized and finished. MPS lacks some of those operations, so it only runs the network."""
        place = self.pfn.engine.place
        return place if place.type == "cuda" else torch.device("cpu")

    def canvas(self, image: Tensor, masks: Sequence[Tensor] = ()) -> Canvas:
        fits = image[:, 0].numel() <= _MOST_PIXELS_MOVED * self.pfn.engine.memory_share
        image = image.to(self.pixel_device if fits else "cpu")
        return Canvas(image, working_size(size_of(image), self.stroke), masks)

    def latent(self, canvas: Canvas, first: int = 0, smooth: Smoother = _unsmoothed) -> tuple[Tensor, Scene]:
        """After the edits. `first` is the place of the canvas's first picture in its batch."""
        latent = self.pfn.engine.project(canvas.small)

        def shrunk(plane: Tensor) -> Tensor:
            return to_float(resize(plane, size_of(latent))).to(latent.device)

        weights = None if canvas.alpha is None else shrunk(canvas.alpha)
        span = range(first, first + len(latent))
        stride = self.pfn.engine.stride
        colours = to_float(canvas.small[:, :, ::stride, ::stride].to(latent.device, copy=True))
        scene = Scene(self.pfn, size_of(canvas.small), span, colours, weights, list(map(shrunk, canvas.masks)), smooth)
        for edit in self.edits:
            edit(latent, scene)
        return latent, scene

    def paint(self, canvas: Canvas, first: int = 0, smooth: Smoother = _unsmoothed) -> Tensor:
        """At the canvas's working size."""
        engine, (height, width) = self.pfn.engine, size_of(canvas.small)
        padded = engine.reverse_in_place(self.latent(canvas, first, smooth)[0])
        return padded[:, :, :height, :width]

    def __call__(self, image: Tensor, mask: Masks = None, progress: Callable[[int, int], None] | None = None) -> Tensor:
        """`image` is (N, 3 or 4, H, W), in 0..1 or uint8, and the result is like it.

        `mask` is one mask, or one for each style. Of batches that differ in length, the shorter repeats its last.
        """
        image, masks = checked(image), checked_masks(mask)
        count = max(len(image), *map(len, masks), *(edit.count for edit in self.edits), 1)
        if self.idle:
            return take(image, range(count)).clone()
        engine, (height, width) = self.pfn.engine, working_size(size_of(image), self.stroke)

        def chunk_from(first: int) -> Tensor:
            fitting = engine.strip_pixels // max(height * width, image[0, 0].numel())
            span = range(first, min(count, first + max(1, fitting)))
            canvas = self.canvas(take(image, span), [take(each, span) for each in masks])
            return canvas.finish(self.paint(canvas, first), self.keep_colour).to(image.device)

        done, result = 0, None
        while done < count:
            chunk = engine.within_memory(lambda: chunk_from(done))  # noqa: B023
            if result is None:
                shape = (count, *chunk.shape[2:], chunk.shape[1])
                result = chunk if len(chunk) == count else chunk.new_empty(shape).permute(0, 3, 1, 2)
            result[done : done + len(chunk)] = chunk
            done += len(chunk)
            if progress:
                progress(done, count)
        assert result is not None
        return result
