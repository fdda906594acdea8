"""One file and one look to one output."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import ArtFlowError, describe
from ..formats import CLIP_SUFFIXES, WRITABLE_CLIPS
from ..images import decode_picture, is_animated, is_animation, open_picture, picture_format, write_picture
from ..look import Look
from ..options import ClipOptions
from ..undo import require_png, save_restorable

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


@dataclass(frozen=True)
class Outcome:
    """`status` is "done", "unchanged" or "failed"."""

    task: Task
    status: str
    seconds: float = 0.0
    messages: list[str] = field(default_factory=list)


def stylize_picture(
    task: Task, device: str, notify: Callable[[str], None], turn: AbstractContextManager[object] = nullcontext()
) -> None:
    """`turn` is held while the model is in use, so that other threads can read and write meanwhile."""
    (require_png if task.restorable else picture_format)(task.output)
    with open_picture(task.source) as image:
        if is_animation(image):
            notify(f"{task.source}: only the first frame is styled; a .gif output keeps the animation")
        pixels = decode_picture(image)
    del image
    with turn:
        stylizer = task.look.stylizer(device)
        result = stylizer(pixels, task.look.still_masks())
        if task.restorable:
            return save_restorable(task.output, stylizer.pfn, pixels, result, stylizer.transfer.method, stylizer.stroke)
    del pixels
    write_picture(task.output, result)


def perform(
    stylize_clip: StylizeClip, task: Task, device: str, turn: AbstractContextManager[object] = nullcontext()
) -> Outcome:
    """Whatever is wrong with one file, the others must go on."""
    started, status = time.monotonic(), "done"
    messages: list[str] = []
    try:
        if task.is_clip:
            if task.restorable:
                messages.append(f"{task.source}: a clip cannot be restorable, so this one has no key")
            with turn:
                stylize_clip(task.source, task.output, task.look, task.clip, device, messages.append)
        else:
            stylize_picture(task, device, messages.append, turn)
    except Exception as error:
        status = "failed"
        messages.append(str(error) if isinstance(error, ArtFlowError) else f"{task.source}: {describe(error)}")
    return Outcome(task, status, time.monotonic() - started, messages)
