"""DPX and OpenEXR, the frames of film work."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from ...errors import ArtFlowError
from ..samples import full_range, quantised, unpremultiplied, white_of
from . import ffmpeg
from .raster import Header, Raster, Reader, joined
from .signatures import unsupported

_DPX_SIZE_AT, _DPX_ELEMENT_AT = 772, 800
_DPX_DESCRIPTORS_WITH_ALPHA = (51, 52, 101, 103)
_DPX_DEPTHS = (8, 10, 12, 16)
_EXR_ATTRIBUTES_AT = 8
_EXR_MOST_HEADER_BYTES = 1 << 20
_EXR_CHANNEL = struct.Struct("<i12x")
_EXR_HALF = 1
_EXR_DEEP_FLAG = 0x800


class DpxReader(Reader):
    """The values are taken as they are stored, as video tools do. No log curve is undone."""

    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        super().__init__(file, name, format)
        head = file.read(_DPX_ELEMENT_AT + 4)
        width, height = struct.unpack_from(">II" if head.startswith(b"SDPX") else "<II", head, _DPX_SIZE_AT)
        descriptor, depth = struct.unpack_from("BxxB", head, _DPX_ELEMENT_AT)
        self.header = Header(format, width, height, depth, descriptor in _DPX_DESCRIPTORS_WITH_ALPHA)

    def pages(self) -> Iterator[Raster]:
        frame = ffmpeg.decoded(self.contents(), "dpx")
        if not frame.format.name.startswith(("rgb", "gbr", "gray")):
            frame = frame.reformat(format="rgba" if self.header.depth == 8 else "rgba64le")
        samples, bits = ffmpeg.samples_of(frame), frame.format.components[0].bits
        whole = quantised(samples, np.uint16) if samples.dtype.kind == "f" else full_range(samples, bits)
        yield Raster(whole, "gray" if whole.shape[2] == 1 else "rgb", self.header.depth)


def write_dpx(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    raster = next(pages)
    samples, depth = raster.samples, next((each for each in _DPX_DEPTHS if each >= raster.depth), 16)
    if samples.shape[2] == 4:
        # FFmpeg writes alpha only at these two depths.
        pixel_format = "rgba" if depth == 8 else "rgba64le"
    else:
        pixel_format = {8: "rgb24", 10: "gbrp10le", 12: "gbrp12le", 16: "rgb48le"}[depth]
        samples = np.rint(samples * np.float32((2**depth - 1) / white_of(samples)))
    path.write_bytes(ffmpeg.encoded(ffmpeg.frame_of(samples, pixel_format), "dpx"))


class ExrReader(Reader):
    """The main picture: its R, G, B and A, or its Y. It is linear light, multiplied by alpha."""

    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        super().__init__(file, name, format)
        head = file.read(_EXR_MOST_HEADER_BYTES)
        if struct.unpack_from("<4xI", head)[0] & _EXR_DEEP_FLAG:
            raise unsupported(name, "deep EXR")
        attributes = dict(_exr_attributes(head))
        channels = dict(_exr_channels(attributes[b"channels"]))
        main = [channels[each] for each in channels if each.upper() in (b"R", b"G", b"B", b"Y")]
        if not main:
            raise ArtFlowError(f"{name}: has only named layers; export the one to style as plain RGB")
        left, top, right, bottom = struct.unpack("<4i", attributes[b"displayWindow"])
        depth = 16 if main[0] == _EXR_HALF else 32
        self.header = Header(format, right - left + 1, bottom - top + 1, depth, b"A" in channels)

    def pages(self) -> Iterator[Raster]:
        samples = ffmpeg.samples_of(ffmpeg.decoded(self.contents(), "exr"))
        samples = (
            np.nan_to_num(samples).astype(np.float32)
            if samples.dtype.kind == "f"
            else samples / np.float32(white_of(samples))
        )
        light, alpha = (
            (samples[..., :-1], samples[..., -1:].clip(0, 1)) if samples.shape[2] in (2, 4) else (samples, None)
        )
        light = np.broadcast_to(light if alpha is None else unpremultiplied(light, alpha), (*light.shape[:2], 3))
        yield Raster(joined(light, alpha), "light", self.header.depth)


def _exr_attributes(head: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each is a name, a type, a length and a value. An empty name ends them."""
    position = _EXR_ATTRIBUTES_AT
    while head[position]:
        name_end = head.index(0, position)
        length_at = head.index(0, name_end + 1) + 1
        (length,) = struct.unpack_from("<I", head, length_at)
        yield head[position:name_end], head[length_at + 4 : length_at + 4 + length]
        position = length_at + 4 + length


def _exr_channels(listing: bytes) -> Iterator[tuple[bytes, int]]:
    """Their names and types."""
    position = 0
    while listing[position]:
        name_end = listing.index(0, position)
        yield listing[position:name_end], _EXR_CHANNEL.unpack_from(listing, name_end + 1)[0]
        position = name_end + 1 + _EXR_CHANNEL.size


def write_exr(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    raster = next(pages)
    light, alpha = raster.split()
    frame = (
        ffmpeg.frame_of(light, "gbrpf32le")
        if alpha is None
        else ffmpeg.frame_of(joined(light * alpha, alpha), "gbrapf32le")
    )
    path.write_bytes(ffmpeg.encoded(frame, "exr", compression="zip16", format="float" if raster.depth > 16 else "half"))
