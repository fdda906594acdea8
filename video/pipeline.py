"""One stretch of a clip, from its source to finished segments. Decoding, styling and encoding overlap."""

import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, islice, pairwise, repeat

import torch
from torch import Tensor

from .bridge import ArtFlowError, ClipOptions, Stylizer, ahead, as_mask, take, threaded
from .frames import Frame, Frames, Source, Survey, Window
from .steadying.shots import REACH, with_cuts
from .stream import Memory, Stream
from .writing.encoding import Encoding
from .writing.segments import Ending, Segment, SegmentSink, WorkFolder, closes

# Called with the number of frames done, the number expected, and the latest one.
Progress = Callable[[int, int, Tensor | None], None]


@dataclass(frozen=True)
class Stretch:
    """Output frames from number `first`, which shows at `time`, up to number `stop` or the end."""

    first: int
    time: Fraction
    stop: int | None = None


def _mask_frames(mask: Source | Tensor, before: int, first: int) -> Iterator[Tensor]:
    """A clip's frames pair with the input's, and a batch's with the output's. The last serves for ever."""
    if isinstance(mask, Tensor):
        yield from (take(mask, range(number, number + 1)) for number in itertools.count(first))
        return
    for number, frame in enumerate(mask.frames()):
        if number >= before + first:
            yield as_mask(frame.pixels)
    yield from repeat(as_mask(frame.pixels))


@dataclass(frozen=True)
class Job:
    source: Source
    options: ClipOptions
    window: Window
    survey: Survey
    masks: Sequence[Source | Tensor]
    encoding: Encoding
    work: WorkFolder

    def frames(self, start: Fraction, device: str = "cpu") -> Frames:
        """With their cuts, clipped to the window."""
        with closing(self.source.frames(start - REACH, device)) as decoded:
            for frame in with_cuts(decoded):
                if self.window.ended_by(frame.time):
                    return
                if frame.end > start:
                    end = frame.end if self.window.end is None else min(frame.end, self.window.end)
                    yield replace(frame, time=max(frame.time, self.window.start), end=end)

    def stretches(self) -> list[Stretch]:
        """The parts that need nothing from each other, with the same segments as one run through would make."""
        starts, count = [Stretch(0, self.window.start)], 0
        for number, frame in enumerate(self.frames(self.window.start)):
            if closes(count, frame):
                count = 0
                starts += [Stretch(number, frame.time)] * frame.cut
            count += 1
        return [*(replace(this, stop=following.first) for this, following in pairwise(starts)), starts[-1]]

    def _styled(self, stylizer: Stylizer, stretch: Stretch) -> Generator[tuple[Frame, Ending | None], None, None]:
        """Each frame, with its segment and the memory to save if it is the segment's last."""
        stream = Stream(stylizer, Memory(**self.work.memory(stretch.first)))
        masks = [_mask_frames(mask, self.survey.before, stretch.first) for mask in self.masks]
        span = max(self.survey.end - 1 / self.source.rate - self.window.start, self.source.tick)
        with closing(ahead(self.frames(stretch.time, str(stylizer.pfn.pixel_device)))) as frames:
            pairs = islice(
                pairwise(chain(frames, [None])), None if stretch.stop is None else stretch.stop - stretch.first
            )
            count = 0
            for number, (frame, following) in enumerate(pairs, stretch.first):
                assert frame is not None
                controls = stylizer.controls.at(float((frame.time - self.window.start) / span), len(stylizer.styles))
                pixels = stream.push(frame, controls, list(map(next, masks)))
                pixels = torch.cat([frame.pixels, pixels], 3) if self.options.compare else pixels
                if not count:
                    opened = frame.time
                count, ending = count + 1, None
                if closes(count, following):
                    segment = Segment(number + 1 - count, count, opened, frame.end, following is None)
                    count, ending = 0, (segment, stream.memory.saved() if following and not following.cut else {})
                yield replace(frame, pixels=pixels), ending

    def render(self, stylizer: Stylizer, stretch: Stretch, progress: Progress | None = None) -> None:
        """Skips the segments that are already there."""
        for segment in self.work.finished(stretch.first):
            stretch = replace(stretch, first=segment.first + segment.count, time=segment.end)
            if segment.is_last or stretch.first == stretch.stop:
                return
        done = stretch.first
        with (
            SegmentSink(self.work, stretch.first, self.encoding, self.source) as sink,
            closing(self._styled(stylizer, stretch)) as styled,
            closing(threaded(sink.put, styled, 1, 2)) as written,
        ):
            for done, pixels in enumerate(written, stretch.first + 1):
                if progress:
                    progress(done, max(done, self.survey.count), pixels)
        if done == stretch.first:
            raise ArtFlowError(f"{self.source.name}: has no frames from {float(stretch.time):g} s on")
