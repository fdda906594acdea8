"""JPEG. The extra pictures in a camera's file are previews and depth maps, and are not read."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from PIL import Image

from .pillow import PillowReader, open_image, save
from .raster import Raster
from .signatures import unsupported

_QUALITY = 95
_FULL_CHROMA = 0
_END = b"\xff\xd9"
# Any bytes that are not a marker will do, but a decoder that waits for a restart marker must find one.
_FILLER = b"".join(bytes(range(0xAA, 0, -1)) + bytes([0xFF, restart]) for restart in range(0xD0, 0xD8))
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_START_OF_SCAN = b"\xda"
_COEFFICIENTS = 64


class JpegReader(PillowReader):
    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        try:
            super().__init__(file, name, format)
        except SyntaxError as error:
            if depth := re.search(r"\d+-bit", str(error)):
                raise unsupported(name, f"{depth[0]} JPEG") from None
            raise

    def first_frame(self) -> Raster:
        try:
            self.image.load()
        except OSError:
            if not (whole := _lacking_only_its_end(self.contents())):
                raise
            self.image = whole
        return super().first_frame()


def _lacking_only_its_end(data: bytes) -> Image.Image | None:
    """Phones save panoramas without the end marker.

    Adding one would also pass a file that was cut short, with grey for the rest. But the decoder of such a file
    goes on into whatever follows, so it is whole only if filler before the marker changes nothing.
    """
    data = data.removesuffix(_END[:1])
    plain, filled = (open_image(io.BytesIO(data + filler + _END), "JPEG") for filler in (b"", _FILLER))
    has_every_scan = _finished_coefficients(data) >= _COEFFICIENTS * len(plain.getbands())
    return plain if has_every_scan and plain.tobytes() == filled.tobytes() else None


def _finished_coefficients(data: bytes) -> int:
    """How many the scans bring down to their last bit. A progressive file may have been cut between two scans."""
    count = position = 0
    while segment := _SEGMENT.search(data, position):
        position = segment.start(2) + int.from_bytes(segment[2], "big")
        if segment[1] == _START_OF_SCAN and segment.end() + 3 < position <= len(data):
            components, (first, last, bits) = data[segment.end()], data[position - 3 : position]
            lowest_bit = bits & 0x0F
            count += components * (last - first + 1) if lowest_bit == 0 else 0
    return count


def write(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    save(path, next(pages), "JPEG", quality=quality or _QUALITY, subsampling=_FULL_CHROMA)
