"""Pictures: their pixels, their files, resampling and sheets."""

from .files import (
    KEY_CHUNK,
    decode_picture,
    holds_alpha,
    is_animated,
    is_animation,
    load_pages,
    load_picture,
    lossless_suffix,
    open_picture,
    picture_format,
    read_header,
    read_key,
    read_mask,
    read_picture,
    to_image,
    to_pixels,
    write_pages,
    write_picture,
)
from .filters import box_blur, halved, local_slope, spread
from .hdr import HLG, PQ, tone_mapped
from .picture import Header, Picture
from .resample import Enlargement, Size, cover, resize, row_spans, size_of
from .sheets import contact_sheet, grid
from .tensors import as_mask, checked, luma, take, to_bytes, to_float
