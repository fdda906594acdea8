"""From packets to progressive frames, through the glitches that a player would hide."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from typing import Any

import av
import av.filter

from ..bridge import MAX_FRAME_PIXELS, ArtFlowError, Size
from .container import exact, tag

# Seconds. More picture than this that cannot be decoded at all is a broken file, not a glitch.
_LONGEST_GLITCH = 1
_DECODERS_WITH_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# Above 5K, a frame takes so much memory that each stage holds as few as it can.
_LARGE_FRAME_PIXELS = 16_000_000


def is_large(size: Size) -> bool:
    return size[0] * size[1] > _LARGE_FRAME_PIXELS


class Decoder:
    """`is_damaged` turns true when a frame is patched up or lost, and stays so until the caller resets it.

    `in_slots` is for a file that stores only when each packet is decoded. Its frames take those times in turn.
    """

    def __init__(
        self, stream: Any, name: str, rate: Fraction, expects_errors: bool = False, in_slots: bool = False
    ) -> None:
        self.name, self.rate, self.unit = name, rate, exact(stream.time_base)
        self.context = stream.codec_context
        # WebM stores alpha beside each frame, where FFmpeg's own decoders do not look.
        if tag("alpha_mode", stream) == "1" and self.context.name in _DECODERS_WITH_ALPHA:
            self.context = av.CodecContext.create(_DECODERS_WITH_ALPHA[self.context.name], "r")
        # With a thread for each frame, one error near the end makes PyAV drop the good frames still under way.
        self.context.thread_type = "SLICE" if expects_errors else "AUTO"
        if is_large((stream.codec_context.height, stream.codec_context.width)):
            self.context.thread_count = 2  # Each thread holds a frame, and by default there is one for each core.
        self.context.options = {"max_pixels": str(MAX_FRAME_PIXELS), "err_detect": "crccheck"}
        if self.context.name == "hevc":  # Or it would drop, without a word, every frame that builds on a lost one.
            self.context.flags |= av.codec.context.Flags.output_corrupt.value
        self.in_slots = in_slots
        self.is_damaged = False

    def frames(self, packets: Iterable[Any]) -> Iterator[av.VideoFrame]:
        return _deinterlaced(self._decoded(packets), self.unit)

    def _decoded(self, packets: Iterable[Any]) -> Iterator[av.VideoFrame]:
        slots: deque[int | None] = deque()
        # After a seek, or in a broadcast, the first frames may need earlier ones that are not there. That is no
        # damage, so nothing counts until there is a last good frame.
        last: av.VideoFrame | None = None
        lost = 0
        for packet in chain(packets, [None]):
            try:
                frames = self.context.decode(packet)
            except av.InvalidDataError:
                if last is not None:
                    self.is_damaged, lost = True, lost + 1
                    self._require_glitch(lost, last)
                continue
            if self.in_slots and packet is not None and not packet.is_discard:
                slots.append(packet.dts)
            for frame in frames:
                frame.pts, frame.time_base = slots.popleft() if slots else frame.pts, self.unit
                if last is not None or frame.key_frame or not frame.is_corrupt:
                    last, lost = frame, 0
                    self.is_damaged |= frame.is_corrupt
                    yield frame

    def _require_glitch(self, lost: int, last: av.VideoFrame) -> None:
        if lost > 1 and lost > _LONGEST_GLITCH * self.rate:
            raise ArtFlowError(f"{self.name}: is damaged from {last.time or 0:.1f} s on; --duration can take its start")


def filtered(graph: Any, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
    """Whatever a filter graph has ready after this frame. None flushes it."""
    graph.vpush(frame)
    while True:
        try:
            yield graph.vpull()
        except (av.BlockingIOError, av.EOFError):
            return


def _deinterlaced(frames: Iterator[av.VideoFrame], unit: Fraction) -> Iterator[av.VideoFrame]:
    """Passes frames through until it meets an interlaced one, and builds a filter for each size."""
    graph, shape = None, None
    for frame in frames:
        if shape != (frame.width, frame.height, frame.format.name):
            yield from filtered(graph, None) if graph else ()
            graph, shape = None, (frame.width, frame.height, frame.format.name)
        if frame.interlaced_frame and not graph:
            graph = av.filter.Graph()
            source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=unit)
            bwdif = graph.add("bwdif", "mode=send_frame:deint=interlaced")
            graph.link_nodes(source, bwdif, graph.add("buffersink")).configure()
        yield from filtered(graph, frame) if graph else [frame]
    yield from filtered(graph, None) if graph else ()
