"""Which files a folder run takes, and what their outputs are called."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from ..disk import CLIP_SUFFIXES, WRITABLE_CLIPS, WRITABLE_PICTURES, is_picture, walk
from ..errors import ArtFlowError
from ..pictures import lossless_suffix, read_header
from .ledger import LEDGER_NAME


def added_suffix(source: Path, restorable: bool) -> str:
    """Nothing if the source's own suffix can hold the result."""
    suffix = source.suffix.lower()
    if not is_picture(source):
        return "" if suffix in WRITABLE_CLIPS else ".mp4"
    wanted = suffix if suffix in WRITABLE_PICTURES else ".jpg"
    # A file that cannot be opened is reported when its turn comes.
    with suppress(ArtFlowError):
        if (header := read_header(source)).animated:
            return "" if suffix == ".gif" else ".gif"
        wanted = lossless_suffix(header, suffix)
    wanted = ".png" if restorable else wanted
    return "" if wanted == suffix else wanted


def unique(name: str, taken: set[str], suffix: str = "") -> str:
    """Also on disks that ignore case."""
    candidate, number = name + suffix, 1
    while candidate.casefold() in taken:
        number += 1
        candidate = f"{name}-{number}{suffix}"
    taken.add(candidate.casefold())
    return candidate


def planned(folder: Path, output: Path, restorable: bool) -> Iterator[tuple[Path, Path]]:
    """Each source, and its output's place in the tree. The outputs of earlier runs are not sources."""

    def is_output(path: Path) -> bool:
        return path.resolve() == output.resolve() or (path / LEDGER_NAME).exists()

    media = (path for path in walk(folder, is_output) if is_picture(path) or path.suffix.lower() in CLIP_SUFFIXES)
    for _, group in groupby(media, lambda path: path.parent):
        siblings = list(group)
        taken = {path.name.casefold() for path in siblings}
        for source in siblings:
            suffix = added_suffix(source, restorable)
            yield (
                source,
                source.relative_to(folder).with_name(unique(source.name, taken, suffix) if suffix else source.name),
            )
