"""The kinds of picture that a program may hand over: tensors, Pictures, Pillow images and numpy arrays."""

from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..errors import ArtFlowError
from .colours import to_image, to_pixels
from .picture import Picture
from .tensors import as_mask, checked, to_bytes, to_float

AnyPicture = Tensor | Picture | Image.Image | np.ndarray
_WHITE_16 = 65_535


def _from_array(array: np.ndarray) -> Tensor:
    batch = array[None, :, :, None] if array.ndim == 2 else array[None] if array.ndim == 3 else array
    if batch.ndim != 4 or batch.shape[3] not in (1, 3, 4):
        raise ArtFlowError(f"an array must be (H, W), (H, W, 3 or 4) or (N, H, W, 3 or 4), not {array.shape}")
    if array.dtype.kind == "u" and array.itemsize == 2:
        batch = batch / np.float32(_WHITE_16)
    elif array.dtype != np.uint8 and array.dtype.kind != "f":
        raise ArtFlowError(f"an array must be uint8, uint16 or floating point in 0..1, not {array.dtype}")
    # A copy, as torch takes no arrays that are read-only or reversed, such as OpenCV's frame[..., ::-1].
    copied = np.array(batch, np.uint8 if array.dtype == np.uint8 else np.float32, order="C")
    return torch.from_numpy(copied).permute(0, 3, 1, 2)


def pixels_of(picture: AnyPicture) -> Tensor:
    """As a checked (N, 3 or 4, H, W) tensor. A Pillow image is turned upright, and into sRGB."""
    if isinstance(picture, Picture):
        return checked(picture.pixels)
    if isinstance(picture, Image.Image):
        return checked(to_pixels(ImageOps.exif_transpose(picture)))
    if isinstance(picture, np.ndarray):
        return checked(_from_array(picture))
    if not isinstance(picture, Tensor):
        wanted = "a tensor, a Picture, a Pillow image or a numpy array"
        raise ArtFlowError(f"a picture must be {wanted}, not {type(picture).__name__}; read_picture opens a file")
    return checked(picture)


def mask_of(mask: Any) -> Tensor:
    """A tensor as it is. A Pillow image or a Picture counts as a mask's file does, and an array as a tensor."""
    if isinstance(mask, np.ndarray):
        return torch.from_numpy(mask / np.float32(_WHITE_16) if mask.dtype == np.uint16 else mask.copy())
    return mask if isinstance(mask, Tensor) else as_mask(to_bytes(pixels_of(mask)))


def like(given: AnyPicture, pixels: Tensor) -> Any:
    """`pixels` as the same kind of thing as `given`."""
    if isinstance(given, Tensor):
        return pixels
    if len(pixels) > 1 and not (isinstance(given, np.ndarray) and given.ndim == 4):
        raise ArtFlowError(f"a batch of styles or masks gives {len(pixels)} results; pass a batch of pictures")
    if isinstance(given, Picture):
        return given.with_pixels(pixels)
    if isinstance(given, Image.Image):
        return to_image(pixels)
    if given.dtype.kind == "u" and given.itemsize == 2:
        pixels = to_float(pixels).mul(_WHITE_16).round_()
    batch = pixels.permute(0, 2, 3, 1).cpu().numpy().astype(given.dtype, order="C")
    return batch if given.ndim == 4 else batch[0]
