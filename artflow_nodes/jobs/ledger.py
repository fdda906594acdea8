"""What earlier runs wrote into a folder, and from what, so that a run replaces only the same input's result."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ..disk import stamp
from ..errors import ArtFlowError

LEDGER_NAME = ".artflow.sqlite"
_VERSION = 2
# An output has a second row while it is being replaced. Whichever file is left, after a crash, is then known as ours.
_TABLE = """CREATE TABLE results (
    name BLOB, written TEXT, stamp TEXT, place TEXT, digest TEXT, settings TEXT, PRIMARY KEY (name, written)
) WITHOUT ROWID"""
_ADD = "REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?)"


class Origin(NamedTuple):
    """What an output was made from. Version 1 kept only the stamp.

    `stamp`, `place` and `digest` stand for the input's size and time, its path, and its contents.
    The path is hashed, since output folders are handed to other people.
    """

    stamp: str
    place: str = ""
    digest: str = ""
    settings: str = ""


# By an output's name in the folder, and its stamp when it was written.
Rows = dict[tuple[bytes, str], Origin]


class _Damaged(Exception):
    pass


def _version_1_rows(database: sqlite3.Connection) -> Iterator[tuple[bytes, str, str]]:
    for name, recipe, written in database.execute("SELECT name, recipe, stamp FROM outputs"):
        yield name, written, json.loads(recipe)[0]


def _read(database: sqlite3.Connection, path: Path) -> tuple[int, Rows]:
    """The format's version, and every row."""
    try:
        if database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise _Damaged
        version = database.execute("PRAGMA user_version").fetchone()[0] or 1
        if version > _VERSION:
            raise ArtFlowError(f"{path}: has format version {version}; update ArtFlow to read it")
        rows = _version_1_rows(database) if version == 1 else database.execute("SELECT * FROM results")
        return version, {(os.fsencode(name), written): Origin(*origin) for name, written, *origin in rows}
    except ArtFlowError:
        raise
    except (sqlite3.DatabaseError, ValueError, TypeError, LookupError) as error:
        # A ledger that is busy or out of reach may be sound, and must not be thrown away.
        if any(sign in str(error) for sign in ("locked", "unable to open", "disk I/O", "readonly")):
            raise
        raise _Damaged from error


def results_in(folder: Path) -> set[Path]:
    """The outputs that a folder's ledger names, if it has one that can be read."""
    path = folder / LEDGER_NAME
    if os.path.isfile(path):
        with suppress(_Damaged, sqlite3.Error, ArtFlowError), closing(sqlite3.connect(path)) as database:
            return {folder / os.fsdecode(name) for name, _ in _read(database, path)[1]}
    return set()


class Ledger:
    """The caller holds the folder's lock. A damaged ledger is replaced by an empty one, and `was_damaged` says so."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.was_damaged = folder, False
        path = folder / LEDGER_NAME
        version, self._rows = 0, Rows()
        if path.exists():
            try:
                with closing(sqlite3.connect(path)) as database:
                    version, self._rows = _read(database, path)
            except _Damaged:
                self.was_damaged = True
                path.unlink()
        self._database = sqlite3.connect(path, isolation_level=None)
        if version != _VERSION:
            self._upgrade()
        # Losing the last rows in a power cut only means that their files are not trusted.
        self._database.execute("PRAGMA synchronous = OFF")
        # Keeps the journal open between rows, which makes each several times cheaper.
        self._database.execute("PRAGMA locking_mode = EXCLUSIVE")

    def _upgrade(self) -> None:
        self._database.execute("BEGIN")
        self._database.execute("DROP TABLE IF EXISTS outputs")
        self._database.execute(_TABLE)
        self._database.executemany(_ADD, [(*key, *origin) for key, origin in self._rows.items()])
        self._database.execute(f"PRAGMA user_version = {_VERSION}")
        self._database.execute("COMMIT")

    def close(self) -> None:
        self._database.close()

    @property
    def has_version_1_rows(self) -> bool:
        return any(not origin.place for origin in self._rows.values())

    def _name(self, output: Path) -> bytes:
        return os.fsencode(output.relative_to(self.folder).as_posix())

    def origin_of(self, output: Path) -> Origin | None:
        """None if the file that is there is not ours, or has been edited since."""
        return self._rows.get((self._name(output), stamp(output)))

    def record(self, output: Path, written: str, origin: Origin) -> None:
        key = self._name(output), written
        self._database.execute(_ADD, [*key, *origin])
        self._rows[key] = origin

    def forget(self, output: Path, written: str) -> None:
        key = self._name(output), written
        self._database.execute("DELETE FROM results WHERE name = ? AND written = ?", key)
        self._rows.pop(key, None)
