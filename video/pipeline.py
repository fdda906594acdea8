"""From a source's frames to finished segments, in three stages that overlap:

decode and find cuts (a thread)  ->  style (the caller's thread)  ->  encode (a thread)
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import torch
from torch import Tensor

from .bridge import (
    ArtFlowError,
    Controls,
    Stylizer,
    ahead,
    as_mask,
    need_network,
    on_half_the_cores,
    take,
    threaded,
    to_bytes,
)
from .frames import Frame, Frames
from .lead_ins import LeadIn
from .parking import with_cuts_parked
from .reading import Source, Trim
from .reading.decoding import is_large
from .steadying.shots import REACH, with_cuts
from .stream import Memory, Stream
from .stretches import Place, Start, Stretch, between, starts_for
from .writing import Encoding, Ending, SegmentWriter, WorkFolder, closes

# Called with the number of frames done, the number expected, and the latest one.
Progress = Callable[[int, int, Tensor | None], None]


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

    def planned(self) -> list[Stretch]:
        """Those of an earlier run that was spread, as its segments meet only at its own joins."""
        return between([Start.restored(each) for each in self.work.plan()])

    def whole(self) -> Stretch:
        return Stretch(Start(Place(0, self.trim.start)))

    def plan(self, workers: int) -> list[Stretch]:
        """Divides what is left to do. It decodes the whole clip, to find the cuts."""
        times, cuts, breaks = [self.trim.start], [], []
        for number, (_, following, ends_segment) in enumerate(in_segments(self._frames(self.trim.start)), 1):
            if following:
                times.append(following.time)
                cuts += [number] if following.cut else []
                breaks += [number] if following.cut and ends_segment else []
        done = max((segment.stop for segment in self.work.finished()), default=0)
        starts = starts_for(workers, times, cuts, breaks, self.source.rate, done)
        self.work.save_plan([start.saved() for start in starts], done)
        return between(starts)

    def render(
        self,
        stylizer: Stylizer,
        stretch: Stretch,
        progress: Progress | None = None,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        """Goes on from the stretch's last good segment, if a stopped job left any."""
        place = stretch.start.place
        last, memory = self.work.resume(place.number, stretch.stop)
        if last:
            if notify:
                notify(f"resuming from frame {last.stop}")
            if last.is_last or last.stop == stretch.stop:
                return
            place = Place(last.stop, last.times[-1])
        elif stretch.start.lead_in:
            memory = self._lead_in(stylizer, stretch.start).memory()
        done, stream = place.number, Stream(stylizer, memory=Memory(**memory))
        del memory  # Or its frames would stay for the whole stretch.
        waiting = 1 if is_large(self.source.size) else 2
        with (
            nullcontext() if need_network(stylizer.steps(stylizer.controls)) else on_half_the_cores(),
            closing(ahead(self._frames(place.time, str(stylizer.pfn.pixel_device)), waiting)) as frames,
            SegmentWriter(self.work, place.number, self.encoding, self.source) as writer,
        ):
            styled = self._styled(frames, stream, place.number, stretch.following)
            with closing(threaded(writer.put, styled, 1, waiting)) as written:
                for done, pixels in enumerate(written, place.number + 1):
                    if progress:
                        progress(done, max(done, self.trim.count), pixels)
        if done == place.number:
            raise ArtFlowError(f"{self.source.name}: has no frames from {float(place.time):g} s on")

    def _frames(self, start: Fraction, device: str = "cpu") -> Frames:
        """Within the trim. Decoding starts a little early, since a cut is judged by the frames on both sides."""
        with closing(self.source.frames(start - REACH, device)) as decoded:
            parks = device == "cpu" and is_large(self.source.size)
            for frame in with_cuts_parked(decoded, self.work.path) if parks else with_cuts(decoded):
                if self.trim.is_over_at(frame.time):
                    return
                if frame.end > start:
                    yield replace(frame, time=self.trim.clamped(frame.time), end=self.trim.clamped(frame.end))

    def _frames_at(self, places: Sequence[Place], device: str) -> Frames:
        """In one pass, so they should be near each other."""
        numbers = {place.number for place in places}
        with closing(self._frames(places[0].time, device)) as frames:
            yield from itertools.compress(frames, (each in numbers for each in range(min(numbers), max(numbers) + 1)))

    def _styled(
        self, frames: Frames, stream: Stream, first: int, join: Start | None
    ) -> Iterator[tuple[Frame, Ending | None]]:
        """`join` is where the next stretch starts."""
        masks, lead_in = [self._mask_frames(mask, itertools.count(first)) for mask in self.masks], None
        for number, (frame, following, ends_segment) in enumerate(in_segments(frames), first):
            pixels = self._painted(frame, stream, masks)
            if join and (share := join.share_at(number)):
                lead_in = lead_in or self._lead_in(stream.stylizer, join)
                pixels = lead_in.mixed_into(pixels, number, share)
            if self.compare:
                pixels = torch.cat([frame.pixels, pixels], 3)
            if join and number + 1 == join.place.number:
                yield replace(frame, pixels=pixels), Ending({}, is_last=False)
                return
            yield replace(frame, pixels=pixels), _ending(following, stream) if ends_segment else None

    def _painted(self, frame: Frame, stream: Stream, masks: Sequence[Iterator[Tensor]]) -> Tensor:
        return stream.push(frame, self._controls_at(frame.time, stream.stylizer), [next(each) for each in masks])

    def _lead_in(self, stylizer: Stylizer, start: Start) -> LeadIn:
        stream, lead_in = Stream(stylizer), LeadIn(self.work.lead_in(start.place.number))
        lead_in.ensure(self._overlap(stream, start), lambda: stream.memory.saved())
        return lead_in

    def _overlap(self, stream: Stream, start: Start) -> Iterator[tuple[int, Tensor]]:
        """Paints a lead-in. Each of its frames lasts until the next, so the stream ages as it would have."""
        places, device = start.lead_in, str(stream.stylizer.pfn.pixel_device)
        frames = itertools.chain(self._frames_at(places[:1], device), self._frames_at(places[1:], device))
        masks = [self._mask_frames(mask, (place.number for place in places)) for mask in self.masks]
        for frame, (place, following) in zip(frames, itertools.pairwise([*places, start.place]), strict=True):
            pixels = self._painted(replace(frame, end=following.time), stream, masks)
            if start.share_at(place.number):
                yield place.number, pixels

    def _controls_at(self, time: Fraction, stylizer: Stylizer) -> Controls:
        """Progress runs from 0 at the first frame to 1 at the last."""
        last_frame_time = self.trim.end - 1 / self.source.rate
        length = max(last_frame_time - self.trim.start, self.source.tick)
        return stylizer.controls.at(float((time - self.trim.start) / length), len(stylizer.styles), float(length))

    def _mask_frames(self, mask: Source | Tensor, numbers: Iterable[int]) -> Iterator[Tensor]:
        """A clip's frames pair with the input's, and a batch's with the output's. The last serves for ever."""
        if isinstance(mask, Tensor):
            yield from (take(mask, range(number, number + 1)) for number in numbers)
            return
        frames, read = mask.frames(), -self.trim.skipped
        for number in numbers:
            if latest := deque(itertools.islice(frames, number + 1 - read), maxlen=1):
                current = as_mask(to_bytes(latest[0].pixels))
            read = number + 1
            yield current
