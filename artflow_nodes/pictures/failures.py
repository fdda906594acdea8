"""What picture libraries raise, as one line for the user."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import av
from PIL import Image

from ..disk import MAX_PIXELS, MAX_TEXT_BYTES
from ..errors import ArtFlowError, blaming
from .formats.signatures import unsupported

# tifffile trusts the types and counts of a file's tags, so a damaged one can raise nearly anything.
_DECODING_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError, LookupError, TypeError, ArithmeticError),
    *(struct.error, zlib.error, av.FFmpegError),
)
_PACKAGES = {"pillow_heif": "pillow-heif", "tifffile": "tifffile imagecodecs", "imagecodecs": "imagecodecs"}


@contextmanager
def naming_missing_packages(name: object, format: str) -> Iterator[None]:
    """HEIC is an extra, and ComfyUI's Python has only what the nodes need."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _PACKAGES:
            raise
        raise ArtFlowError(f"{name}: this {format} needs `pip install {_PACKAGES[error.name]}`") from None


@contextmanager
def decoding(name: str, format: str) -> Iterator[None]:
    with blaming(name, f"cannot be read as {format}", *_DECODING_ERRORS), naming_missing_packages(name, format):
        try:
            yield
        except Image.DecompressionBombError:
            raise ArtFlowError(f"{name}: is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
        except (av.error.PatchWelcomeError, NotImplementedError):
            raise unsupported(name, f"this kind of {format}") from None
        except ValueError as error:
            if "MAX_TEXT" in str(error):
                raise ArtFlowError(f"{name}: its text is over the limit of {MAX_TEXT_BYTES >> 20} MiB") from None
            raise
