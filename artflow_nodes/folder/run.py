"""Doing the tasks of a folder, on this device or on many."""

import hashlib
import json
import os
import sqlite3
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

import torch

from ..errors import blaming
from ..files import identity, stamp
from ..formats import WRITABLE_CLIPS
from ..look import Look
from ..parallel import Workers, threaded
from .ledger import LEDGER_NAME, Ledger
from .tasks import Outcome, StylizeClip, Task, perform

_MOST_THREADS = 8
# Larger files go one at a time, to bound memory.
_LARGE_BYTES = 12 << 20


def _on_one_device(stylize_clip: StylizeClip, tasks: Iterable[Task], device: str) -> Generator[Outcome, None, None]:
    turn, large, stopping = threading.Lock(), threading.Lock(), threading.Event()

    def progress(*_: object) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt

    def work(task: Task) -> Outcome:
        with large if task.source.is_file() and task.source.stat().st_size > _LARGE_BYTES else threading.Lock():
            progress()
            return perform(partial(stylize_clip, progress=progress), task, device, turn)

    threads = min(_MOST_THREADS, torch.get_num_threads() + 1)
    yield from threaded(work, tasks, threads, 4 * threads, stopping.set)


def _staged(output: Path) -> Path:
    """The same in every run, so that a long clip resumes."""
    return output.with_name(f".artflow-new-{hashlib.sha256(os.fsencode(output.name)).hexdigest()[:16]}{output.suffix}")


def run_tasks(
    tasks: Iterable[Task],
    folder: Path,
    inputs: Iterable[Path],
    workers: Workers,
    stylize_clip: StylizeClip,
    overwrite: bool,
) -> Iterator[Outcome]:
    """`folder` holds all the outputs."""
    protected, fingerprint = {identity(path) for path in inputs if path.exists()}, cache(Look.fingerprint)
    settled: deque[Outcome] = deque()
    running: dict[Path, tuple[Task, str]] = {}

    def recipe_of(task: Task) -> str:
        source = stamp(task.source) if task.source.exists() else ""
        clip = asdict(task.clip) if task.output.suffix.lower() in WRITABLE_CLIPS else None
        return json.dumps([source, fingerprint(task.look), clip, task.restorable])

    def needed(ledger: Ledger) -> Iterator[Task]:
        for task in tasks:
            recipe = recipe_of(task)
            state = ledger.state(task.output, recipe)
            if state != "missing" and identity(task.output) in protected:
                settled.append(
                    Outcome(task, "failed", messages=[f"{task.output}: is an input, which is never overwritten"])
                )
            elif state == "current":
                settled.append(Outcome(task, "unchanged"))
            elif state == "foreign" and not overwrite:
                reason = f"{task.output}: was made or changed by something else; pass --overwrite to replace it"
                settled.append(Outcome(task, "failed", messages=[reason]))
            else:
                staged = _staged(task.output)
                running[staged] = task, recipe
                yield replace(task, output=staged)

    with blaming(folder / LEDGER_NAME, "cannot be used", sqlite3.Error, OSError), closing(Ledger(folder)) as ledger:
        if workers.several:
            outcomes = workers.map(partial(perform, stylize_clip), needed(ledger))
        else:
            outcomes = _on_one_device(stylize_clip, needed(ledger), workers.devices[0])
        try:
            for outcome in outcomes:
                staged = outcome.task.output
                task, recipe = running[staged]
                if outcome.status == "done":
                    ledger.publish(staged, task.output, recipe)
                del running[staged]
                messages = [message.replace(str(staged), str(task.output)) for message in outcome.messages]
                settled.append(replace(outcome, task=task, messages=messages))
                while settled:
                    yield settled.popleft()
        finally:
            outcomes.close()
            for staged in filter(os.path.exists, running):
                staged.unlink()
        yield from settled
