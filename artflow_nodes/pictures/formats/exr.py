"""OpenEXR: linear light, multiplied by alpha. Its R, G, B and A are read, or its Y, and no other layers."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from ...errors import ArtFlowError
from ..metadata import Metadata
from ..samples import unpremultiplied, white_of
from . import ffmpeg, timecodes
from .raster import Header, Raster, Reader, joined
from .signatures import unsupported

_TILED, _DEEP, _SEVERAL_PARTS = 0x200, 0x800, 0x1000
_HALF_FLOAT = 1
_LONGEST_NAME = 255
_ATTRIBUTES_AT = 8


class ExrReader(Reader):
    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        super().__init__(file, name, format)
        (flags,) = _read(file, "<4xI")
        if flags & _DEEP:
            raise unsupported(name, "deep EXR")
        attributes = dict(_attributes(file))
        channels = {channel.upper(): kind for channel, kind in _channels(io.BytesIO(attributes[b"channels"]))}
        kinds = [channels[each] for each in (b"R", b"G", b"B", b"Y") if each in channels]
        if not kinds:
            raise ArtFlowError(f"{name}: has only named layers; export the one to style as plain RGB")
        if _is_cut_short(file, flags):
            raise EOFError("it is truncated")
        left, top, right, bottom = struct.unpack("<4i", attributes[b"displayWindow"])
        depth = 16 if kinds[0] == _HALF_FLOAT else 32
        stamp = attributes.get(b"timeCode")
        timecode = timecodes.unpacked(int.from_bytes(stamp[:4], "little")) if stamp else ""
        self.header = Header(format, right - left + 1, bottom - top + 1, depth, b"A" in channels, timecode=timecode)

    def pages(self) -> Iterator[Raster]:
        stored = ffmpeg.samples_of(ffmpeg.decoded(self.contents(), "exr"))
        light, alpha = np.divide(np.nan_to_num(stored), white_of(stored), dtype=np.float32), None
        if light.shape[2] in (2, 4):
            alpha = light[..., -1:].clip(0, 1)
            light = unpremultiplied(light[..., :-1], alpha)
        samples = joined(np.broadcast_to(light, (*light.shape[:2], 3)), alpha)
        yield Raster(samples, "light", self.header.depth, Metadata(timecode=self.header.timecode))


def _read(file: IO[bytes], layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _name(file: IO[bytes]) -> bytes:
    """Ends at a zero byte. An empty name ends a list."""
    start = file.tell()
    name = file.read(_LONGEST_NAME + 1).partition(b"\0")[0]
    file.seek(start + len(name) + 1)
    return name


def _attributes(file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    while name := _name(file):
        _name(file)  # Its type.
        yield name, file.read(*_read(file, "<I"))


def _channels(listing: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Their names, and their kinds of number."""
    while name := _name(listing):
        yield name, _read(listing, "<i12x")[0]


def _is_cut_short(file: IO[bytes], flags: int) -> bool:
    """FFmpeg leaves missing blocks black without a word. After the headers, a table says where each block starts."""
    while flags & _SEVERAL_PARTS and dict(_attributes(file)):
        pass
    first = last = _read(file, "<Q")[0]
    while file.tell() < first:
        (start,) = _read(file, "<Q")
        first, last = min(first, start), max(last, start)
    size = file.seek(0, io.SEEK_END)
    # A render that crashed leaves zeros in the table.
    if not first or last >= size:
        return True
    # Before a block's length come its part's number, and its row or its tile's four coordinates.
    file.seek(last + (4 if flags & _SEVERAL_PARTS else 0) + (16 if flags & _TILED else 4))
    return _read(file, "<I")[0] > size - file.tell()


def _with_timecode(data: bytes, bits: int) -> bytes:
    """Every block moves down the file, so the table of where they start is redone."""
    attribute, file = b"timeCode\0timecode\0" + struct.pack("<3I", 8, bits, 0), io.BytesIO(data)
    file.seek(_ATTRIBUTES_AT)
    list(_attributes(file))
    table, (blocks,) = file.tell(), _read(file, "<Q")
    starts = np.frombuffer(data[table:blocks], "<u8") + len(attribute)
    return b"".join([data[:_ATTRIBUTES_AT], attribute, data[_ATTRIBUTES_AT:table], starts.tobytes(), data[blocks:]])


def write(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    raster = next(pages)
    light, alpha = raster.split()
    if alpha is None:
        frame = ffmpeg.frame_of(light, "gbrpf32le")
    else:
        frame = ffmpeg.frame_of(joined(light * alpha, alpha), "gbrapf32le")
    data = ffmpeg.encoded(frame, "exr", compression="zip16", format="float" if raster.depth > 16 else "half")
    bits = timecodes.packed(raster.metadata.timecode)
    path.write_bytes(data if bits is None else _with_timecode(data, bits))
