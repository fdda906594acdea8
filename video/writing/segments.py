"""A job's work folder: finished stretches of encoded frames, from which it resumes and is assembled."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import torch
import torch.nn.functional as F

from ..bridge import blaming, replacing, save_state
from ..colour import Converter
from ..frames import Frame, Source
from .encoding import Encoding, tag_bt709

LONGEST = 300
_SHORTEST = 24


def closes(count: int, following: Frame | None) -> bool:
    """Whether a segment of `count` frames ends before this frame. Breaks at cuts let shots go to other workers."""
    return following is None or count >= LONGEST or (following.cut and count >= _SHORTEST)


@dataclass(frozen=True)
class Segment:
    """`first` is the number of its first frame in the output, and the times are the source's."""

    first: int
    count: int
    time: Fraction
    end: Fraction
    is_last: bool


# What comes with a segment's last frame: the segment, and the steadier's memory.
Ending = tuple[Segment, dict[str, Any]]


class WorkFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def claim(self, key: str) -> None:
        """Keeps what is there only if the same job left it."""
        marker = self.path / "job.json"
        with blaming(self.path.parent, "cannot be written", OSError):
            if not marker.is_file() or marker.read_text("utf-8") != key:
                self.remove()
                self.path.mkdir(parents=True, exist_ok=True)
                marker.write_text(key, "utf-8")

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def video(self, first: int) -> Path:
        return self.path / f"{first}.video"

    def finished(self, first: int = 0) -> Iterator[Segment]:
        """The unbroken run of segments from this frame."""
        while (record := self.path / f"{first}.json").is_file():
            count, time, end, is_last = json.loads(record.read_text())
            yield Segment(first, count, Fraction(time), Fraction(end), is_last)
            first += count

    def record(self, segment: Segment, memory: dict[str, Any]) -> None:
        """`memory` is the steadier's, after the segment's last frame."""
        save_state(self.path / f"{segment.first + segment.count}.memory", memory)
        fields = [segment.count, str(segment.time), str(segment.end), segment.is_last]
        with replacing(self.path / f"{segment.first}.json") as partial:
            partial.write_text(json.dumps(fields))
        (self.path / f"{segment.first}.memory").unlink(missing_ok=True)

    def memory(self, first: int) -> dict[str, Any]:
        path = self.path / f"{first}.memory"
        return torch.load(path, "cpu", weights_only=True) if path.is_file() else {}


class SegmentWriter:
    def __init__(
        self, container: av.container.OutputContainer, encoding: Encoding, rate: Fraction, tick: Fraction
    ) -> None:
        self.container, self.encoding, self.tick, self.converter = container, encoding, tick, Converter()
        stream: Any = container.add_stream(
            encoding.encoder, min(rate, Fraction(240)), dict(encoding.options), time_base=tick
        )
        self.stream, self.context = stream, stream.codec_context
        self.context.pix_fmt, self.context.thread_type = encoding.pixel_format, "AUTO"
        if encoding.encoder != "png":
            tag_bt709(self.context)
        self.start: Fraction | None = None

    def _fitted(self, pixels: torch.Tensor) -> torch.Tensor:
        if pixels.shape[1] == 4 and not self.encoding.keeps_alpha:
            pixels = (pixels[:, :3] * (pixels[:, 3:] / 255)).round_().byte()
        padding = (0, pixels.shape[3] % 2, 0, pixels.shape[2] % 2)
        if self.encoding.needs_even_sides and any(padding):
            return F.pad(pixels.float(), padding, "replicate").byte()
        return pixels

    def write(self, frame: Frame) -> None:
        picture = self.converter.to_frame(self._fitted(frame.pixels), self.encoding.pixel_format)
        if self.start is None:
            self.start, self.context.width, self.context.height = frame.time, picture.width, picture.height
        picture.pts, picture.time_base = round((frame.time - self.start) / self.tick), self.tick
        self.mux(picture)

    def mux(self, picture: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(picture):
            packet.duration = 1  # Without one, the last frame falls outside the file's edit list.
            self.container.mux(packet)


@contextmanager
def _writing(path: Path, encoding: Encoding, rate: Fraction, tick: Fraction) -> Iterator[SegmentWriter]:
    with replacing(path) as partial, av.open(str(partial), "w", encoding.segment_format) as container:
        writer = SegmentWriter(container, encoding, rate, tick)
        yield writer
        writer.mux(None)


class SegmentSink(ExitStack):
    """Takes frames in order, in another thread, and records each segment once it is whole."""

    def __init__(self, work: WorkFolder, first: int, encoding: Encoding, source: Source) -> None:
        super().__init__()
        self.work, self.first, self.encoding, self.source = work, first, encoding, source
        self.writer: SegmentWriter | None = None
        self.failed = False

    def put(self, item: tuple[Frame, Ending | None]) -> torch.Tensor:
        frame, ending = item
        if self.failed:  # Frames that were already queued must not close a segment with a gap in it.
            return frame.pixels
        self.failed = True
        if not self.writer:
            self.writer = self.enter_context(
                _writing(self.work.video(self.first), self.encoding, self.source.rate, self.source.tick)
            )
        self.writer.write(frame)
        if ending:
            self.close()
            self.work.record(*ending)
            self.writer, self.first = None, self.first + ending[0].count
        self.failed = False
        return frame.pixels
