"""Pixels in memory: (N, C, H, W), either uint8 or floating point in 0..1."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..disk import check_size
from ..errors import ArtFlowError

# Values may stray this far outside 0..1, as they do after resampling, decoding or a change of gamut.
_MOST_OVERSHOOT = 3.0
# Its rows are brightness, and two colour differences.
OPPONENT_COLOURS = F.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))


def _check_values(image: Tensor) -> None:
    # In the order of its memory, which is several times faster.
    values = image.permute(0, 2, 3, 1) if image.stride(1) == 1 else image
    lowest, highest = torch.stack(torch.aminmax(values.detach())).tolist()
    if not math.isfinite(lowest + highest):
        raise ArtFlowError("the picture holds values that are not finite")
    if lowest < -_MOST_OVERSHOOT or highest > 1 + _MOST_OVERSHOOT:
        raise ArtFlowError(
            f"a floating-point picture must be in 0..1, not {lowest:g}..{highest:g}; divide it by 255, or make it uint8"
        )


def checked(image: Tensor) -> Tensor:
    """A caller's tensor, with grey made RGB."""
    if not isinstance(image, Tensor) or image.ndim != 4 or image.shape[1] not in (1, 3, 4) or not image.numel():
        found = tuple(image.shape) if isinstance(image, Tensor) else type(image).__name__
        raise ArtFlowError(f"a picture must be a tensor of shape (N, 1 or 3 or 4, H, W), not {found}")
    if image.dtype != torch.uint8 and not image.is_floating_point():
        raise ArtFlowError(f"a picture must be floating point or uint8, not {image.dtype}")
    check_size("the picture", image.shape[3], image.shape[2])
    if image.is_floating_point():
        _check_values(image)
    return image.detach().expand(-1, max(3, image.shape[1]), -1, -1)


def take(batch: Tensor, span: range) -> Tensor:
    """Items of a batch whose last item repeats for ever."""
    if span.stop <= len(batch):
        return batch[span.start : span.stop]
    if span.start >= len(batch) - 1:
        return batch[-1:].expand(len(span), *batch.shape[1:])
    return batch[[min(index, len(batch) - 1) for index in span]]


def luma(colours: Tensor) -> Tensor:
    return (colours[:, :1] * 0.299).add_(colours[:, 1:2], alpha=0.587).add_(colours[:, 2:3], alpha=0.114)


def mixed(matrix: Tensor | Sequence[Sequence[float]], picture: Tensor) -> Tensor:
    """Applies a matrix to each pixel's channels."""
    weights = torch.as_tensor(matrix, dtype=picture.dtype, device=picture.device)
    return (weights @ picture.flatten(2)).unflatten(2, picture.shape[2:])


def ramped(values: Tensor, start: float, end: float) -> Tensor:
    """0 at `start` and short of it, 1 at `end` and past it, and a straight line between."""
    return ((values - start) / (end - start)).clamp_(0, 1)


def as_mask(pixels: Tensor) -> Tensor:
    """Opacity if any of it is transparent, and otherwise brightness."""
    if pixels.shape[1] == 4 and pixels[:, 3].min() < 255:
        return pixels[:, 3:]
    return luma(pixels.float()).round_().byte()


def to_float(pixels: Tensor) -> Tensor:
    return pixels.float().div_(255) if pixels.dtype == torch.uint8 else pixels.float()


def to_bytes(pixels: Tensor) -> Tensor:
    return pixels if pixels.dtype == torch.uint8 else (pixels * 255).round_().clamp_(0, 255).byte()
