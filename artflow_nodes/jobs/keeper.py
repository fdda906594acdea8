"""Which outputs of a folder run need making, and what a new one may replace."""

import filecmp
import json
import os
from dataclasses import asdict
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ..disk import identity, publish, short_name, stamp
from ..errors import ArtFlowError, blaming
from .ledger import Ledger, Origin
from .naming import unique
from .plan import Plan
from .request import Outcome, Request


class Step(Enum):
    """What to do about the file, if any, at an output's path."""

    CREATE = auto()
    REPLACE = auto()
    LEAVE = auto()
    # A damaged ledger has forgotten the file. It is ours if the new result is the same.
    COMPARE = auto()
    # The file is ours, and probably this input's, but a version 1 ledger cannot prove that.
    SET_ASIDE = auto()


class Decision(NamedTuple):
    """`found` is the stamp of the file that the step is about."""

    step: Step
    found: str | None = None


def _stamp_if_any(path: Path) -> str | None:
    return stamp(path) if os.path.exists(path) else None


def _stamp_of(request: Request) -> str:
    stamps = [stamp(file) for file in request.input.files]
    return stamps[0] if len(stamps) == 1 else short_name(" ".join(stamps))


def _place_of(request: Request) -> str:
    return short_name(os.path.realpath(request.input.path))


def _settings_of(request: Request) -> str:
    options = request.options
    for_pictures = [options.max_size, options.compare, options.quality, options.strip, request.restorable]
    used = asdict(options) if request.input.is_clip else for_pictures
    return short_name(json.dumps([request.look.fingerprint, used]))


def _origin_of(request: Request) -> Origin:
    return Origin(_stamp_of(request), _place_of(request), request.input.digest, _settings_of(request))


def _same_input(origin: Origin, request: Request) -> bool:
    """An input stays the same one when it is edited, or when it is moved."""
    if not origin.place:
        return origin.stamp == _stamp_of(request)
    return origin.place == _place_of(request) or origin.digest == request.input.digest


class Keeper:
    """An output is replaced only if it came from the same input, or under `overwrite`. An input never is."""

    def __init__(self, plan: Plan, ledger: Ledger, overwrite: bool) -> None:
        self._ledger, self._overwrite = ledger, overwrite
        self._inputs = {identity(path) for path in plan.files() if os.path.exists(path)}
        self._results: set[object] = set()
        self._follows_version_1 = ledger.has_version_1_rows and any(map(self._has_version_1_result, plan.requests()))

    def _has_version_1_result(self, request: Request) -> bool:
        """One such input shows that the first release styled this folder, even if others have been edited since."""
        if not all(map(os.path.exists, [request.output, *request.input.files])):
            return False
        origin = self._ledger.origin_of(request.output)
        return origin is not None and not origin.place and _same_input(origin, request)

    def decide(self, request: Request) -> Decision:
        """Raises if the request must be refused."""
        output = request.output
        if (found := _stamp_if_any(output)) is None:
            return Decision(Step.CREATE)
        if identity(output) in self._inputs:
            raise ArtFlowError(f"{output}: is an input, which is never overwritten")
        if not output.is_file():
            raise ArtFlowError(f"{output}: exists and is not a file")
        origin = self._ledger.origin_of(output)
        if origin and _same_input(origin, request):
            if (origin.stamp, origin.settings) != (_stamp_of(request), _settings_of(request)):
                return Decision(Step.REPLACE, found)
            if origin.place != _place_of(request):
                self._ledger.record(output, found, _origin_of(request))
            self._results.add(identity(output))
            return Decision(Step.LEAVE, found)
        if self._overwrite:
            return Decision(Step.REPLACE, found)
        if origin and not origin.place and self._follows_version_1:
            return Decision(Step.SET_ASIDE, found)
        if self._ledger.was_damaged:
            return Decision(Step.COMPARE, found)
        whose = "is the result of another input" if origin else "was made or changed by something else"
        raise ArtFlowError(f"{output}: {whose}; pass --overwrite to replace it")

    def publish(self, request: Request, staged: Path, decision: Decision, outcome: Outcome) -> None:
        """Gives the finished file `staged` its name, unless anything that the decision rested on has changed."""
        output, found = request.output, _stamp_if_any(request.output)
        request.input.watch.check()
        origin = _origin_of(request)
        if found and identity(output) in self._results:
            raise ArtFlowError(f"{output}: is, on this disk, the same file as another result of this run")
        if found and decision.found not in (None, found) and not self._overwrite:
            raise ArtFlowError(f"{output}: changed during the run, and is kept; pass --overwrite to replace it")
        if found and decision.step is Step.COMPARE:
            if not filecmp.cmp(staged, output, shallow=False):
                raise ArtFlowError(f"{output}: is not in the ledger, which was damaged; pass --overwrite to replace it")
            self._ledger.record(output, found, origin)
            outcome.status = "unchanged"
        else:
            # Recorded before it gets its name, so that a killed run leaves no output that is not known as ours.
            written = stamp(staged)
            self._ledger.record(output, written, origin)
            with blaming(output, "cannot be written; is it open in another program?", OSError):
                if found and decision.step is Step.SET_ASIDE:
                    outcome.messages.append(f"{output}: the earlier result is kept as {_set_aside(output).name}")
                publish(staged, output, self._overwrite or decision.step is Step.REPLACE)
            if found and found != written:
                self._ledger.forget(output, found)
        self._results.add(identity(output))


def _set_aside(output: Path) -> Path:
    taken = {name.casefold() for name in os.listdir(output.parent)}
    return output.rename(output.with_name(unique(output.stem, taken, f".earlier{output.suffix}")))
