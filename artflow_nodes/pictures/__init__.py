"""Pictures: their pixels, their files, resampling and sheets."""

from .files import (
    KEY_CHUNK,
    decode_picture,
    holds_alpha,
    is_animated,
    is_animation,
    open_picture,
    picture_format,
    read_mask,
    read_picture,
    to_image,
    to_pixels,
    write_picture,
)
from .resample import Enlargement, Size, cover, resize, row_spans, size_of
from .sheets import contact_sheet, grid
from .tensors import as_mask, checked, luma, take, to_bytes, to_float
