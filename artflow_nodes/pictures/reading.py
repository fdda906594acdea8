"""Reading picture files. The format goes by a file's contents, whatever its name."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from PIL import Image
from torch import Tensor

from ..disk import check_size, require_file
from ..errors import ArtFlowError, blaming
from .colours import picture_of
from .failures import decoding
from .formats import FORMATS, Header, Reader
from .formats.pillow import PillowReader
from .formats.signatures import HEAD_BYTES, identify
from .picture import Picture
from .tensors import as_mask, to_bytes

PictureFile = str | os.PathLike[str] | IO[bytes]


def read_picture(path: PictureFile) -> Tensor:
    """The pixels of a file, or of a file object opened in binary mode: upright sRGB, (1, 3 or 4, H, W) uint8.

    To keep a photo's depth, gamut and metadata for its output, use `load_picture`.

    >>> pixels = read_picture("examples/photo_coffee.jpg")
    >>> tuple(pixels.shape), pixels.dtype
    ((1, 3, 400, 600), torch.uint8)
    >>> with open("examples/photo_coffee.jpg", "rb") as file:
    ...     read_picture(file).equal(pixels)
    True
    """
    return to_bytes(load_picture(path).pixels)


def load_picture(path: PictureFile) -> Picture:
    """A file's pixels at their full depth, with all that its output should keep. Of several pages, the first.

    >>> photo = load_picture("examples/photo_coffee.jpg")
    >>> photo.depth, photo.has_alpha
    (8, False)
    """
    return read_key(path)[0]


def load_pages(path: PictureFile) -> Iterator[Picture]:
    """Every page of a TIFF, each decoded when it is asked for. Any other file has one.

    >>> [tuple(page.pixels.shape) for page in load_pages("examples/photo_coffee.jpg")]
    [(1, 3, 400, 600)]
    """
    with _reader(path) as reader:
        yield from map(picture_of, reader.pages())


def read_key(path: PictureFile) -> tuple[Picture, bytes | None]:
    """A picture, and its restore key if it has one."""
    with _reader(path) as reader:
        raster = next(reader.pages())
        return picture_of(raster), raster.restore_key


def read_mask(path: PictureFile) -> Tensor:
    return as_mask(read_picture(path))


def read_header(path: PictureFile) -> Header:
    with _reader(path) as reader:
        return reader.header


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """Pillow's view of a file, for the frames of an animation."""
    with _reader(path) as reader:
        if not isinstance(reader, PillowReader):
            raise ArtFlowError(f"{path}: {reader.header.format} cannot hold an animation")
        yield reader.image


@contextmanager
def _reader(source: PictureFile) -> Iterator[Reader]:
    with _opened(source) as (file, name):
        format = identify(file.read(HEAD_BYTES), name)
        file.seek(0)
        with decoding(name, format):
            reader = FORMATS[format].reader(file, name, format)
            check_size(name, reader.header.width, reader.header.height)
            if min(reader.header.width, reader.header.height) < 1:
                raise ValueError("it has no pixels")
            yield reader


@contextmanager
def _opened(source: PictureFile) -> Iterator[tuple[IO[bytes], str]]:
    """A file that can be read in any order, and what to call it in messages."""
    if isinstance(source, str | os.PathLike):
        require_file(Path(source))
        with blaming(source, "cannot be read", OSError), open(source, "rb") as file:
            yield file, str(Path(source))
        return
    if not hasattr(source, "read") or isinstance(source, io.TextIOBase):
        raise ArtFlowError(f"a picture must be a path or a file opened in binary mode, not {type(source).__name__}")
    name = source.name if isinstance(getattr(source, "name", None), str) else "the file object"
    with blaming(name, "cannot be read", OSError, ValueError, TypeError):
        contents = io.BytesIO(source.read())
    yield contents, name
