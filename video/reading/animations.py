"""Animated GIF, WebP, PNG and AVIF, timed and looped as browsers play them."""

import math
import struct
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from PIL import Image
from torch import Tensor

from ..bridge import MAX_FRAME_PIXELS, check_size, open_picture, to_pixels
from .sequences import Pictures
from .source import FOR_EVER

# Browsers show a frame for 100 ms if it asks for 10 or fewer.
_TOO_SHORT_MS, _INSTEAD_MS = 10, 100
# APNG stores a delay as a fraction of two 16-bit numbers, and the other formats count to this at most.
_LARGEST_16_BIT = 2**16 - 1


def _length(milliseconds: float) -> Fraction:
    milliseconds = milliseconds if milliseconds > _TOO_SHORT_MS else _INSTEAD_MS
    return (Fraction(milliseconds) / 1000).limit_denominator(_LARGEST_16_BIT)


def _box(data: bytes, *path: bytes) -> bytes:
    """The contents of the first ISO media box at this path, or nothing."""
    offset = 0
    while path and offset + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, offset)
        if name == path[0]:
            return _box(data[offset + 8 : offset + size], *path[1:])
        offset += max(size, 8)
    return b"" if path else data


def _avif_plays(data: bytes) -> int:
    """Pillow does not say. A track's edit list may be flagged to repeat until the track's duration is up."""
    track = _box(data, b"moov", b"trak")
    header, edits = _box(track, b"tkhd"), _box(track, b"edts", b"elst")
    if not edits:
        return FOR_EVER
    if not edits[3] & 1:
        return 1
    # Version 1 of each box has 64-bit times.
    (total,) = struct.unpack_from(">28xQ" if header[0] else ">20xI", header)
    (once,) = struct.unpack_from(">8xQ" if edits[0] else ">8xI", edits)
    plays = math.ceil(total / max(1, once))
    return plays if plays <= _LARGEST_16_BIT else FOR_EVER


def _plays(image: Image.Image, path: Path) -> int:
    if image.format == "AVIF":
        return _avif_plays(path.read_bytes())
    loop = image.info.get("loop")
    if loop is None:
        return 1
    # A GIF counts repeats, and the others count plays.
    return loop + 1 if loop and image.format == "GIF" else loop


class Animation(Pictures):
    def __init__(self, path: Path, max_size: int | None = None) -> None:
        self.path, lengths = path, []
        with open_picture(path) as image:
            check_size(path, *image.size, MAX_FRAME_PIXELS)
            size, self.plays = (image.height, image.width), _plays(image, path)
            # An APNG may start with a picture for programs that cannot animate, which is no frame.
            self.indices = range(int(image.info.get("default_image", False)), getattr(image, "n_frames", 1))
            for index in self.indices:
                image.seek(index)
                self.has_alpha |= to_pixels(image).shape[1] == 4
                lengths.append(_length(image.info.get("duration", 0)))
        super().__init__(str(path), size, lengths, max_size)

    def _pictures(self, first: int) -> Iterator[Tensor]:
        with open_picture(self.path) as image:
            for index in self.indices[first:]:
                image.seek(index)
                yield to_pixels(image)
