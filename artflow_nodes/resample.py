"""Changing a picture's size."""

import torch
import torch.nn.functional as F
from torch import Tensor

Size = tuple[int, int]


def size_of(picture: Tensor) -> Size:
    return picture.shape[2], picture.shape[3]


def resize(picture: Tensor, size: Size) -> Tensor:
    """Antialiased. On a CPU, uint8 stays uint8, which is several times faster."""
    if size_of(picture) == size:
        return picture
    if picture.dtype == torch.uint8 and picture.device.type != "cpu":
        return resize(picture.float(), size).round_().byte()
    shrinks = size[0] < picture.shape[2] or size[1] < picture.shape[3]
    return F.interpolate(picture, size, mode="bilinear", antialias=shrinks)
