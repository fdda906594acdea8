"""A pass over a file's packets, without decoding: when its frames show, where it is joined, and whether it is whole."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av

from ..bridge import ArtFlowError
from .container import exact, frame_length, kind_of, picture_stream, seconds
from .timeline import LONGEST_PAUSE, Run, Track, line_up

# Picture that steps back by more than this was joined. Sound that strays this far from its samples has a hole.
_JITTER = Fraction(1, 20)
# Matroska and FLV round times to milliseconds, so errors this small do not add up.
_ROUNDING = Fraction(1, 500)
# Muxers store sound within this many seconds of its picture.
_INTERLEAVE = 10
_LENGTH_TOLERANCE = Fraction(1, 4)
# Plain, from a camcorder, and with error correction.
_TRANSPORT_PACKET_SIZES = (188, 192, 204)
# A transport stream flags a join as it does a lost packet, on packets up to this many seconds from it.
_FLAG_REACH = Fraction(1, 2)
# At a join, FFmpeg flags the picture that is this many before the new part's key frame.
_FLAG_LEAD = 2


@dataclass(frozen=True)
class Scan:
    """`times` are when each frame starts and the last ends. `tracks` are by stream index."""

    times: list[Fraction]
    tracks: dict[int, Track]
    damage: list[Fraction]
    stops_abruptly: bool
    in_slots: bool  # See `Decoder`.


class Scanner:
    def __init__(self, container: av.container.InputContainer, name: str, origin: Fraction, rate: Fraction) -> None:
        self.container, self.name, self.origin, self.rate = container, name, origin, rate
        self.kind, self.stream = kind_of(container), picture_stream(container, name)
        self.may_jump = bool(container.format.flags & av.format.Flags.ts_discont.value)
        self.tracks: dict[int, Track] = defaultdict(Track)
        self.picture = self.tracks[self.stream.index]
        self.byte = 0
        # These three hold the file's own times, each with the run that will shift it.
        self.shown: list[tuple[Fraction, Run]] = []
        self.flagged: list[tuple[Fraction, Run]] = []
        self.seams: list[tuple[Fraction, Run]] = []
        self.last_flagged_picture: int | None = None
        self.last_order = Fraction(0)
        self.has_show_times = False  # Other than its decoding times.
        self.earlier_parts = Fraction(0)  # Their total length.
        self.heard: dict[int, Fraction] = defaultdict(Fraction)  # Seconds of sound in this part, by stream.
        self.drift: dict[int, Fraction] = defaultdict(Fraction)

    def scan(self, until: Fraction | None) -> Scan:
        """Raises if the file is shorter than it declares, unless it does reach `until`."""
        is_cut = False
        try:
            for packet in self.container.demux():
                if packet.size:
                    self._take(packet)
                    is_cut |= packet.is_corrupt and self.kind != "mpegts"
                if until is not None and self._elapsed() > until + _INTERLEAVE:
                    return self._result(whole=False)
        except av.InvalidDataError:
            is_cut = True
        if not self.shown:
            raise ArtFlowError(f"{self.name}: has no frames")
        if self._is_truncated(is_cut):
            if until is not None and self._elapsed() >= until:
                return self._result(whole=False)
            declared = (self._declared_length() or 0) - self.origin
            raise ArtFlowError(
                f"{self.name}: is truncated: it ends at {float(self._elapsed()):.1f} of {float(declared):.1f} s; "
                "--duration can take its start"
            )
        if self.kind == "mpegts":
            is_cut |= all((self.container.size or 0) % size for size in _TRANSPORT_PACKET_SIZES)
        return self._result(whole=not is_cut, stops_abruptly=is_cut)

    def _elapsed(self) -> Fraction:
        if not self.picture.runs:
            return Fraction(0)
        first, last = self.picture.runs[0], self.picture.runs[-1]
        return first.start - self.origin + self.earlier_parts + last.end - last.start

    def _take(self, packet: Any) -> None:
        is_picture, track = packet.stream is self.stream, self.tracks[packet.stream.index]
        self.byte = self.byte if packet.pos is None else packet.pos
        # An edit list hides some packets, which are there only so that others can be decoded.
        if not packet.is_discard and (is_picture or packet.stream.type in ("audio", "subtitle")):
            stored = packet.dts if packet.pts is None or self.kind == "avi" else packet.pts
            time = seconds(stored, packet.time_base)
            if time is None:
                time = track.runs[-1].end if track.runs else self.origin
            (self._take_picture if is_picture else self._take_other)(packet, track, time)
            if packet.is_corrupt and self.kind == "mpegts":
                self.flagged.append((time, track.runs[-1]))
        track.count += 1

    def _take_picture(self, packet: Any, track: Track, time: Fraction) -> None:
        order = time if packet.dts is None else packet.dts * exact(packet.time_base)
        if not track.runs or self._is_join(packet, time, order):
            if track.runs:
                self._close_part(track.runs[-1])
            track.runs.append(Run(track.count, time, time, self.byte, self.byte))
            self.heard.clear()
        run, self.last_order = track.runs[-1], order
        self.has_show_times |= time != order
        run.extend(time, frame_length(packet.duration, packet.time_base, self.rate), self.byte)
        self.shown.append((time, run))
        after_flag = self.last_flagged_picture == track.count - _FLAG_LEAD
        if (packet.is_keyframe and after_flag) or (run.first == track.count and len(track.runs) > 1):
            self.seams.append((time, run))
        self.last_flagged_picture = track.count if packet.is_corrupt else self.last_flagged_picture

    def _close_part(self, part: Run) -> None:
        """Where frames are stored out of order, a part's last few may carry times from after the jump."""
        own = []
        while self.shown and self.shown[-1][1] is part:
            own.append(self.shown.pop()[0])
        sane = [time for time in own if time <= self.last_order + LONGEST_PAUSE]
        if self.may_jump and 0 < len(sane) < len(own):
            own = sane + [max(sane) + (step + 1) / self.rate for step in range(len(own) - len(sane))]
            part.end = own[-1] + 1 / self.rate
        self.shown += [(time, part) for time in own]
        self.earlier_parts += part.end - part.start

    def _is_join(self, packet: Any, time: Fraction, order: Fraction) -> bool:
        """`order` is the packet's decoding time, which rises even where frames are stored out of order."""
        if not self.may_jump:
            return packet.is_keyframe and time < self.shown[-1][0] - _JITTER
        if order > self.last_order + LONGEST_PAUSE:
            # If the sound went on meanwhile, the picture was only held.
            return order - self.picture.runs[-1].start - max(self.heard.values(), default=0) > LONGEST_PAUSE
        return order < self.last_order - _JITTER

    def _take_other(self, packet: Any, track: Track, time: Fraction) -> None:
        index, length = packet.stream.index, (packet.duration or 0) * exact(packet.time_base)
        if track.runs and abs(gap := time - track.runs[-1].end) > _ROUNDING and (length or abs(gap) > 1):
            self.drift[index] += gap
        if not track.runs or abs(self.drift[index]) > _JITTER:
            track.runs.append(Run(track.count, time, time, self.byte, self.byte))
            self.drift[index] = Fraction(0)
        track.runs[-1].end, track.runs[-1].last_byte = time + length, self.byte
        if packet.stream.type == "audio":
            self.heard[index] += length

    def _declared_length(self) -> Fraction | None:
        """MPEG and raw streams declare none, and nor does a recording that was never closed."""
        if self.kind == "avi":
            return seconds(self.stream.frames, self.stream.time_base)
        if self.kind in ("mov", "matroska", "flv", "mxf"):
            return seconds(self.container.duration, Fraction(1, av.time_base))
        return None

    def _is_truncated(self, is_cut: bool) -> bool:
        if self.kind == "mov":
            # The header places each sample that it counts. Those of later fragments it does not count.
            counts = ((each, min(each.frames, len(each.index_entries))) for each in self.container.streams)
            lasts: Any = (each.index_entries[count - 1] for each, count in counts if count)
            return any(entry.pos + entry.size > self.container.size for entry in lasts)
        declared = self._declared_length()
        reached = max(run.end for track in self.tracks.values() for run in track.runs)
        return bool(declared and (is_cut or reached < declared - max(_LENGTH_TOLERANCE, 2 / self.rate)))

    def _result(self, whole: bool, stops_abruptly: bool = False) -> Scan:
        others = [track for track in self.tracks.values() if track is not self.picture]
        is_raw = self.stream.start_time is None and not others  # A bare stream does not say when it starts.
        line_up(self.picture, others, self.picture.runs[0].start if is_raw else self.origin, self.may_jump)
        times, flagged, seams = (
            sorted(time + run.shift for time, run in each) for each in (self.shown, self.flagged, self.seams)
        )
        last = self.picture.runs[-1]
        end = last.end + last.shift
        if whole and self.kind == "mov" and self.stream.duration:
            # Only the header knows how long the last frame is held, once frames are stored out of order.
            declared = ((self.stream.start_time or 0) + self.stream.duration) * exact(self.stream.time_base)
            end = declared + last.shift if declared + last.shift > times[-1] else end
        damage = [time for time in flagged if not _is_near(time, seams)]
        # AVI never stores when frames show. Nor does an MP4 that was made from a raw stream by copying it.
        lacks_order = self.kind == "mov" and self.stream.codec_context.has_b_frames and not self.has_show_times
        in_slots = self.kind == "avi" or bool(lacks_order)
        return Scan([*times, end], dict(self.tracks), damage, stops_abruptly, in_slots)


def _is_near(time: Fraction, seams: list[Fraction]) -> bool:
    place = bisect_left(seams, time - _FLAG_REACH)
    return place < len(seams) and seams[place] <= time + _FLAG_REACH
