"""The one road: a picture goes on a canvas, edits change its scene in turn, and the canvas finishes it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

import torch
from torch import Tensor

from ..controls import Controls
from ..engine.model import Model
from ..errors import ArtFlowError
from ..pictures import AnyPicture, Size, checked, mask_of, size_of, take
from ..transfer import Scene
from .bars import BarredCanvas, Bars, find_bars
from .canvas import Canvas, working_size
from .masks import shaped

Masks = AnyPicture | Sequence[AnyPicture] | None
# Larger pictures stay on the CPU, and only strips of them visit the device.
_MOST_PIXELS_MOVED = 36_000_000
# A fit that has no strokes is applied to the picture's own pixels, so its scene can be small.
_PIXELS_WITHOUT_STROKES = 256**2


class Edit(ABC):
    """A change to a scene.

    count: how many different results it gives for one picture.
    idle: it changes nothing.
    most_pixels: the largest scene that it takes.
    spares_bars: a picture's black bars may be left out of the scene, and stay as they are.
    uses_network: it works on the latent, and so with strokes of some size.
    """

    count = 1
    idle = False
    most_pixels = math.inf
    spares_bars = False
    uses_network = True

    @abstractmethod
    def __call__(self, scene: Scene) -> None: ...


def need_network(edits: Sequence[Edit]) -> bool:
    return any(edit.uses_network for edit in edits)


def checked_masks(masks: Masks) -> list[Tensor]:
    """Each as (N, 1, H, W)."""
    results = []
    for mask in [] if masks is None else [masks] if not isinstance(masks, list | tuple) else masks:
        mask = mask_of(mask)
        if not 2 <= mask.ndim <= 4 or not mask.numel() or (mask.ndim == 4 and mask.shape[1] != 1):
            raise ArtFlowError(f"a mask must be (H, W), (N, H, W) or (N, 1, H, W), not {tuple(mask.shape)}")
        mask = mask.detach().reshape(-1, 1, *mask.shape[-2:])
        results.append(mask if mask.dtype == torch.uint8 else mask.float().nan_to_num().clamp_(0, 1))
    return results


def _size_for(image: Tensor, edits: Sequence[Edit], controls: Controls) -> Size:
    if not need_network(edits):
        return working_size(size_of(image), 0, _PIXELS_WITHOUT_STROKES)
    return working_size(size_of(image), controls.stroke, min((edit.most_pixels for edit in edits), default=math.inf))


def canvas_for(
    pfn: Model,
    image: Tensor,
    masks: Sequence[Tensor],
    edits: Sequence[Edit],
    controls: Controls,
    bars: Bars | None = None,
) -> Canvas:
    """For one picture, on the device that resizes and finishes it. Its `bars` are looked for unless given."""
    masks = [shaped(mask, controls, size_of(image)) for mask in masks]
    fits = image[0, 0].numel() <= _MOST_PIXELS_MOVED * pfn.engine.memory_share
    bars = find_bars(image) if bars is None else bars
    image = image.to(pfn.pixel_device if fits else "cpu")
    if any(bars) and all(edit.spares_bars or edit.idle for edit in edits):
        return BarredCanvas(image, _size_for(bars.inside(image), edits, controls), masks, bars)
    return Canvas(image, _size_for(image, edits, controls), masks)


def paint(scenes: Sequence[Scene], edits: Sequence[Edit]) -> None:
    """The scenes are of one size."""
    if len(scenes) > 1 and need_network(edits):
        Scene.project_together(scenes)
    for scene in scenes:
        for edit in edits:
            if not edit.idle:
                edit(scene)
    Scene.reverse_together(scenes)


def repaint(
    pfn: Model,
    image: Tensor,
    edits: Sequence[Edit],
    controls: Controls,
    masks: Sequence[Tensor] = (),
    progress: Callable[[int, int], None] | None = None,
) -> Tensor:
    """A batch after `edits`. Of batches that differ in length, the shorter repeats its last."""
    image = checked(image)
    count = max(len(image), *map(len, masks), *(edit.count for edit in edits), 1)
    if all(edit.idle for edit in edits):
        return take(image, range(count)).clone()
    dtype = torch.uint8 if image.dtype == torch.uint8 else torch.float32
    result = torch.empty(count, *image.shape[1:], dtype=dtype, device=image.device, memory_format=torch.channels_last)
    pixels_each = max(math.prod(_size_for(image, edits, controls)), math.prod(size_of(image)))

    def canvas_of(number: int) -> Canvas:
        span = range(number, number + 1)
        return canvas_for(pfn, take(image, span), [take(mask, span) for mask in masks], edits, controls)

    def repaint_from(first: int) -> int:
        """As many pictures as the network takes at once. Gives the number of the next."""
        numbers = range(first, min(count, first + max(1, pfn.engine.strip_pixels // pixels_each)))
        canvases = [canvas_of(number) for number in numbers]
        scenes = [canvas.scene(pfn, number) for number, canvas in zip(numbers, canvases, strict=True)]
        for _, alike in groupby(scenes, lambda scene: scene.size):
            paint(list(alike), edits)
        for number, canvas, scene in zip(numbers, canvases, scenes, strict=True):
            canvas.finish(scene, controls.keep_colour, out=result[number, None])
        return numbers.stop

    done = 0
    while done < count:
        done = pfn.engine.within_memory(partial(repaint_from, done))
        if progress:
            progress(done, count)
    return result
