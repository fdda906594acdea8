"""`-` as IN or OUT: a clip on standard input or output.

A clip is read more than once, and its output is assembled at the end, so each waits in a temporary file.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import ArtFlowError

PIPE = Path("-")


def path_or_pipe(text: str) -> Path:
    """For argparse. `./-` is an ordinary file, though `Path` would drop its dot."""
    return Path(text).absolute() if text != "-" and Path(text) == PIPE else Path(text)


class Pipes:
    """Within `with`, `source` and `output` are real paths, and errors speak of the pipes that they stand for."""

    def __init__(self, source: Path, output: Path | None) -> None:
        self.source, self.output = source, output
        self.reads, self.writes = source == PIPE, output == PIPE
        self._names: dict[Path, str] = {}

    def __enter__(self) -> "Pipes":
        if self.reads and (self.output is None or (not self.writes and self.output.is_dir())):
            raise ArtFlowError("standard input has no name to give the result; name one with -o, or give -o -")
        if self.reads and sys.stdin.isatty():
            raise ArtFlowError("standard input is a terminal; pipe a clip into it")
        if self.writes and sys.stdout.isatty():
            raise ArtFlowError("standard output is a terminal; pipe it into a program or a file")
        self._folder = TemporaryDirectory(prefix="artflow-")
        if self.writes:  # Matroska holds every codec, and can be read without seeking.
            self.output = self._stand_in("output.mkv", "standard output")
        if self.reads:
            self.source = self._stand_in("input", "standard input")
            with self.source.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._folder:
            if isinstance(error, ArtFlowError):
                raise ArtFlowError(self.renamed(str(error))) from error
            if error is None and self.writes and self.output:
                with self.output.open("rb") as file:
                    shutil.copyfileobj(file, sys.stdout.buffer)
                sys.stdout.buffer.flush()

    def _stand_in(self, file_name: str, name: str) -> Path:
        path = Path(self._folder.name, file_name)
        self._names[path] = name
        return path

    def renamed(self, message: str) -> str:
        for path, name in self._names.items():
            message = message.replace(str(path), name)
        return message
