"""A job's work folder: finished stretches of encoded frames, from which it resumes and is assembled."""

import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import torch

from ..bridge import blaming, replacing, save_state

_CHUNK_BYTES = 1 << 20
_PLAN = "plan.json"


@dataclass(frozen=True)
class Segment:
    """Output frames from number `first`. `times` are the source's: when each starts, and then when the last ends.

    `damage` holds the times of frames that the decoder had to patch up.
    """

    first: int
    times: list[Fraction]
    damage: list[Fraction]
    is_last: bool

    @property
    def stop(self) -> int:
        """The number of the frame after its last."""
        return self.first + len(self.times) - 1


def _checksum(*paths: Path, start: bytes = b"") -> int:
    total = zlib.crc32(start)
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                total = zlib.crc32(chunk, total)
    return total


class WorkFolder:
    """For the segment from frame N it holds `N.video`, `N.json` once that is whole, and `N.memory` to start it from.

    A job that is spread also has `plan.json`, and `N.lead` for a stretch that starts within a shot.

    Nothing here is trusted: a segment counts only if its files still have the checksums in its record.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def claim(self, key: str) -> None:
        """Keeps what is there only if the same job left it."""
        marker = self.path / "job.json"
        with blaming(self.path.parent, "cannot be written", OSError):
            if not marker.is_file() or marker.read_bytes() != key.encode() or self._has_lost_plan():
                self.remove()
                self.path.mkdir(parents=True, exist_ok=True)
                marker.write_bytes(key.encode())

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def has_segments(self) -> bool:
        return any(self.path.glob("[0-9]*.json"))

    def video(self, first: int) -> Path:
        return self.path / f"{first}.video"

    def lead_in(self, first: int) -> Path:
        return self.path / f"{first}.lead"

    def save_plan(self, plan: list[Any], done: int) -> None:
        """Segments from frame `done` on are dropped, as they were not made to meet at its joins."""
        for record in self.path.glob("[0-9]*.json"):
            if record.stem.isdecimal() and int(record.stem) >= done:
                record.unlink()
        text = json.dumps(plan)
        with replacing(self.path / _PLAN) as partial:
            partial.write_text(json.dumps([text, _checksum(start=text.encode())]))

    def plan(self) -> list[Any]:
        """Empty if there is none."""
        with suppress(OSError, ValueError, TypeError, AttributeError):
            text, checksum = json.loads((self.path / _PLAN).read_bytes())
            if checksum == _checksum(start=text.encode()):
                return json.loads(text)
        return []

    def _has_lost_plan(self) -> bool:
        return (self.path / _PLAN).exists() and not self.plan()

    def _record(self, first: int) -> Path:
        return self.path / f"{first}.json"

    def _memory(self, first: int) -> Path:
        return self.path / f"{first}.memory"

    def record(self, segment: Segment, memory: dict[str, Any]) -> None:
        """`memory` is the stream's after the segment's last frame, or empty if the next frame needs none."""
        if memory:
            save_state(self._memory(segment.stop), memory)
        text = json.dumps([list(map(str, segment.times)), list(map(str, segment.damage)), segment.is_last])
        record = {
            "segment": text,
            "checksum": _checksum(self.video(segment.first), start=text.encode()),
            "memory": _checksum(self._memory(segment.stop)) if memory else None,
        }
        with replacing(self._record(segment.first)) as partial:
            partial.write_text(json.dumps(record))
        self._memory(segment.first).unlink(missing_ok=True)

    def _intact(self, first: int, stop: int | None) -> Iterator[tuple[Segment, int | None]]:
        """The unbroken run of segments from this frame, each with the checksum of the memory that follows it."""
        with suppress(OSError, ValueError, LookupError, TypeError):  # A record that is missing or garbled ends the run.
            while first != stop:
                record = json.loads(self._record(first).read_bytes())
                if record["checksum"] != _checksum(self.video(first), start=record["segment"].encode()):
                    return
                times, damage, is_last = json.loads(record["segment"])
                segment = Segment(first, list(map(Fraction, times)), list(map(Fraction, damage)), is_last)
                yield segment, record["memory"]
                first = segment.stop

    def finished(self) -> list[Segment]:
        return [segment for segment, _ in self._intact(0, None)]

    def resume(self, first: int, stop: int | None) -> tuple[Segment | None, dict[str, Any]]:
        """The last segment between these frames that work can go on from, and the memory to go on with."""
        for segment, checksum in reversed(list(self._intact(first, stop))):
            memory = self._memory(segment.stop)
            if checksum is None:
                return segment, {}
            if memory.is_file() and _checksum(memory) == checksum:
                return segment, torch.load(memory, "cpu", weights_only=True)
        return None, {}
