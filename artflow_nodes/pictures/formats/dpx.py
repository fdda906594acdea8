"""DPX, the frames of film scans and grading."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from ..metadata import Metadata
from ..samples import full_range, quantised, white_of
from . import ffmpeg, timecodes
from .raster import Header, Raster, Reader

_PIXELS_OFFSET_AT, _FILE_SIZE_AT, _INDUSTRY_SIZE_AT = 4, 16, 28
_SIZE_AT, _ELEMENT_AT, _ELEMENT_OFFSET_AT = 772, 800, 808
# The film and television headers follow the generic one, and may be left out.
_INDUSTRY_AT, _TELEVISION_AT, _HEADERS_END = 1664, 1920, 2048
_TRANSFER_AT, _COLORIMETRY_AT = 801, 802
_BT709 = 6
_DESCRIPTORS_WITH_ALPHA = (51, 52, 101, 103)
_DEPTHS = (8, 10, 12, 16)


class DpxReader(Reader):
    """The values are taken as they are stored, as video tools do. No log curve is undone."""

    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        super().__init__(file, name, format)
        head = file.read(_HEADERS_END)
        width, height = struct.unpack_from(f"{_byte_order(head)}II", head, _SIZE_AT)
        descriptor, depth = struct.unpack_from("BxxB", head, _ELEMENT_AT)
        self.header = Header(
            format, width, height, depth, descriptor in _DESCRIPTORS_WITH_ALPHA, timecode=_timecode(head)
        )

    def pages(self) -> Iterator[Raster]:
        frame = ffmpeg.decoded(self.contents(), "dpx")
        if not frame.format.name.startswith(("rgb", "gbr", "gray")):
            frame = frame.reformat(format="rgba" if self.header.depth == 8 else "rgba64le")
        samples, bits = ffmpeg.samples_of(frame), frame.format.components[0].bits
        whole = quantised(samples, np.uint16) if samples.dtype.kind == "f" else full_range(samples, bits)
        model = "gray" if whole.shape[2] == 1 else "rgb"
        yield Raster(whole, model, self.header.depth, Metadata(timecode=self.header.timecode))


def _byte_order(head: bytes | bytearray) -> str:
    return ">" if head.startswith(b"SDPX") else "<"


def _timecode(head: bytes) -> str:
    """Zeros count as none, since many programs clear the fields that they do not fill."""
    word = struct.Struct(f"{_byte_order(head)}I")
    if min(len(head), *word.unpack_from(head, _PIXELS_OFFSET_AT)) < _HEADERS_END:
        return ""
    (bits,) = word.unpack_from(head, _TELEVISION_AT)
    return timecodes.unpacked(bits) if bits else ""


def _add_timecode(data: bytearray, bits: int) -> None:
    """FFmpeg writes only the generic header. In the others, undefined numbers are all ones, and texts are zeros."""
    film = bytes(48) + b"\xff" * 20 + bytes(188)
    television = b"\xff" * 11 + bytes(1) + b"\xff" * 40 + bytes(76)
    data[_INDUSTRY_AT:_INDUSTRY_AT] = film + television
    fields = {
        _PIXELS_OFFSET_AT: _HEADERS_END,
        _FILE_SIZE_AT: len(data),
        _INDUSTRY_SIZE_AT: _HEADERS_END - _INDUSTRY_AT,
        _ELEMENT_OFFSET_AT: _HEADERS_END,
        _TELEVISION_AT: bits,
    }
    for place, value in fields.items():
        struct.pack_into(f"{_byte_order(data)}I", data, place, value)


def write(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    raster = next(pages)
    samples, depth = raster.samples, next((each for each in _DEPTHS if each >= raster.depth), 16)
    if samples.shape[2] == 4:
        # FFmpeg writes alpha only at these two depths.
        pixel_format = "rgba" if depth == 8 else "rgba64le"
    else:
        pixel_format = {8: "rgb24", 10: "gbrp10le", 12: "gbrp12le", 16: "rgb48le"}[depth]
        samples = np.rint(samples * np.float32((2**depth - 1) / white_of(samples)))
    data = bytearray(ffmpeg.encoded(ffmpeg.frame_of(samples, pixel_format), "dpx"))
    # FFmpeg calls every picture linear.
    data[_TRANSFER_AT] = data[_COLORIMETRY_AT] = _BT709
    if (bits := timecodes.packed(raster.metadata.timecode)) is not None:
        _add_timecode(data, bits)
    path.write_bytes(data)
