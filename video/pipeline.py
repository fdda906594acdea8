"""From a source's frames to finished segments, in three stages that overlap:

decode and find cuts (a thread)  ->  style (the caller's thread)  ->  encode (a thread)
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .bridge import ArtFlowError, Controls, Stylizer, ahead, as_mask, take, threaded, to_bytes
from .frames import Frame, Frames
from .reading import Source, Trim
from .steadying.shots import REACH, with_cuts
from .stream import Memory, Stream
from .writing import Encoding, Ending, SegmentWriter, WorkFolder, closes

# Called with the number of frames done, the number expected, and the latest one.
Progress = Callable[[int, int, Tensor | None], None]
_FRAMES_WAITING_TO_ENCODE = 2


@dataclass(frozen=True)
class Stretch:
    """Output frames from number `first`, which shows at `time`, up to number `stop` or the end."""

    first: int
    time: Fraction
    stop: int | None = None


class Placed(NamedTuple):
    """A frame, with the one after it and whether a segment ends between them."""

    frame: Frame
    following: Frame | None
    ends_segment: bool


def in_segments(frames: Iterable[Frame]) -> Iterator[Placed]:
    count = 0
    for frame, following in itertools.pairwise(itertools.chain(frames, [None])):
        assert frame is not None
        ends_segment = closes(count + 1, following)
        count = 0 if ends_segment else count + 1
        yield Placed(frame, following, ends_segment)


def _ending(following: Frame | None, stream: Stream) -> Ending:
    """A new shot starts afresh, so only a segment that ends within a shot hands on the stream's memory."""
    memory = stream.memory.saved() if following and not following.cut else {}
    return Ending(memory, is_last=following is None)


@dataclass(frozen=True)
class Job:
    """All that a worker needs to render any stretch of one clip."""

    source: Source
    trim: Trim
    masks: Sequence[Source | Tensor]
    compare: bool
    encoding: Encoding
    work: WorkFolder

    def whole(self) -> Stretch:
        return Stretch(0, self.trim.start)

    def stretches(self) -> list[Stretch]:
        """The parts that need nothing from each other, with the same segments as one run through would make."""
        stretches = [self.whole()]
        for number, (_, following, ends_segment) in enumerate(in_segments(self._frames(self.trim.start)), 1):
            if ends_segment and following and following.cut:
                stretches[-1:] = [replace(stretches[-1], stop=number), Stretch(number, following.time)]
        return stretches

    def render(
        self,
        stylizer: Stylizer,
        stretch: Stretch,
        progress: Progress | None = None,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        """Goes on from the stretch's last good segment, if a stopped job left any."""
        last, memory = self.work.resume(stretch.first, stretch.stop)
        if last:
            if notify:
                notify(f"resuming from frame {last.stop}")
            if last.is_last or last.stop == stretch.stop:
                return
            stretch = replace(stretch, first=last.stop, time=last.times[-1])
        done = stretch.first
        with (
            closing(ahead(self._frames(stretch.time, str(stylizer.pfn.pixel_device)))) as frames,
            SegmentWriter(self.work, stretch.first, self.encoding, self.source) as writer,
        ):
            styled = self._styled(frames, stretch, stylizer, memory)
            with closing(threaded(writer.put, styled, 1, _FRAMES_WAITING_TO_ENCODE)) as written:
                for done, pixels in enumerate(written, stretch.first + 1):
                    if progress:
                        progress(done, max(done, self.trim.count), pixels)
        if done == stretch.first:
            raise ArtFlowError(f"{self.source.name}: has no frames from {float(stretch.time):g} s on")

    def _frames(self, start: Fraction, device: str = "cpu") -> Frames:
        """Within the trim. Decoding starts a little early, since a cut is judged by the frames on both sides."""
        with closing(self.source.frames(start - REACH, device)) as decoded:
            for frame in with_cuts(decoded):
                if self.trim.is_over_at(frame.time):
                    return
                if frame.end > start:
                    yield replace(frame, time=self.trim.clamped(frame.time), end=self.trim.clamped(frame.end))

    def _styled(
        self, frames: Frames, stretch: Stretch, stylizer: Stylizer, memory: dict[str, Any]
    ) -> Iterator[tuple[Frame, Ending | None]]:
        stream = Stream(stylizer, memory=Memory(**memory))
        masks = [self._mask_frames(mask, stretch.first) for mask in self.masks]
        count = None if stretch.stop is None else stretch.stop - stretch.first
        for frame, following, ends_segment in itertools.islice(in_segments(frames), count):
            controls = self._controls_at(frame.time, stylizer)
            pixels = stream.push(frame, controls, [next(each) for each in masks])
            if self.compare:
                pixels = torch.cat([frame.pixels, pixels], 3)
            yield replace(frame, pixels=pixels), _ending(following, stream) if ends_segment else None

    def _controls_at(self, time: Fraction, stylizer: Stylizer) -> Controls:
        """Progress runs from 0 at the first frame to 1 at the last."""
        last_frame_time = self.trim.end - 1 / self.source.rate
        length = max(last_frame_time - self.trim.start, self.source.tick)
        return stylizer.controls.at(float((time - self.trim.start) / length), len(stylizer.styles), float(length))

    def _mask_frames(self, mask: Source | Tensor, first: int) -> Iterator[Tensor]:
        """A clip's frames pair with the input's, and a batch's with the output's. The last serves for ever."""
        if isinstance(mask, Tensor):
            yield from (take(mask, range(number, number + 1)) for number in itertools.count(first))
            return
        for number, frame in enumerate(mask.frames()):
            if number >= self.trim.skipped + first:
                yield as_mask(to_bytes(frame.pixels))
        yield from itertools.repeat(as_mask(to_bytes(frame.pixels)))
