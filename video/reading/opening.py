"""From a path to the kind of source that reads it. That goes by content: a ".gif" from the web is often an MP4."""

from contextlib import suppress
from pathlib import Path

from ..bridge import ArtFlowError, ClipOptions, Header, is_picture, read_header
from .animations import Animation
from .patterns import is_sequence, members
from .reader import VideoFile
from .sequences import PictureFiles
from .source import Source


def picture_header(path: Path) -> Header | None:
    """None for anything but one file that holds a picture or an animation."""
    with suppress(ArtFlowError):
        return read_header(path)
    return None


def is_still(path: Path) -> bool:
    header = picture_header(path)
    return header is not None and not header.animated


def files_of(path: Path) -> list[Path]:
    return members(path) if is_sequence(path) else [path]


def open_source(path: Path, options: ClipOptions) -> Source:
    header = picture_header(path)
    if header and header.animated:
        return Animation(path, options.max_size)
    if header or is_sequence(path):
        return PictureFiles(path, options.fps, options.max_size)
    try:
        return VideoFile(path, options.max_size)
    except ArtFlowError:
        if is_picture(path):
            read_header(path)  # It is no video either, so raise what is wrong with it as a picture.
        raise
