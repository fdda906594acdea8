"""AVIF and HEIC, which share a container. The primary picture is read, and not its previews or depth maps."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import av
import numpy as np
import torch
from PIL import Image

from ..samples import full_range, quantised, unpremultiplied, white_of
from .avif_tags import tagged
from .pillow import PillowReader, blocks_of, save
from .raster import Header, Raster, Reader, joined

_AVIF_QUALITY, _AVIF_SPEED = 90, 8
# 12 bits are outside AVIF's baseline and advanced profiles, and lossy coding leaves nothing in the last two.
_DEEP_AVIF_BITS = 10
# As ITU-T H.273 numbers them. Primaries and transfer function are left unspecified beside a profile.
_SRGB, _UNSPECIFIED, _BT601_MATRIX = (1, 13), (2, 2), 6


class AvifReader(PillowReader):
    """Pillow tells neither the depth nor the colour space, and decodes to 8 bits."""

    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        super().__init__(file, name, format)
        with av.open(io.BytesIO(self.contents()), "r", format="mp4") as container:
            video = container.streams.video[0].codec_context
            self.cicp = video.color_primaries, video.color_trc
            self.header = replace(self.header, depth=video.format.components[0].bits if video.format else 8)

    def first_frame(self) -> Raster:
        if self.header.depth == 8:
            return replace(super().first_frame(), cicp=self.cicp)
        import imagecodecs

        samples = full_range(np.atleast_3d(imagecodecs.avif_decode(self.contents(), index=0)), self.header.depth)
        return replace(self.described(samples, "gray" if samples.shape[2] < 3 else "rgb"), cicp=self.cicp)


class HeicReader(Reader):
    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        import pillow_heif

        super().__init__(file, name, format)
        self.heif = heif = pillow_heif.open_heif(self.contents(), convert_hdr_to_8bit=False, hdr_to_16bit=False)
        self.header = Header(format, heif.size[0], heif.size[1], heif.info["bit_depth"], heif.has_alpha)

    def pages(self) -> Iterator[Raster]:
        """The library turns the pixels upright, so EXIF's orientation is not applied."""
        info, depth = self.heif.info, self.header.depth
        samples = full_range(np.atleast_3d(np.array(self.heif)), depth)
        if self.heif.premultiplied_alpha:
            colours, alpha = samples[..., :-1], samples[..., -1:]
            samples = joined(quantised(unpremultiplied(colours, alpha), samples.dtype), alpha)
        carrier = Image.Image()
        carrier.info = info
        nclx = info.get("nclx_profile")
        yield Raster(
            samples,
            "gray" if samples.shape[2] < 3 else "rgb",
            depth,
            blocks_of(carrier).kept(),
            info.get("icc_profile"),
            (nclx["color_primaries"], nclx["transfer_characteristics"]) if nclx else None,
        )


def write_avif(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    raster, quality = next(pages), quality or _AVIF_QUALITY
    if raster.depth > 8:
        path.write_bytes(tagged(_deep_avif(raster, quality), raster))
    else:
        save(path, raster, "AVIF", quality=quality, speed=_AVIF_SPEED)


def _deep_avif(raster: Raster, quality: int) -> bytes:
    import imagecodecs

    scale = np.float32((2**_DEEP_AVIF_BITS - 1) / white_of(raster.samples))
    primaries, transfer = _UNSPECIFIED if raster.profile else _SRGB
    encoded = imagecodecs.avif_encode(
        np.rint(raster.samples * scale).astype(np.uint16),
        quality,
        speed=_AVIF_SPEED,
        bitspersample=_DEEP_AVIF_BITS,
        pixelformat="yuv444",
        primaries=primaries,
        transfer=transfer,
        matrix=_BT601_MATRIX,
        numthreads=torch.get_num_threads(),
    )
    return bytes(encoded)
