"""A request is one input, one look and one output. Its outcome is what became of it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from torch import Tensor

from ..controls import ClipOptions
from ..disk import CLIP_SUFFIXES, Watch, digest, is_picture, require_file
from ..errors import ArtFlowError, describe
from ..pictures import Header, Unsupported, read_header
from .look import Look

Status = Literal["done", "unchanged", "failed", "skipped"]


@dataclass(frozen=True)
class ClipTools:
    """What jobs need of the video package. That lies above this one, so the commands hand these down."""

    stylize: Callable[..., None]
    suffix_for: Callable[[Path, str | None], str]
    is_sequence: Callable[[Path], bool]
    files_of: Callable[[Path], list[Path]]
    first_frame: Callable[[Path, ClipOptions], Tensor]
    sampled_frames: Callable[[Path, ClipOptions], Iterator[Tensor]]


@dataclass(frozen=True)
class Input:
    """A picture or a clip, as it was when the run began. Only a sequence of frames has `files` other than `path`."""

    path: Path
    files: list[Path]
    watch: Watch
    is_clip: bool
    header: Header | None = None

    @classmethod
    def at(cls, path: Path, clips: ClipTools, as_clip: bool = False) -> Input:
        """A file that cannot be read is no error yet: it fails with its cause when its turn comes."""
        is_sequence = clips.is_sequence(path)
        files = clips.files_of(path) if is_sequence else [path]
        watch = Watch(files)
        if as_clip or is_sequence or path.suffix.lower() in CLIP_SUFFIXES:
            return cls(path, files, watch, is_clip=True)
        try:
            header = read_header(path)
        except ArtFlowError as error:
            # Videos go by more suffixes than any list holds.
            return cls(path, files, watch, is_clip=not is_picture(path) and not isinstance(error, Unsupported))
        return cls(path, files, watch, header.animated, header)

    @classmethod
    def named(cls, path: Path, clips: ClipTools, as_clip: bool = False) -> Input:
        """One that the user named, and so must be there."""
        input = cls.at(path, clips, as_clip)
        if not input.is_sequence:
            require_file(path)
        return input

    @property
    def is_sequence(self) -> bool:
        return self.files != [self.path]

    @property
    def can_be_restorable(self) -> bool:
        """A restore key rides in a PNG of one picture."""
        return not self.is_clip and (self.header is None or self.header.pages == 1)

    @cached_property
    def digest(self) -> str:
        return digest(self.files)


@dataclass(frozen=True)
class Request:
    """Plain values, which can be sent to a worker. Pictures use only `max_size`, `compare`, `quality` and `strip`."""

    input: Input
    output: Path
    look: Look
    options: ClipOptions
    restorable: bool = False

    def __post_init__(self) -> None:
        if self.restorable and self.options.compare:
            raise ArtFlowError("--restorable and --compare do not go together, as a key restores only the result")


@dataclass
class Outcome:
    """A file that was passed over has no output and no styles."""

    source: Path
    output: Path | None = None
    styles: tuple[Path, ...] = ()
    status: Status = "done"
    seconds: float = 0.0
    messages: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, request: Request) -> Outcome:
        return cls(request.input.path, request.output, request.look.styles)

    @contextmanager
    def attempting(self) -> Iterator[None]:
        """Times a step, and keeps its error: whatever is wrong with one file, the others must go on."""
        started = time.monotonic()
        try:
            yield
        except Exception as error:
            self.status = "failed"
            self.messages.append(str(error) if isinstance(error, ArtFlowError) else f"{self.source}: {describe(error)}")
        self.seconds += time.monotonic() - started
