"""From a path to the kind of source that reads it."""

from pathlib import Path

from ..bridge import ClipOptions, is_animated, is_picture
from .animations import Animation
from .patterns import is_sequence, members
from .reader import VideoFile
from .sequences import PictureFiles
from .source import Source


def is_still(path: Path) -> bool:
    return is_picture(path) and not is_sequence(path) and not is_animated(path)


def files_of(path: Path) -> list[Path]:
    return members(path) if is_sequence(path) else [path]


def open_source(path: Path, options: ClipOptions) -> Source:
    if is_sequence(path) or is_still(path):
        return PictureFiles(path, options.fps, options.max_size)
    return Animation(path, options.max_size) if is_picture(path) else VideoFile(path, options.max_size)
