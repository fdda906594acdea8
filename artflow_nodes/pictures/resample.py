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


@lru_cache(1024)
def _cubic_band(small: int, large: int, start: int, stop: int, device: torch.device) -> tuple[Tensor, slice]:
    """Catmull-Rom weights for outputs `start` to `stop`, and the inputs that they read."""
    centres = (torch.arange(start, stop, dtype=torch.float64) + 0.5) * small / large - 0.5
    inputs = slice(max(0, int(centres[0]) - 2), min(small, int(centres[-1]) + 3))
    d = (centres[:, None] - torch.arange(inputs.start, inputs.stop)).abs()
    weights = torch.where(d < 1, (1.5 * d - 2.5) * d * d + 1, (((2.5 - 0.5 * d) * d - 4) * d + 2) * (d < 2))
    return (weights / weights.sum(1, keepdim=True)).float().to(device), inputs


class Enlargement:
    """Bicubic enlargement, a band of rows at a time. As matrix products it is far faster than `interpolate`."""

    def __init__(self, small: Tensor, size: Size) -> None:
        self.height, width, small = size[0], size[1], small.contiguous()
        self.wide = small.new_empty(*small.shape[:3], width)
        step = 64 if small.is_cpu else 4096
        for left in range(0, width, step):
            weights, inputs = _cubic_band(small.shape[3], width, left, min(left + step, width), small.device)
            self.wide[..., left : left + step] = (small.flatten(0, 2)[:, inputs] @ weights.T).unflatten(
                0, small.shape[:3]
            )

    def __getitem__(self, rows: slice) -> Tensor:
        weights, inputs = _cubic_band(self.wide.shape[2], self.height, rows.start, rows.stop, self.wide.device)
        return weights @ self.wide[:, :, inputs]
