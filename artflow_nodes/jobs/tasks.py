"""One file and one look to one output."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..controls import ClipOptions
from ..disk import CLIP_SUFFIXES, WRITABLE_CLIPS
from ..errors import ArtFlowError, describe
from ..pictures import is_animated, picture_format, read_picture, write_picture
from ..styling import make_key, require_png
from .look import Look

# The video package's `stylize_file`, which this package must not import.
StylizeClip = Callable[..., None]


@dataclass(frozen=True)
class Task:
    source: Path
    output: Path
    look: Look
    clip: ClipOptions
    restorable: bool = False

    @property
    def is_clip(self) -> bool:
        """An animation stays one if its output can hold it."""
        if self.source.suffix.lower() in CLIP_SUFFIXES:
            return True
        return self.output.suffix.lower() in WRITABLE_CLIPS and is_animated(self.source)


@dataclass
class Outcome:
    """`status` is "done", "unchanged" or "failed"."""

    task: Task
    status: str = "done"
    seconds: float = 0.0
    messages: list[str] = field(default_factory=list)

    def attempt(self, stage: Callable[[], None]) -> None:
        """Whatever is wrong with one file, the others must go on."""
        started = time.monotonic()
        try:
            if self.status != "failed":
                stage()
        except Exception as error:
            self.status = "failed"
            self.messages.append(
                str(error) if isinstance(error, ArtFlowError) else f"{self.task.source}: {describe(error)}"
            )
        self.seconds += time.monotonic() - started


class PictureJob:
    """Three stages, which a folder run gives to different threads."""

    def __init__(self, task: Task, device: str) -> None:
        self.task, self.device, self.outcome = task, device, Outcome(task)
        self.key: bytes | None = None

    def read(self) -> None:
        (require_png if self.task.restorable else picture_format)(self.task.output)
        if is_animated(self.task.source):
            self.outcome.messages.append(
                f"{self.task.source}: only the first frame is styled; a .gif output keeps the animation"
            )
        self.pixels = read_picture(self.task.source)

    def paint(self) -> None:
        stylizer, original = self.task.look.stylizer(self.device), self.pixels
        self.pixels = stylizer(original, self.task.look.still_masks())
        if self.task.restorable:
            controls = stylizer.controls
            self.key = make_key(stylizer.pfn, original, self.pixels, controls.method, controls.stroke)

    def write(self) -> None:
        write_picture(self.task.output, self.pixels, self.key)

    def run(self) -> None:
        self.read()
        self.paint()
        self.write()


def perform(stylize_clip: StylizeClip, task: Task, device: str) -> Outcome:
    job = PictureJob(task, device)

    def whole() -> None:
        if not task.is_clip:
            return job.run()
        if task.restorable:
            job.outcome.messages.append(f"{task.source}: a clip cannot be restorable, so this one has no key")
        stylize_clip(task.source, task.output, task.look, task.clip, device, job.outcome.messages.append)

    job.outcome.attempt(whole)
    return job.outcome
