"""The formats that Pillow reads and writes at 8 bits."""

import struct
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import (
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)
from PIL.ExifTags import IFD

from ...disk import MAX_PIXELS, MAX_TEXT_BYTES
from ..metadata import Blocks
from ..samples import Samples, white_of
from .orientation import upright_image, upright_metadata, upright_samples
from .raster import Header, Raster, Reader, joined


class _JpegImageFile(JpegImagePlugin.JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """Pillow would refuse the file over an odd resolution tag, and make one up for a missing one."""


def _open_avif(file: IO[bytes]) -> Image.Image:
    from PIL import AvifImagePlugin  # Only now, as a ComfyUI may have a Pillow from before 11.3, which lacks it.

    return AvifImagePlugin.AvifImageFile(file)


# Unlike `Image.open`, these say what is wrong with a file, and never hand it to a reader that starts a program.
_OPENERS: dict[str, Callable[[IO[bytes]], Image.Image]] = {
    "JPEG": _JpegImageFile,
    "PNG": PngImagePlugin.PngImageFile,
    "TIFF": TiffImagePlugin.TiffImageFile,
    "WEBP": WebPImagePlugin.WebPImageFile,
    "AVIF": _open_avif,
    "GIF": GifImagePlugin.GifImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
}
_MODELS = {"1": "gray", "L": "gray", "LA": "gray", "CMYK": "cmyk"}
_EXIF_ERRORS = (SyntaxError, ValueError, TypeError, LookupError, OSError, OverflowError, struct.error)
_IPTC_RESOURCE = 0x0404
_WEBP_QUALITY = 95


def open_image(file: IO[bytes], format: str) -> Image.Image:
    """Pillow's limits are global, and lower than real photos need, so this raises them to ours."""
    if Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, MAX_TEXT_BYTES)
    PngImagePlugin.MAX_TEXT_MEMORY = max(PngImagePlugin.MAX_TEXT_MEMORY, MAX_TEXT_BYTES)
    file.seek(0)
    return _OPENERS[format](file)


# Pillow warns of each odd EXIF tag, which does the picture no harm and which users can do nothing about.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


class PillowReader(Reader):
    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        super().__init__(file, name, format)
        self.image = image = open_image(file, format)
        animated = getattr(image, "is_animated", False)
        self.header = Header(format, *image.size, has_alpha=image.has_transparency_data, animated=animated)

    def pages(self) -> Iterator[Raster]:
        yield self.first_frame()

    def first_frame(self) -> Raster:
        self.image.load()
        blocks = blocks_of(self.image)
        # Letting go of the unturned image frees its memory for the samples.
        self.image = upright_image(self.image, blocks.orientation)
        return replace(raster_of(self.image), metadata=upright_metadata(blocks))

    def described(self, samples: Samples, model: str) -> Raster:
        """Samples that another library decoded at full depth, with what Pillow knows about them."""
        blocks, profile = blocks_of(self.image), self.image.info.get("icc_profile")
        samples = upright_samples(samples, blocks.orientation)
        return Raster(samples, model, self.header.depth, upright_metadata(blocks), profile)


def raster_of(image: Image.Image) -> Raster:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):
        grey, clear = np.array(image, np.uint16)[..., None], image.info.get("transparency")
        alpha = None if clear is None else (grey != clear) * np.uint16(white_of(grey))
        return Raster(joined(grey, alpha), "gray", 16, profile=profile)
    model = _MODELS.get(image.mode, "rgb")
    mode = {"gray": "L", "cmyk": "CMYK", "rgb": "RGB"}[model] + "A" * image.has_transparency_data
    samples = np.array(image if image.mode == mode else image.convert(mode))
    return Raster(np.atleast_3d(samples), model, profile=profile)


def blocks_of(image: Image.Image) -> Blocks:
    info = image.info
    iptc = info.get("photoshop", {}).get(_IPTC_RESOURCE) if image.format == "JPEG" else _raw_profile(info, "iptc")
    xmp = info.get("xmp") or _raw_profile(info, "xmp")
    return Blocks(
        exif=exif_tags(image),
        xmp=xmp.encode() if isinstance(xmp, str) else xmp,
        iptc=iptc or b"",
        png_text=info,
        dpi=info["dpi"] if isinstance(info.get("dpi"), tuple) else None,
    )


def exif_tags(image: Image.Image) -> dict[int, Any]:
    """As many as can be read. Broken EXIF does not stop other programs from showing a picture."""
    main, camera = Image.Exif(), {}
    with suppress(*_EXIF_ERRORS):
        main = image.getexif()
        camera = main.get_ifd(IFD.Exif)
    tags = dict(camera)
    for tag in list(main):
        # Pillow parses a value only now.
        with suppress(*_EXIF_ERRORS):
            tags[tag] = main[tag]
    return tags


def _raw_profile(info: Mapping[Any, Any], kind: str) -> bytes:
    """ImageMagick and GIMP keep a block in PNG text, as its name, its length and then hexadecimal."""
    with suppress(KeyError, IndexError, ValueError):
        return bytes.fromhex(info[f"Raw profile type {kind}"].split(maxsplit=2)[2])
    return b""


def save(target: Path | IO[bytes], raster: Raster, format: str, **options: Any) -> None:
    """Each of Pillow's writers takes those of the tags that its format can hold."""
    metadata = raster.metadata
    tags = {"icc_profile": raster.profile, "exif": metadata.exif(), "xmp": metadata.xmp(), "dpi": metadata.dpi}
    Image.fromarray(raster.samples).save(target, format, **{key: tag for key, tag in tags.items() if tag}, **options)


def write_webp(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    save(path, next(pages), "WEBP", quality=quality or _WEBP_QUALITY)


def write_gif(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    save(path, next(pages), "GIF")


def write_bmp(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    save(path, next(pages), "BMP")
