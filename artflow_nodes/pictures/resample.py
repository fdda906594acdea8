"""Changing a picture's size."""

from collections.abc import Iterator
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

Size = tuple[int, int]
# CUDA cannot antialias a shrink of much over this, so a larger one goes by way of `_STAGE` times the size.
_MOST_CUDA_SHRINK, _STAGE = 64, 8


def size_of(picture: Tensor) -> Size:
    return picture.shape[2], picture.shape[3]


def resize(picture: Tensor, size: Size) -> Tensor:
    """Antialiased. On a CPU, uint8 stays uint8, which is several times faster."""
    if size_of(picture) == size:
        return picture
    if picture.dtype == torch.uint8 and picture.device.type != "cpu":
        return resize(picture.float(), size).round_().byte()
    if picture.is_floating_point():
        picture = picture.float()  # A CPU cannot antialias half floats.
    if picture.is_cuda and max(picture.shape[2] / size[0], picture.shape[3] / size[1]) > _MOST_CUDA_SHRINK:
        picture = resize(picture, (min(picture.shape[2], _STAGE * size[0]), min(picture.shape[3], _STAGE * size[1])))
    shrinks = size[0] < picture.shape[2] or size[1] < picture.shape[3]
    return F.interpolate(picture, size, mode="bilinear", antialias=shrinks)


def resize_sharply(picture: Tensor, size: Size) -> Tensor:
    """Bicubic and antialiased, on the CPU, for when texture matters more than time."""
    if size_of(picture) == size:
        return picture
    resized = F.interpolate(picture.cpu(), size, mode="bicubic", antialias=True)
    return resized if resized.dtype == torch.uint8 else resized.clamp_(0, 1)


def cover(picture: Tensor, size: Size) -> Tensor:
    """Fill `size` without distortion, cropping about the centre."""
    scale = min(have / want for have, want in zip(size_of(picture), size, strict=True))
    height, width = (max(1, round(side * scale)) for side in size)
    top, left = (picture.shape[2] - height) // 2, (picture.shape[3] - width) // 2
    return resize(picture[..., top : top + height, left : left + width], size)


def row_spans(picture: Tensor, values: int = 1 << 19) -> Iterator[slice]:
    """Bands of rows that stay in a CPU's cache, and bound the temporaries on any device."""
    rows = max(1, values * (1 if picture.is_cpu else 64) // picture[:, :, 0].numel())
    return (slice(top, min(top + rows, picture.shape[2])) for top in range(0, picture.shape[2], rows))


@lru_cache(32)
def _cubic_taps(small: int, large: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The four inputs that each output reads, and their Catmull-Rom weights: (large, 4) each."""
    centres = (torch.arange(large, dtype=torch.float64)[:, None] + 0.5) * small / large - 0.5
    inputs = centres.floor().long() + torch.arange(-1, 3)
    d = (centres - inputs).abs()
    weights = torch.where(d < 1, (1.5 * d - 2.5) * d * d + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2)
    weights *= (inputs >= 0) & (inputs < small)
    return inputs.clamp_(0, small - 1).to(device), (weights / weights.sum(1, keepdim=True)).float().to(device)


def _mixed_rows(rows: Tensor, inputs: Tensor, weights: Tensor) -> Tensor:
    """Weighted sums of whole rows. This is far faster than `interpolate`, or than a matrix product."""
    return F.embedding_bag(inputs, rows, mode="sum", per_sample_weights=weights)


class Enlargement:
    """Bicubic enlargement of a (1, C, h, w) picture, a band of rows at a time."""

    def __init__(self, small: Tensor, size: Size) -> None:
        (_, channels, height, width), device = small.shape, small.device
        self.wide = small.new_empty(channels, height, size[1])
        for wide, plane in zip(self.wide, small[0], strict=True):
            wide.copy_(_mixed_rows(plane.T.contiguous(), *_cubic_taps(width, size[1], device)).T)
        inputs, weights = _cubic_taps(height, size[0], device)
        # The planes lie one below another, so one call serves them all.
        self.inputs = inputs + height * torch.arange(channels, device=device)[:, None, None]
        self.weights = weights.expand_as(self.inputs)

    def __getitem__(self, rows: slice) -> Tensor:
        inputs, weights = (each[:, rows].flatten(0, 1) for each in (self.inputs, self.weights))
        return _mixed_rows(self.wide.flatten(0, 1), inputs, weights).unflatten(0, (1, len(self.wide), -1))
