"""Pictures: their pixels, their files, resampling and sheets."""

from .colours import to_image, to_pixels
from .filters import box_blur, halved, local_slope, spread
from .formats import Header
from .formats.ffmpeg import encoder_opens
from .formats.png import has_key
from .formats.signatures import Unsupported
from .hdr import HLG, PQ, WIDE_PRIMARIES, in_bt709, tone_mapped
from .kinds import AnyPicture, like, mask_of, pixels_of
from .labelled import Cell, SheetLayout, labelled_sheet
from .metadata import Metadata
from .picture import Picture
from .reading import load_pages, load_picture, open_picture, read_header, read_key, read_mask, read_picture
from .resample import Enlargement, Size, cover, resize, resize_sharply, row_spans, size_of
from .samples import to_tensor
from .sheets import contact_sheet, grid, side_by_side, within
from .tensors import OPPONENT_COLOURS, as_mask, checked, luma, mixed, ramped, take, to_bytes, to_float
from .writing import holds_alpha, holds_depth, lossless_suffix, picture_format, write_pages, write_picture
