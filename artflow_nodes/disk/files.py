"""Inputs that exist, and outputs that appear whole or not at all."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import ArtFlowError, blaming

_BLOCK_BYTES = 1 << 16


def require_file(path: Path) -> None:
    with blaming(path, "cannot be read", OSError):
        if not path.is_file():
            raise ArtFlowError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
        if not path.stat().st_size:
            raise ArtFlowError(f"{path}: the file is empty")


def identity(path: Path) -> tuple[int, int] | str:
    """The same for every name and link that leads to one file."""
    status = path.stat()
    if not status.st_ino:  # Some network drives do not number their files.
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def check_outputs(paths: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    protected = {identity(source) for source in inputs if os.path.exists(source)}
    for path in filter(os.path.exists, paths):
        if identity(path) in protected:
            raise ArtFlowError(f"{path}: is an input, which is never overwritten")
        if not path.is_file():
            raise ArtFlowError(f"{path}: exists and is not a file")
        if not overwrite:
            raise ArtFlowError(f"{path}: already exists; pass --overwrite to replace it")


def publish(finished: Path, path: Path, overwrite: bool) -> None:
    """Gives a finished file its name. The name was free when the work began, but may have been taken since."""
    if not overwrite and os.path.lexists(path):
        raise ArtFlowError(f"{path}: appeared during the run, and is kept; pass --overwrite to replace it")
    finished.replace(path)


@contextmanager
def replacing(path: Path, scratch: Path | None = None, overwrite: bool = True) -> Iterator[Path]:
    """Yields a hidden name beside `path` or in `scratch`, which becomes `path` if the block ends well."""
    partial = (scratch or path.parent).absolute() / f".artflow-{secrets.token_hex(6)}{path.suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield partial
        publish(partial, path, overwrite)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def whole_file(path: Path, overwrite: bool = True) -> Iterator[Path]:
    with blaming(path, "cannot be written", OSError), replacing(path, overwrite=overwrite) as partial:
        yield partial


def write_text(path: Path, text: str, overwrite: bool = True) -> None:
    with whole_file(path, overwrite) as partial:
        partial.write_text(text, "utf-8", "backslashreplace")


def stamp(path: Path) -> str:
    """Changes when the file does."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def digest(paths: Iterable[Path]) -> str:
    """Of what these files hold, wherever they lie."""
    total = hashlib.sha256()
    for path in paths:
        with blaming(path, "cannot be read", OSError), open(path, "rb", buffering=0) as file:
            while block := file.read(_BLOCK_BYTES):
                total.update(block)
    return total.hexdigest()
