"""Doing the tasks of a folder, on this device or on many."""

import hashlib
import json
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

import torch

from ..disk import WRITABLE_CLIPS, identity, stamp
from ..errors import ArtFlowError, blaming
from ..pictures import read_header
from .ledger import LEDGER_NAME, Ledger
from .look import Look
from .tasks import Outcome, PictureJob, StylizeClip, Task, perform
from .workers import Workers, threaded

_MOST_THREADS = 4
_MOST_OVERLAPPED_PIXELS = 30_000_000


def _overlaps(task: Task) -> bool:
    """Clips overlap their own stages, and huge pictures go one at a time to bound memory."""
    try:
        header = read_header(task.source)
        return header.width * header.height <= _MOST_OVERLAPPED_PIXELS and not task.is_clip
    except ArtFlowError:
        return False


def _stage(method: Callable[[PictureJob], None], job: PictureJob) -> PictureJob:
    job.outcome.attempt(partial(method, job))
    return job


def _on_one_device(stylize_clip: StylizeClip, tasks: Iterable[Task], device: str) -> Generator[Outcome, None, None]:
    later: list[Task] = []

    def jobs() -> Iterator[PictureJob]:
        for task in tasks:
            if _overlaps(task):
                yield PictureJob(task, device)
            else:
                later.append(task)

    threads = min(_MOST_THREADS, torch.get_num_threads())
    with closing(threaded(partial(_stage, PictureJob.read), jobs(), threads, threads)) as read:
        painted = (_stage(PictureJob.paint, job) for job in read)
        with closing(threaded(partial(_stage, PictureJob.write), painted, threads, threads)) as written:
            yield from (job.outcome for job in written)
    yield from (perform(stylize_clip, task, device) for task in later)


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
