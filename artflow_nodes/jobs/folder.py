"""Running a plan, on this device or on many."""

import os
import sqlite3
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from ..disk import Watch, short_name
from ..errors import blaming
from .keeper import Decision, Keeper, Step
from .ledger import LEDGER_NAME, Ledger
from .perform import PictureJob, perform
from .plan import Plan
from .request import ClipTools, Outcome, Request
from .threads import threaded
from .workers import Workers

_MOST_THREADS = 4
_MOST_OVERLAPPED_PIXELS = 30_000_000
# Tiny pictures go through each stage in groups, or passing them between threads would cost as much as their files do.
_GROUP_PIXELS, _MOST_IN_GROUP = 250_000, 16

_Group = list[tuple[PictureJob, Outcome]]


def run_folder(plan: Plan, workers: Workers, clips: ClipTools, overwrite: bool) -> Generator[Outcome, None, None]:
    """One outcome for each of the plan's files, as it is settled. The caller holds the folder's lock."""
    looks = Watch(plan.look_files())
    with blaming(plan.folder / LEDGER_NAME, "cannot be used", sqlite3.Error, OSError):
        ledger = Ledger(plan.folder)
    with closing(ledger), closing(_Run(plan, Keeper(plan, ledger, overwrite))) as run:
        if workers.several:
            finished = workers.map(partial(perform, clips), run.needed())
        else:
            finished = _on_one_device(clips, run.needed(), workers.devices[0])
        with closing(finished):
            for outcome in finished:
                run.settle(outcome)
                yield from run.settled()
        yield from run.settled()
    yield from plan.passed_over  # Last, so that they are named beside the summary.
    if changed := looks.changed():
        yield Outcome(changed, status="failed", messages=[f"{changed}: changed during the run; run it again"])


class _Run:
    """Results are made in a hidden folder beside their place, and only this process gives them their names."""

    def __init__(self, plan: Plan, keeper: Keeper) -> None:
        self._plan, self._keeper = plan, keeper
        self._stages: dict[Path, Path] = {}
        self._running: dict[Path, tuple[Request, Decision]] = {}
        self._settled: deque[Outcome] = deque()

    def _staged(self, output: Path) -> Path:
        """The same in every run, so that a long clip resumes."""
        parent = output.parent
        if parent not in self._stages:
            stage = parent / f".artflow-new-{short_name(str(parent.relative_to(self._plan.folder)))[:8]}"
            with blaming(output, "cannot be written", OSError):
                stage.mkdir(parents=True, exist_ok=True)
            self._stages[parent] = stage
        return self._stages[parent] / (short_name(output.name) + output.suffix)

    def needed(self) -> Iterator[Request]:
        """The requests that need work, each with a hidden output. The others are settled on the way."""
        for request in self._plan.requests():
            outcome, staged = Outcome.of(request), None
            with outcome.attempting():
                decision = self._keeper.decide(request)
                if decision.step is Step.LEAVE:
                    outcome.status = "unchanged"
                else:
                    staged = self._staged(request.output)
            if staged:
                self._running[staged] = request, decision
                yield replace(request, output=staged)
            else:
                self._settled.append(outcome)

    def settle(self, outcome: Outcome) -> None:
        staged = outcome.output
        assert staged is not None
        request, decision = self._running.pop(staged)
        outcome.output = request.output
        outcome.messages = [message.replace(str(staged), str(request.output)) for message in outcome.messages]
        if outcome.status == "done":
            with outcome.attempting():
                self._keeper.publish(request, staged, decision, outcome)
        if outcome.status == "done" and self._plan.restorable and not request.restorable:
            outcome.messages.append(f"{outcome.source}: has no key, as only still pictures of one page can")
        self._settled.append(outcome)

    def settled(self) -> Iterator[Outcome]:
        while self._settled:
            yield self._settled.popleft()

    def close(self) -> None:
        """Clears unfinished files, a killed run's too. The work folder of a stopped clip stays, for resuming."""
        for stage in self._stages.values():
            with suppress(OSError):
                for path in filter(os.path.isfile, list(stage.iterdir())):
                    path.unlink()
                stage.rmdir()


def _pixels_if_overlapped(request: Request) -> int | None:
    """Clips overlap their own stages, and huge pictures go one at a time to bound memory."""
    header = request.input.header
    if request.input.is_clip or header is None or header.pages > 1:
        return None
    pixels = header.width * header.height
    return pixels if pixels <= _MOST_OVERLAPPED_PIXELS else None


def _advance(stage: Callable[[PictureJob], None], group: _Group) -> _Group:
    for job, outcome in group:
        if outcome.status != "failed":
            with outcome.attempting():
                stage(job)
    return group


def _on_one_device(clips: ClipTools, requests: Iterable[Request], device: str) -> Generator[Outcome, None, None]:
    """While one group of pictures is painted, threads read the next and write the last."""
    later: list[Request] = []

    def groups() -> Iterator[_Group]:
        group, total = _Group(), 0
        for request in requests:
            if (pixels := _pixels_if_overlapped(request)) is None:
                later.append(request)
                continue
            group.append((PictureJob(request, device), Outcome.of(request)))
            total += pixels
            if total >= _GROUP_PIXELS or len(group) == _MOST_IN_GROUP:
                yield group
                group, total = _Group(), 0
        yield group

    threads = min(_MOST_THREADS, torch.get_num_threads())
    with closing(threaded(partial(_advance, PictureJob.read), groups(), threads, threads)) as read:
        painted = (_advance(PictureJob.paint, group) for group in read)
        with closing(threaded(partial(_advance, PictureJob.write), painted, threads, threads)) as written:
            yield from (outcome for group in written for _, outcome in group)
    yield from (perform(clips, request, device) for request in later)
