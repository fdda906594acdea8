"""Picture files in and out. In memory a picture is (1, 3 or 4, H, W) uint8 sRGB, upright."""

import io
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from torch import Tensor

from ..disk import MAX_PIXELS, WRITABLE_PICTURES, check_size, require_file, whole_file
from ..errors import ArtFlowError, blaming, require_choice
from .picture import Header, Picture
from .tensors import as_mask, checked, to_bytes

# Ancillary, private, and unsafe to copy: an editor that changes the pixels must drop it.
KEY_CHUNK = b"afKY"
_DECODING_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    struct.error,
    Image.DecompressionBombError,
)
_SAVE_OPTIONS: dict[str, dict[str, object]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {"compress_level": 1},
    "WEBP": {"quality": 95},
    "AVIF": {"quality": 90, "speed": 8},
}


@cache
def _readable_formats() -> list[str]:
    """A fixed list, because some of Pillow's other readers start programs."""
    if Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    formats = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"]
    with suppress(ImportError):
        from pillow_heif import register_heif_opener

        register_heif_opener()
        formats.append("HEIF")
    return formats


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    require_file(path)
    with blaming(path, "cannot be read as a picture", *_DECODING_ERRORS), path.open("rb") as file:
        try:
            image = Image.open(file, formats=_readable_formats())
        except Image.DecompressionBombError:
            raise ArtFlowError(f"{path}: is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
        except Image.UnidentifiedImageError:
            file.seek(4)
            if file.read(8) in (b"ftypheic", b"ftypheix", b"ftypmif1") and "HEIF" not in _readable_formats():
                raise ArtFlowError(f"{path}: is HEIC, which needs `pip install pillow-heif`") from None
            raise ArtFlowError(f"{path}: is not a picture, or its header is damaged") from None
        check_size(path, *image.size)
        yield image


def is_animation(image: Image.Image) -> bool:
    """The extra pictures in a camera's JPEG or HEIC are previews and depth maps, and a TIFF's are pages."""
    return image.format in ("GIF", "PNG", "WEBP", "AVIF") and getattr(image, "is_animated", False)


def is_animated(path: Path) -> bool:
    with open_picture(path) as image:
        return is_animation(image)


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    values = np.asarray(image)
    levels = values.astype(np.float32) * (255 if image.mode == "F" else 1 / 257)
    result = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    if "transparency" in image.info:
        result.putalpha(Image.fromarray(values != image.info["transparency"]))
    return result


def to_pixels(image: Image.Image) -> Tensor:
    profile = image.info.get("icc_profile")
    image = _eight_bit(image)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    device_mode = {"L": "L", "LA": "L", "1": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    if image.mode != device_mode:
        image = (image.convert("RGBA") if alpha else image).convert(device_mode)
    # Viewers ignore a profile that is broken or does not fit the pixels, so we do too.
    with suppress(ImageCms.PyCMSError):
        if profile:
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    pixels = np.array(image if image.mode == "RGB" else image.convert("RGB"))
    if alpha and alpha.getextrema() != (255, 255):
        pixels = np.dstack([pixels, np.asarray(alpha)])
    return torch.from_numpy(pixels)[None].permute(0, 3, 1, 2)


def decode_picture(image: Image.Image) -> Tensor:
    ImageOps.exif_transpose(image, in_place=True)
    return to_pixels(image)


def read_picture(path: str | Path) -> Tensor:
    with open_picture(Path(path)) as image:
        return decode_picture(image)


def read_header(path: Path) -> Header:
    with open_picture(path) as image:
        pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        return Header(str(image.format), *image.size, 8, image.has_transparency_data, pages, is_animation(image))


def load_picture(path: str | Path) -> Picture:
    return Picture(read_picture(path))


def load_pages(path: str | Path) -> Iterator[Picture]:
    with open_picture(Path(path)) as image:
        for index in range(read_header(Path(path)).pages):
            image.seek(index)
            yield Picture(to_pixels(ImageOps.exif_transpose(image)))


def read_key(path: Path) -> tuple[Picture, bytes | None]:
    with open_picture(path) as image:
        picture = Picture(decode_picture(image))
        keys = (chunk[1] for chunk in getattr(image, "private_chunks", []) if chunk[0] == KEY_CHUNK)
        return picture, next(keys, None)


def lossless_suffix(header: Header, suffix: str) -> str:
    """`suffix` if a file of that kind can hold a still picture like this one, and otherwise one that can."""
    wanted = suffix if suffix.lower() in WRITABLE_PICTURES else ".jpg"
    if header.pages > 1 and WRITABLE_PICTURES[wanted.lower()] != "TIFF":
        return ".tif"
    return ".png" if header.has_alpha and not holds_alpha(Path("a" + wanted)) else wanted


def write_pages(path: str | Path, pages: Iterable[Picture], quality: int | None = None) -> None:
    first, *rest = pages
    if not rest:
        return write_picture(path, first, quality=quality)
    if picture_format(Path(path)) != "TIFF":
        raise ArtFlowError(f"{path}: only a .tif can hold several pages")
    with whole_file(Path(path)) as partial:
        to_image(first.pixels).save(partial, "TIFF", save_all=True, append_images=[to_image(p.pixels) for p in rest])


def read_mask(path: Path) -> Tensor:
    return as_mask(read_picture(path))


def to_image(pixels: Tensor) -> Image.Image:
    return Image.fromarray(to_bytes(pixels)[0].permute(1, 2, 0).cpu().numpy())


def picture_format(path: Path) -> str:
    require_choice(f"{path}: the suffix", path.suffix.lower(), WRITABLE_PICTURES)
    return WRITABLE_PICTURES[path.suffix.lower()]


def holds_alpha(path: Path) -> bool:
    return picture_format(path) not in ("JPEG", "BMP")


def write_picture(
    path: str | Path, pixels: Tensor | Picture, key: bytes | None = None, quality: int | None = None
) -> None:
    """Writes no metadata but `key`, so no location either."""
    path, pixels = Path(path), checked(pixels.pixels if isinstance(pixels, Picture) else pixels)
    if len(pixels) > 1:
        raise ArtFlowError(f"{path}: can hold one picture, not a batch of {len(pixels)}")
    name = picture_format(path)
    if pixels.shape[1] == 4 and not holds_alpha(path):
        raise ArtFlowError(f"{path}: {name} cannot hold this picture's transparency; use .png or .webp")
    options = dict(_SAVE_OPTIONS.get(name, {}))
    if quality is not None and "quality" in options:
        options["quality"] = quality
    if key:
        options["pnginfo"] = chunks = PngImagePlugin.PngInfo()
        chunks.add(KEY_CHUNK, key, after_idat=True)
    with whole_file(path) as partial, blaming(path, "cannot be written", ValueError, RuntimeError):
        to_image(pixels).save(partial, name, **options)
