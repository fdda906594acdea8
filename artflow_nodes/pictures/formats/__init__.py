"""Picture formats. Each has a reader that gives `Raster`s, and perhaps a writer that takes them."""

from collections.abc import Callable
from dataclasses import dataclass

from . import dpx, exr, heif, jpeg, pillow, png, tiff
from .raster import Header, Raster, Reader, Writer
from .signatures import identify


@dataclass(frozen=True)
class Format:
    """How to read and write a format, and what we can write into it."""

    reader: Callable[..., Reader]
    writer: Writer | None = None
    alpha: bool = True
    deep: bool = False
    profile: bool = True
    pages: bool = False
    linear: bool = False


FORMATS = {
    "JPEG": Format(jpeg.JpegReader, jpeg.write, alpha=False),
    "PNG": Format(png.PngReader, png.write, deep=True),
    "TIFF": Format(tiff.TiffReader, tiff.write, deep=True, pages=True),
    "WEBP": Format(pillow.PillowReader, pillow.write_webp),
    "AVIF": Format(heif.AvifReader, heif.write_avif, deep=True),
    "HEIC": Format(heif.HeicReader),
    "GIF": Format(pillow.PillowReader, pillow.write_gif, profile=False),
    "BMP": Format(pillow.PillowReader, pillow.write_bmp, alpha=False, profile=False),
    "DPX": Format(dpx.DpxReader, dpx.write, deep=True, profile=False),
    "EXR": Format(exr.ExrReader, exr.write, deep=True, profile=False, linear=True),
}
