"""Listing the files under a folder, and saying what is left out."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import ArtFlowError

# What file managers, archivers, network drives and our own runs leave behind. Nobody would miss these.
_LITTER = re.compile(
    r"\._.*|\.DS_Store|\.artflow.*|Thumbs\.db|desktop\.ini|__MACOSX|@eaDir|\$RECYCLE\.BIN|System Volume Information",
    re.IGNORECASE | re.DOTALL,
)
# Is told of a path and what is the matter with it.
Listener = Callable[[Path, str], None]


def natural_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part.casefold() for index, part in enumerate(re.split(r"(\d+)", name))]


def _ignore(path: Path, reason: str) -> None:
    pass


def _refuse(path: Path, reason: str) -> None:
    raise ArtFlowError(f"{path}: {reason}")


def walk(folder: Path, passed_over: Listener = _ignore, unreadable: Listener = _refuse) -> Iterator[Path]:
    """The files under `folder` in natural order, through linked folders too, less hidden ones."""
    top = folder.resolve()
    entered = {top}

    def visible(parent: Path, names: list[str]) -> Iterator[Path]:
        for name in sorted(sorted(names), key=natural_order):
            if _LITTER.fullmatch(name):
                continue
            if name.startswith("."):
                passed_over(parent / name, "is hidden")
            else:
                yield parent / name

    def is_new(child: Path) -> bool:
        target = child.resolve()
        if target == child.parent.resolve() / child.name:
            return True
        if target in top.parents or entered.intersection([target, *target.parents]):
            passed_over(child, "links to a folder that is already part of the input, or lies above it")
            return False
        entered.add(target)
        return True

    def cannot_list(error: OSError) -> None:
        unreadable(Path(error.filename), f"cannot be listed ({error.strerror})")

    for parent, children, files in os.walk(folder, onerror=cannot_list, followlinks=True):
        children[:] = [child.name for child in visible(Path(parent), children) if is_new(child)]
        yield from visible(Path(parent), files)
