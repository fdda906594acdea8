"""What earlier runs wrote into a folder, so that a run redoes only what changed and replaces only its own work."""

import os
import sqlite3
from pathlib import Path

from ..disk import stamp

LEDGER_NAME = ".artflow.sqlite"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.database = sqlite3.connect(folder / LEDGER_NAME, isolation_level=None)
        # Losing the last entries in a power cut only means that their files are not trusted.
        self.database.execute("PRAGMA synchronous = OFF")
        self.database.execute("CREATE TABLE IF NOT EXISTS outputs (name BLOB PRIMARY KEY, recipe TEXT, stamp TEXT)")

    def close(self) -> None:
        self.database.close()

    def _name(self, output: Path) -> bytes:
        return os.fsencode(output.relative_to(self.folder).as_posix())

    def state(self, output: Path, recipe: str) -> str:
        """ "missing", "current", "stale" (ours, from other inputs) or "foreign" (not ours, or edited since)."""
        if not os.path.exists(output):
            return "missing"
        query = "SELECT recipe, stamp FROM outputs WHERE name = ?"
        made_by, written = self.database.execute(query, [self._name(output)]).fetchone() or (None, "")
        return "foreign" if written != stamp(output) else "current" if made_by == recipe else "stale"

    def publish(self, staged: Path, output: Path, recipe: str) -> None:
        """Recorded before it gets its name, so that a killed run leaves no output that is not known as ours."""
        self.database.execute("REPLACE INTO outputs VALUES (?, ?, ?)", [self._name(output), recipe, stamp(staged)])
        staged.replace(output)
