"""All that the video package uses of this one, which it takes through its bridge."""

from .errors import ArtFlowError, blaming, require_choice
from .files import check_outputs, natural_order, replacing, require_file, stamp
from .formats import WRITABLE_CLIPS, is_picture
from .images import (
    as_mask,
    holds_alpha,
    is_animated,
    luma,
    open_picture,
    read_mask,
    read_picture,
    take,
    to_bytes,
    to_float,
    to_pixels,
    write_picture,
)
from .limits import MAX_FRAME_PIXELS, check_size
from .look import Look
from .options import CODECS, ClipOptions
from .parallel import Workers, ahead, threaded
from .resample import Size, resize, size_of
from .storage import save_state
from .stylizer import Stylizer
from .transfer.moments import Moments

__all__ = [
    "CODECS",
    "MAX_FRAME_PIXELS",
    "WRITABLE_CLIPS",
    "ArtFlowError",
    "ClipOptions",
    "Look",
    "Moments",
    "Size",
    "Stylizer",
    "Workers",
    "ahead",
    "as_mask",
    "blaming",
    "check_outputs",
    "check_size",
    "holds_alpha",
    "is_animated",
    "is_picture",
    "luma",
    "natural_order",
    "open_picture",
    "read_mask",
    "read_picture",
    "replacing",
    "require_choice",
    "require_file",
    "resize",
    "save_state",
    "size_of",
    "stamp",
    "take",
    "threaded",
    "to_bytes",
    "to_float",
    "to_pixels",
    "write_picture",
]
