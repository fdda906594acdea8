"""Turning a picture upright, by its EXIF orientation."""

from dataclasses import replace

import numpy as np
from PIL import Image

from ..metadata import Blocks, Metadata
from ..samples import Samples

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)


def upright_image(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def upright_samples(samples: Samples, orientation: int) -> Samples:
    """A channel at a time, as that is all that Pillow holds at 16 bits."""
    if orientation not in _TURNS:
        return samples
    channels = np.moveaxis(samples, 2, 0)
    return np.dstack([np.asarray(upright_image(Image.fromarray(channel), orientation)) for channel in channels])


def upright_metadata(blocks: Blocks) -> Metadata:
    kept = blocks.kept()
    return replace(kept, dpi=kept.dpi[::-1]) if kept.dpi and blocks.orientation in _SIDEWAYS else kept
