"""What outputs are called, for one file and for a folder, in both commands."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..disk import is_picture
from ..pictures import lossless_suffix
from .request import ClipTools, Input

# The limit of most disks on Linux. Those of Windows and macOS count characters, so they allow no less.
_MOST_NAME_BYTES = 255
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\s*(\.|$))", re.IGNORECASE)


def output_suffix(input: Input, clips: ClipTools, codec: str | None, restorable: bool) -> str:
    """The input's own suffix, unless that would lose its alpha, depth, pages, animation or sound."""
    path = input.path
    if input.is_clip:
        return clips.suffix_for(path, codec)
    if restorable and input.can_be_restorable:
        return path.suffix if path.suffix.lower() == ".png" else ".png"
    own = path.suffix if is_picture(path) else ".png"
    return lossless_suffix(input.header, own) if input.header else own


def _cut(start: str, end: str, most_bytes: int = _MOST_NAME_BYTES) -> str:
    """`start + end`, with as much cut from `start` as a disk needs."""
    while start and len(os.fsencode(start + end)) > most_bytes:
        start = start[:-1]
    return start + end


def unique(start: str, taken: set[str], suffix: str = "") -> str:
    """A name that is not yet `taken`, even on a disk that ignores case. It is then added to those."""
    name, number = _cut(start, suffix), 1
    while name.casefold() in taken:
        number += 1
        name = _cut(start, f"-{number}{suffix}")
    taken.add(name.casefold())
    return name


def name_in_folder(input: Input, suffix: str, taken: set[str]) -> str:
    """A new suffix is added to the old, so that `a.heic` and `a.jpg` stay apart."""
    if input.is_sequence:
        return unique(_namesake(input.path, True).name, taken, suffix)
    return input.path.name if suffix == input.path.suffix else unique(input.path.name, taken, suffix)


def folder_for_style(style: Path, taken: set[str]) -> str:
    """Windows keeps some names for devices, and drops a dot or a space from the end of any."""
    name = style.stem.rstrip(". ") or "style"
    return unique(f"_{name}" if _WINDOWS_DEVICE.match(name) else name, taken)


def _namesake(source: Path, is_sequence: bool) -> Path:
    """The file or folder that an output is named after: for a pattern, its folder, and for ".", what that means."""
    source = source.parent if is_sequence and not source.is_dir() else source
    return source.resolve() if source.name in ("", "..") else source


def sibling(path: Path, ending: str) -> Path:
    """Beside `path`, with `ending` in place of a file's suffix."""
    return path.with_name(_cut(path.name if path.is_dir() else path.stem, ending))


def _beside(source: Path, is_sequence: bool, styles: Sequence[Path], suffix: str) -> Path:
    style = _cut(styles[0].resolve().stem, "", _MOST_NAME_BYTES // 2)  # So that the input's name keeps some room.
    return sibling(_namesake(source, is_sequence), f"_{style}{suffix}")


def default_folder(source: Path, styles: Sequence[Path], clips: ClipTools) -> Path:
    """Beside the input, named after the style."""
    return _beside(source, clips.is_sequence(source), styles, "")


def single_output(input: Input, styles: Sequence[Path], suffix: str, folder: Path | None) -> Path:
    """Named after the input and the style, in `folder` or else beside the input."""
    beside = _beside(input.path, input.is_sequence, styles, suffix)
    return folder / beside.name if folder else beside
