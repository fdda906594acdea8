"""Sound, subtitles, fonts and chapters, carried from the source to the output. Data tracks never are."""

from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice
from typing import Any

import av

from ..reading import LONGEST_PRIMING, Rising, Trim, VideoFile, exact, packets_of, retimed, seconds, tag
from .positions import TEXT_CODECS, holds_position, is_private
from .sound import SoundEncoder

# Muxers accept more than these, but players do not.
_MP4_SOUND = {"aac", "mp3", "ac3", "eac3", "alac", "flac", "opus"}
_PCM = {"pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_s16be", "pcm_s24be", "pcm_s32be"}
_MATROSKA_SUBTITLES = {"subrip", "ass", "webvtt", "hdmv_pgs_subtitle", "dvd_subtitle", "dvb_subtitle"}
_COPIED = {
    **dict.fromkeys((".mp4", ".m4v"), frozenset({*_MP4_SOUND, "mov_text"})),
    ".mov": {"aac", "mp3", "ac3", "eac3", "alac", *_PCM, "mov_text"},
    ".mkv": {*_MP4_SOUND, *_PCM, "vorbis", "mp2", "dts", "truehd", *_MATROSKA_SUBTITLES},
    ".webm": {"opus", "vorbis", "webvtt"},
}
# How TrueType, OpenType and web fonts start. Other attachments may hold anything, a flight log included.
_FONT_SIGNATURES = (b"\0\1\0\0", b"true", b"OTTO", b"ttcf", b"wOFF", b"wOF2")
# Decoders need a little sound from before the start to play its first samples right.
_PRE_ROLL = Fraction(1, 20)


def _codec_of(stream: Any) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else "an unknown codec"


class Tracks:
    """Adds the streams to `output` when it is made. The trim's start becomes 0, and `strip` drops titles."""

    def __init__(
        self,
        source: VideoFile,
        container: av.container.InputContainer,
        output: av.container.OutputContainer,
        suffix: str,
        trim: Trim,
        strip: bool,
        notify: Callable[[str], None],
    ) -> None:
        self.source, self.container, self.output = source, container, output
        self.suffix, self.trim, self.strip, self.notify = suffix, trim, strip, notify
        # Both by the index of the source's stream.
        self.copies: dict[int, Any] = {}
        self.encoders: dict[int, SoundEncoder] = {}
        for sound in container.streams.audio:
            self._add_sound(sound)
        self._add_subtitles()
        for attachment in container.streams.attachments:
            self._add_font(attachment)
        output.set_chapters(list(self._chapters()))

    def _scanned(self, container: av.container.InputContainer, indices: list[int]) -> Iterator[tuple[Any, bool]]:
        """These streams' packets at the clip's times, as far as they were scanned, and whether each opens a run."""
        tracks = {index: track for index in indices if (track := self.source.scan.tracks.get(index)) and track.runs}
        packets = packets_of(container, [container.streams[index] for index in tracks])
        return islice(retimed(packets, tracks), sum(track.count for track in tracks.values()))

    def _title_in(self, metadata: dict[str, str]) -> str:
        title = metadata.get("title", "")
        return "" if self.strip or holds_position(title) else title

    def _label(self, target: Any, stream: Any) -> None:
        labels = {"language": stream.language, "title": self._title_in(stream.metadata)}
        target.metadata.update({name: value for name, value in labels.items() if value})
        target.disposition = stream.disposition.value

    def _add_copy(self, stream: Any) -> Any:
        self.copies[stream.index] = target = self.output.add_stream_from_template(stream, opaque=True)
        self._label(target, stream)
        return target

    def _add_sound(self, stream: Any) -> None:
        context, track = stream.codec_context, self.source.scan.tracks.get(stream.index)
        if not context or not context.sample_rate:
            self.notify(f"left out a sound track in {_codec_of(stream)}, which cannot be read")
        elif _codec_of(stream) in _COPIED[self.suffix] and (not track or len(track.runs) <= 1):
            copy = self._add_copy(stream).codec_context
            if getattr(copy, "initial_padding", 0) > LONGEST_PRIMING * context.sample_rate:
                # So much is an edit list's hidden start, which is left out here and must not be skipped again.
                copy.initial_padding = 0
        else:
            length = None if self.trim.limit is None else self.trim.limit - self.trim.start
            pcm_rate = context.sample_rate if _codec_of(stream).startswith("pcm_") else None
            encoder = SoundEncoder(self.output, self.suffix, context.layout, length, pcm_rate)
            self.encoders[stream.index] = encoder
            self._label(encoder.stream, stream)

    def _add_subtitles(self) -> None:
        streams = self.container.streams.subtitles
        private: Counter[int] = Counter()
        with self.source.open() as container:
            texts = [stream.index for stream in streams if _codec_of(stream) in TEXT_CODECS]
            private.update(packet.stream.index for packet, _ in self._scanned(container, texts) if is_private(packet))
        for stream in streams:
            count = private[stream.index]
            # An MP4 may follow each subtitle with an empty one, so a log can be only half of the packets.
            if count and 3 * count >= self.source.scan.tracks[stream.index].count:
                self.notify("left out a subtitle track that logs the camera's position")
            elif _codec_of(stream) not in _COPIED[self.suffix]:
                self.notify(f"left out a subtitle track in {_codec_of(stream)}, which cannot go into {self.suffix}")
            else:
                self._add_copy(stream)
                if count:
                    self.notify(f"left out subtitles that give a position ({count})")

    def _add_font(self, stream: Any) -> None:
        name = tag("filename", stream) or "font"
        if not stream.data.startswith(_FONT_SIGNATURES):
            self.notify(f"left out the attachment {name}, which is not a font")
        elif self.suffix == ".mkv":
            self.output.add_attachment(name, tag("mimetype", stream) or "font/ttf", stream.data)
        else:
            self.notify(f"left out the font {name}, which cannot go into {self.suffix}")

    def _chapters(self) -> Iterator[Any]:
        for chapter in self.container.chapters():
            unit = exact(chapter["time_base"])
            times = (chapter["start"] * unit - self.source.origin, chapter["end"] * unit - self.source.origin)
            start, end = (round((self.trim.clamped(time) - self.trim.start) / unit) for time in times)
            if start < end:
                yield {
                    **chapter,
                    "start": start,
                    "end": end,
                    "metadata": {"title": self._title_in(chapter["metadata"])},
                }

    def packets(self) -> Iterator[av.Packet]:
        indices = [*self.copies, *self.encoders]
        rising = {index: Rising(exact(self.container.streams[index].time_base)) for index in indices}
        for packet, opens_run in self._scanned(self.container, indices):
            index, unit, is_sound = packet.stream.index, exact(packet.time_base), packet.stream.type == "audio"
            time, length = seconds(packet.pts, unit), (packet.duration or 0) * unit
            if time is None or index in self.copies:
                time = rising[index].place(time, length)
            is_early = time < self.trim.start and time + length + _PRE_ROLL * is_sound <= self.trim.start
            if is_early or self.trim.is_over_at(time):
                continue
            if not is_sound:
                if is_private(packet):
                    continue
                time, end = self.trim.clamped(time), self.trim.clamped(time + length)
                packet.duration = round((end - time) / unit)
            packet.pts = packet.dts = round((time - self.trim.start) / unit)
            if index in self.encoders:
                yield from self.encoders[index].recode(packet, opens_run)
            else:
                packet.stream = self.copies[index]
                yield packet
        for encoder in self.encoders.values():
            yield from encoder.finish()
