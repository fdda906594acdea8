"""PNG. Pillow does everything but the pixels of a 16-bit file, which FFmpeg does."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import IO

import numpy as np
from PIL import PngImagePlugin

from ..hdr import BT709, LINEAR
from . import ffmpeg
from .pillow import PillowReader, save
from .raster import Raster

# Ancillary, private, and unsafe to copy: an editor that changes the pixels must drop it.
KEY_CHUNK = b"afKY"
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHECKSUM_BYTES = 4
_CHUNK_HEAD = struct.Struct(">I4s")
_DEPTH_IN_HEADER = 8
# Three times as fast as the usual level, for 4% more bytes.
_COMPRESSION_LEVEL = 1


class PngReader(PillowReader):
    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        file = _without_spoilt_extras(file)
        super().__init__(file, name, format)
        # Any other gamma is near enough to sRGB's, and an sRGB chunk overrules it.
        is_linear = self.image.info.get("gamma") == 1 and "srgb" not in self.image.info
        self.cicp = (BT709, LINEAR) if is_linear else None
        for kind, length in _chunks_before_pixels(file):
            if kind == b"IHDR":
                self.header = replace(self.header, depth=max(8, file.read(length)[_DEPTH_IN_HEADER]))
            elif kind == b"cICP":
                self.cicp = struct.unpack("BB", file.read(2))

    def first_frame(self) -> Raster:
        # The key and the metadata may follow the pixels, and Pillow reaches them only by decoding those.
        self.image.load()
        keys = [chunk[1] for chunk in getattr(self.image, "private_chunks", ()) if chunk[0] == KEY_CHUNK]
        if self.header.depth > 8:
            samples = ffmpeg.samples_of(ffmpeg.decoded(self.contents(), "png"))
            raster = self.described(samples, "gray" if samples.shape[2] < 3 else "rgb")
        else:
            raster = super().first_frame()
        return replace(raster, cicp=self.cicp, restore_key=keys[0] if keys else None)


def has_key(path: Path) -> bool:
    """Whether a file is a PNG with a restore key, found without decoding it."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE and any(kind == KEY_CHUNK for kind, _ in _chunks(file))
    return False


def _chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """The kind and length of each chunk, with the file at the start of its data."""
    file.seek(len(_SIGNATURE))
    while len(head := file.read(_CHUNK_HEAD.size)) == _CHUNK_HEAD.size:
        length, kind = _CHUNK_HEAD.unpack(head)
        following = file.tell() + length + _CHECKSUM_BYTES
        yield kind, length
        file.seek(following)


def _chunks_before_pixels(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    return takewhile(lambda chunk: chunk[0] != b"IDAT", _chunks(file))


def _without_spoilt_extras(file: IO[bytes]) -> IO[bytes]:
    """Viewers skip an optional chunk whose checksum is wrong, where Pillow refuses the whole file."""
    size, spoilt = file.seek(0, io.SEEK_END), []
    for kind, length in _chunks_before_pixels(file):
        start, end = file.tell() - _CHUNK_HEAD.size, file.tell() + length + _CHECKSUM_BYTES
        if kind[:1].islower() and end <= size:
            checksum = zlib.crc32(file.read(length), zlib.crc32(kind))
            spoilt += [start, end] if file.read(_CHECKSUM_BYTES) != checksum.to_bytes(_CHECKSUM_BYTES, "big") else []
    if not spoilt:
        return file
    file.seek(0)
    data = file.read()
    return io.BytesIO(b"".join(data[a:b] for a, b in zip([0, *spoilt[1::2]], [*spoilt[::2], size], strict=True)))


def write(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    raster = next(pages)
    if raster.samples.dtype == np.uint8:
        return _save(path, raster)
    frame = ffmpeg.frame_of(raster.samples, "rgba64be" if raster.samples.shape[2] == 4 else "rgb48be")
    deep = io.BytesIO(ffmpeg.encoded(frame, "png", compression_level=str(_COMPRESSION_LEVEL), pred="up"))
    # Pillow writes the metadata around a picture of one pixel, and FFmpeg's chunks take that picture's place.
    model = io.BytesIO()
    _save(model, replace(raster, samples=np.zeros((1, 1, 3), np.uint8)))
    with path.open("wb") as file:
        file.write(_SIGNATURE)
        for kind, length in _chunks(model):
            if kind in (b"IHDR", b"IDAT"):
                for size in (size for each, size in _chunks(deep) if each == kind):
                    PngImagePlugin.putchunk(file, kind, deep.read(size))
            else:
                PngImagePlugin.putchunk(file, kind, model.read(length))


def _save(target: Path | IO[bytes], raster: Raster) -> None:
    chunks = PngImagePlugin.PngInfo()
    if xmp := raster.metadata.xmp():
        chunks.add_itxt("XML:com.adobe.xmp", xmp)
    if raster.restore_key:
        chunks.add(KEY_CHUNK, raster.restore_key, after_idat=True)
    save(target, raster, "PNG", compress_level=_COMPRESSION_LEVEL, pnginfo=chunks)
