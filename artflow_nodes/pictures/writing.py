"""Writing picture files. The format goes by the suffix, and a file appears whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np

from ..disk import WRITABLE_PICTURES, whole_file
from ..errors import ArtFlowError, describe, require_choice, require_range
from .colours import raster_for
from .failures import naming_missing_packages
from .formats import FORMATS, Header, Raster
from .kinds import AnyPicture, pixels_of
from .picture import Picture


def write_picture(
    path: str | os.PathLike[str], pixels: AnyPicture, key: bytes | None = None, quality: int | None = None
) -> None:
    """Write one picture, replacing any file at `path`.

    Arguments:
        path: Its suffix picks the format.
        pixels: A tensor, a Pillow image or an array is written as 8-bit sRGB, or 16-bit if it is a uint16 array.
            A `Picture` keeps its depth, gamut and metadata too.
        key: A restore key, for a PNG.
        quality: From 1 to 100, for JPEG, WebP and AVIF.

    >>> from tempfile import TemporaryDirectory
    >>> from artflow_nodes import read_picture
    >>> pixels = read_picture("examples/photo_coffee.jpg")
    >>> with TemporaryDirectory() as folder:
    ...     write_picture(f"{folder}/coffee.png", pixels)
    ...     read_picture(f"{folder}/coffee.png").equal(pixels)
    True
    """
    _write(_as_path(path), [pixels], key, quality)


def write_pages(path: str | os.PathLike[str], pages: Iterable[AnyPicture], quality: int | None = None) -> None:
    """Write the pages of a TIFF, holding one at a time. Any other format takes a single page.

    >>> from tempfile import TemporaryDirectory
    >>> from artflow_nodes import load_pages, load_picture
    >>> photo = load_picture("examples/photo_coffee.jpg")
    >>> with TemporaryDirectory() as folder:
    ...     write_pages(f"{folder}/both.tif", [photo, photo.with_pixels(255 - photo.pixels)])
    ...     len(list(load_pages(f"{folder}/both.tif")))
    2
    """
    if not isinstance(pages, Iterable):
        raise ArtFlowError(f"pages must be a list or an iterator of pictures, not {type(pages).__name__}")
    _write(_as_path(path), pages, None, quality)


def picture_format(path: Path) -> str:
    require_choice(f"{path}: the suffix", path.suffix.lower(), WRITABLE_PICTURES)
    return WRITABLE_PICTURES[path.suffix.lower()]


def holds_alpha(path: Path) -> bool:
    return FORMATS[picture_format(path)].alpha


def holds_depth(path: Path) -> bool:
    return FORMATS[picture_format(path)].deep


def lossless_suffix(header: Header, suffix: str) -> str:
    """`suffix` if such a file can hold a still picture's pages, alpha and depth, and otherwise one that can."""
    wanted = suffix if suffix.lower() in WRITABLE_PICTURES else ".jpg"
    form = FORMATS[WRITABLE_PICTURES[wanted.lower()]]
    if header.pages > 1 and not form.pages:
        return ".tif"
    loses_depth = header.depth > 8 and not form.deep
    return ".png" if loses_depth or (header.has_alpha and not form.alpha) else wanted


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ArtFlowError(f"a picture is written to a path, not to {type(path).__name__}")
    return Path(path)


def _write(path: Path, pages: Iterable[AnyPicture], key: bytes | None, quality: int | None) -> None:
    name = picture_format(path)
    form = FORMATS[name]
    assert form.writer
    if quality is not None:
        require_range("quality", quality, 1, 100)
    # The pages may be styled as they are asked for, and what goes wrong in that is no fault of the file's.
    making_a_page = False

    def rasters() -> Iterator[Raster]:
        nonlocal making_a_page
        making_a_page, number = True, 0
        for number, page in enumerate(pages, 1):
            if number > 1 and not form.pages:
                raise ArtFlowError(f"{path}: {name} cannot hold several pages; use .tif")
            raster = raster_for(_fit_to_write(page, path), form, key)
            making_a_page = False
            yield raster
            making_a_page = True
        if not number:
            raise ArtFlowError(f"{path}: there is no picture to write")
        making_a_page = False

    with naming_missing_packages(path, name):
        ready = rasters() if form.pages else iter(list(rasters()))
        with whole_file(path) as partial:
            try:
                form.writer(partial, ready, quality and round(quality))
            except (ValueError, RuntimeError, av.FFmpegError) as error:
                if making_a_page:
                    raise
                raise ArtFlowError(f"{path}: cannot be written ({describe(error)})") from error


def _fit_to_write(page: AnyPicture, path: Path) -> Picture:
    pixels = pixels_of(page)
    depth = 16 if isinstance(page, np.ndarray) and page.dtype.kind == "u" and page.itemsize == 2 else 8
    picture = page.with_pixels(pixels) if isinstance(page, Picture) else Picture(pixels, depth)
    if len(picture.pixels) > 1:
        raise ArtFlowError(f"{path}: can hold one picture, not a batch of {len(picture.pixels)}")
    if picture.has_alpha and not holds_alpha(path):
        raise ArtFlowError(f"{path}: {picture_format(path)} cannot hold this picture's transparency; use .png or .webp")
    return picture
