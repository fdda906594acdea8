"""Guards against what else may happen on the disk during a run: a second run, or an input that changes."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import ArtFlowError, blaming
from .files import check_outputs, identity, stamp, whole_file


def short_name(name: str) -> str:
    """Stands for a file's name inside a longer one, which must itself fit the disk's limit."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]


@contextmanager
def locked(output: Path, is_folder: bool = False) -> Iterator[None]:
    """Refuses `output` while another run holds it. It need not exist yet, and may be a pattern.

    The system frees the lock when its process dies, so a killed run never blocks the next.
    """
    if is_folder:
        marker = output / ".artflow-lock"
    else:  # Many disks ignore case, and there two spellings name one file.
        marker = output.with_name(f".artflow-lock-{short_name(output.name.casefold())}")
    new_folders = [folder for folder in marker.parents if not os.path.exists(folder)]
    lock = FileLock(marker, timeout=0)
    with blaming(output, "cannot be written", OSError):
        marker.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise ArtFlowError(f"{output}: another run is writing it") from None
    try:
        yield
    finally:
        # Removed while it is held, or the next run's marker could be. Windows refuses, and removes it on release.
        with suppress(OSError):
            marker.unlink()
        lock.release()
        with suppress(OSError):  # Only those that are still empty go.
            for folder in new_folders:
                folder.rmdir()


class Watch:
    """Remembers some inputs as they are now. Call `check` just before publishing what was made from them."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        self._seen = {path: self._state(path) for path in inputs}

    @staticmethod
    def _state(path: Path) -> object:
        return (stamp(path), identity(path)) if os.path.exists(path) else None

    def changed(self) -> Path | None:
        return next((path for path, state in self._seen.items() if self._state(path) != state), None)

    def check(self) -> None:
        if path := self.changed():
            raise ArtFlowError(f"{path}: changed during the run, so the result was not kept; run it again")


@contextmanager
def guarded(output: Path, inputs: Sequence[Path], overwrite: bool) -> Iterator[Path]:
    """Every guard at once, for a command that makes one file. Yields the hidden name under which to write it."""
    with locked(output):
        check_outputs([output], inputs, overwrite)
        watch = Watch(inputs)
        with whole_file(output, overwrite) as partial:
            try:
                yield partial
            except ArtFlowError as error:
                raise ArtFlowError(str(error).replace(str(partial), str(output))) from error
            watch.check()
