"""DPX, the frames of film scans and grading."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from ..samples import full_range, quantised, white_of
from . import ffmpeg
from .raster import Header, Raster, Reader

_SIZE_AT, _ELEMENT_AT = 772, 800
_TRANSFER_AT, _COLORIMETRY_AT = 801, 802
_BT709 = 6
_DESCRIPTORS_WITH_ALPHA = (51, 52, 101, 103)
_DEPTHS = (8, 10, 12, 16)


class DpxReader(Reader):
    """The values are taken as they are stored, as video tools do. No log curve is undone."""

    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        super().__init__(file, name, format)
        head = file.read(_ELEMENT_AT + 4)
        width, height = struct.unpack_from(">II" if head.startswith(b"SDPX") else "<II", head, _SIZE_AT)
        descriptor, depth = struct.unpack_from("BxxB", head, _ELEMENT_AT)
        self.header = Header(format, width, height, depth, descriptor in _DESCRIPTORS_WITH_ALPHA)

    def pages(self) -> Iterator[Raster]:
        frame = ffmpeg.decoded(self.contents(), "dpx")
        if not frame.format.name.startswith(("rgb", "gbr", "gray")):
            frame = frame.reformat(format="rgba" if self.header.depth == 8 else "rgba64le")
        samples, bits = ffmpeg.samples_of(frame), frame.format.components[0].bits
        whole = quantised(samples, np.uint16) if samples.dtype.kind == "f" else full_range(samples, bits)
        yield Raster(whole, "gray" if whole.shape[2] == 1 else "rgb", self.header.depth)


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
    path.write_bytes(data)
