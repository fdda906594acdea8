"""Encoding styled frames into the segments of a work folder, and reading their packets back."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import av
from torch import Tensor

from ..bridge import replacing
from ..frames import Frame
from ..reading import Source
from .encoding import Encoding
from .pixels import PixelWriter
from .work import Segment, WorkFolder

LONGEST = 300
_SHORTEST = 24


def closes(count: int, following: Frame | None) -> bool:
    """Whether a segment of `count` frames ends before this frame. Breaks at cuts let shots go to other workers."""
    return following is None or count >= LONGEST or (following.cut and count >= _SHORTEST)


@dataclass(frozen=True)
class Ending:
    """Comes with a segment's last frame. `memory` is what the stream needs to go on from there."""

    memory: dict[str, Any]
    is_last: bool


class SegmentWriter(ExitStack):
    """Takes frames in order, in a thread of its own, and records each segment once it is whole."""

    def __init__(self, work: WorkFolder, first: int, encoding: Encoding, source: Source) -> None:
        super().__init__()
        self.work, self.first, self.encoding, self.source = work, first, encoding, source
        self.pixel_writer = PixelWriter(encoding)
        self.times: list[Fraction] = []
        self.damage: list[Fraction] = []
        self.has_failed = False

    def put(self, item: tuple[Frame, Ending | None]) -> Tensor:
        """Gives the frame's pixels back, for a preview."""
        frame, ending = item
        # After an error, frames that were already queued must not close a segment with a gap in it.
        if not self.has_failed:
            self.has_failed = True
            self.write(frame)
            if ending:
                self._finish(frame.end, ending)
            self.has_failed = False
        return frame.pixels

    def write(self, frame: Frame) -> None:
        if not self.times:
            partial = self.enter_context(replacing(self.work.video(self.first)))
            self.container = self.enter_context(av.open(str(partial), "w", self.encoding.segment_format))
            self.stream = self.encoding.add_stream(self.container, self.source)
        self.times.append(frame.time)
        if frame.damaged:
            self.damage.append(frame.time)
        picture = self.pixel_writer.frame(frame.pixels)
        picture.pts, picture.time_base = round((frame.time - self.times[0]) / self.source.tick), self.source.tick
        self.container.mux(self.stream.encode(picture))

    def _finish(self, end: Fraction, ending: Ending) -> None:
        self.container.mux(self.stream.encode(None))
        self.close()
        segment = Segment(self.first, [*self.times, end], self.damage, ending.is_last)
        self.work.record(segment, ending.memory)
        self.first, self.times, self.damage = segment.stop, [], []


@dataclass(frozen=True)
class Encoded:
    """A whole job's frames, as they wait in its work folder. `start` is the source's time for the output's 0."""

    work: WorkFolder
    segments: list[Segment]
    encoding: Encoding
    start: Fraction

    def spans(self) -> list[tuple[Fraction, Fraction]]:
        """When each frame starts and ends in the output."""
        pairs = (pair for segment in self.segments for pair in pairwise(segment.times))
        return [(time - self.start, end - self.start) for time, end in pairs]

    def packets(self) -> Iterator[Any]:
        """One for each frame."""
        for segment in self.segments:
            with av.open(str(self.work.video(segment.first))) as container:
                yield from (packet for packet in container.demux(video=0) if packet.size)

    def pictures(self) -> Iterator[av.VideoFrame]:
        """For frames that were encoded as PNG."""
        decoder: Any = av.CodecContext.create("png", "r")
        decoder.thread_count = 1
        return (decoder.decode(packet)[0] for packet in self.packets())
