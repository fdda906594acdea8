"""Samples: pixels as picture libraries hold them, in an (H, W, C) array of uint8, uint16 or float32."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .tensors import to_bytes, to_float

Samples = NDArray[Any]
_BAND_PIXELS = 1 << 16


def bands(samples: Samples) -> Iterator[slice]:
    """Rows in groups that stay in a CPU's cache."""
    step = max(1, _BAND_PIXELS // samples.shape[1])
    return (slice(top, top + step) for top in range(0, len(samples), step))


def white_of(samples: Samples) -> int:
    return 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max


def to_tensor(samples: Samples) -> Tensor:
    """uint8 stays uint8 and shares its memory. All else becomes float32, with white at 1."""
    if samples.dtype != np.uint8:
        samples = np.divide(samples, white_of(samples), dtype=np.float32)
    return torch.from_numpy(np.require(samples, requirements=["C", "W"]))[None].permute(0, 3, 1, 2)


def to_samples(pixels: Tensor, deep: bool) -> Samples:
    """One picture as uint16 if `deep`, and otherwise as uint8."""
    if not deep:
        return channels_last(to_bytes(pixels))
    samples = np.empty((*pixels.shape[2:], pixels.shape[1]), np.uint16)
    for rows in bands(samples):
        samples[rows] = quantised(channels_last(to_float(pixels[:, :, rows])), np.uint16)
    return samples


def channels_last(pixels: Tensor) -> Samples:
    return pixels[0].permute(1, 2, 0).cpu().numpy()


def quantised(values: Samples, dtype: Any) -> Samples:
    """Floating-point values as whole numbers. Those outside 0..1 are clipped, and NaN is black."""
    return np.rint(np.fmin(np.fmax(values, 0), 1) * np.float32(np.iinfo(dtype).max)).astype(dtype)


def unpremultiplied(colours: Samples, alpha: Samples) -> Samples:
    """The true values, in floating point, of colours that were stored multiplied by their opacity."""
    return np.divide(colours, np.where(alpha > 0, alpha, white_of(alpha)), dtype=np.float32)


def full_range(values: Samples, bits: int) -> Samples:
    """Whole numbers of so many bits, stretched to fill uint8 or, if there are more than 8, uint16."""
    dtype = np.uint8 if bits <= 8 else np.uint16
    if bits in (8, 16):
        return values.astype(dtype, copy=False)
    return quantised(np.divide(values, float(2**bits - 1), dtype=np.float32), dtype)
