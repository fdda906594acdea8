"""Sound, subtitles and chapters, carried from the source to the output."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import av
import torch

from ..frames import Timeline, Window, exact

# Muxers accept more than these, but players do not.
_MP4_SOUND = {"aac", "mp3", "ac3", "eac3", "alac", "flac", "opus"}
_PCM = {"pcm_s16le", "pcm_s24le", "pcm_s16be", "pcm_s24be"}
_COPIED = {
    ".mp4": {*_MP4_SOUND, "mov_text"},
    ".m4v": {*_MP4_SOUND, "mov_text"},
    ".mov": {"aac", "mp3", "ac3", "eac3", "alac", *_PCM, "mov_text"},
    ".mkv": {
        *_MP4_SOUND,
        *_PCM,
        "vorbis",
        "mp2",
        "dts",
        "truehd",
        "subrip",
        "ass",
        "webvtt",
        "hdmv_pgs_subtitle",
        "dvd_subtitle",
    },
    ".webm": {"opus", "vorbis", "webvtt"},
}
_LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}
# Decoders need a little sound from before the start to play its first samples right.
_PRE_ROLL = Fraction(1, 20)


def _add_encoder(output: av.container.OutputContainer, suffix: str, channels: int) -> Any:
    stream: Any = output.add_stream(
        "libopus" if suffix == ".webm" else "aac", 48_000, layout=_LAYOUTS.get(channels, "stereo")
    )
    stream.codec_context.bit_rate = 96_000 * len(stream.codec_context.layout.channels)
    return stream


class _Recoder:
    """Broadcasts start in the middle of a packet, and change between stereo and surround."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.kind: object = None
        self.resampler: av.AudioResampler | None = None

    def _encoded(self, frame: av.AudioFrame | None) -> Iterator[av.Packet]:
        for resampled in self.resampler.resample(frame) if self.resampler else ():
            yield from self.target.encode(resampled)

    def recode(self, packet: Any) -> Iterator[av.Packet]:
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if self.resampler:
                raise
            return
        for frame in frames:
            if (kind := (frame.format.name, frame.layout.name, frame.sample_rate)) != self.kind:
                yield from self._encoded(None)
                context = self.target.codec_context
                self.kind, self.resampler = kind, av.AudioResampler("fltp", context.layout, context.sample_rate)
            yield from self._encoded(frame)

    def finish(self) -> Iterator[av.Packet]:
        yield from self._encoded(None)
        yield from self.target.encode(None)


class Tracks:
    """`window` is in the source's own times. Its start becomes 0."""

    def __init__(
        self,
        source: av.container.InputContainer,
        output: av.container.OutputContainer,
        suffix: str,
        window: Window,
        notify: Callable[[str], None],
    ) -> None:
        self.source, self.window = source, window
        self.targets: dict[int, Any] = {}
        self.encoded: dict[int, _Recoder] = {}
        stream: Any
        for stream in (*source.streams.audio, *source.streams.subtitles):
            codec = stream.codec_context.codec.canonical_name if stream.codec_context else "an unknown codec"
            if codec in _COPIED[suffix] and (stream.type != "audio" or stream.codec_context.sample_rate):
                target = output.add_stream_from_template(stream, opaque=True)
                if (
                    stream.type == "audio"
                    and getattr(target.codec_context, "initial_padding", 0) > stream.codec_context.sample_rate / 10
                ):
                    # So much is an edit list's hidden start, which is left out here and must not be skipped again.
                    target.codec_context.initial_padding = 0
            elif stream.type == "audio" and stream.codec_context and stream.codec_context.sample_rate:
                target = _add_encoder(output, suffix, stream.codec_context.channels)
                self.encoded[stream.index] = _Recoder(target)
            else:
                notify(f"left out a {stream.type} track in {codec}, which cannot go into {suffix}")
                continue
            target.metadata.update(
                {key: stream.metadata[key] for key in ("language", "title") if key in stream.metadata}
            )
            target.disposition = stream.disposition.value
            self.targets[stream.index] = target
        output.set_chapters(list(self._chapters()))

    def _chapters(self) -> Iterator[Any]:
        for chapter in self.source.chapters():
            unit = chapter["time_base"] or Fraction(1, 1000)
            start, end = max(chapter["start"] * unit, self.window.start), chapter["end"] * unit
            end = end if self.window.end is None else min(end, self.window.end)
            if start < end:
                first, last = (round((time - self.window.start) / unit) for time in (start, end))
                yield {
                    **chapter,
                    "start": first,
                    "end": last,
                    "metadata": {"title": chapter["metadata"].get("title", "")},
                }

    def packets(self) -> Iterator[av.Packet]:
        packet: Any
        streams: Any = [self.source.streams[index] for index in self.targets]
        timelines = {stream.index: Timeline(exact(stream.time_base)) for stream in streams}
        for packet in self.source.demux(streams) if streams else ():
            if not packet.size:
                continue
            index, unit = packet.stream.index, exact(packet.time_base)
            length = (packet.duration or 0) * unit
            time = timelines[index].place(None if packet.pts is None else packet.pts * unit, length)
            is_sound = packet.stream.type == "audio"
            if self.window.ended_by(time) or time + length + _PRE_ROLL * is_sound < self.window.start:
                continue
            time -= self.window.start
            if not is_sound and time < 0:
                time, packet.duration = Fraction(0), round((length + time) / unit)
            packet.pts = packet.dts = round(time / unit)
            if index in self.encoded:
                yield from self.encoded[index].recode(packet)
            else:
                packet.stream = self.targets[index]
                yield packet
        for recoder in self.encoded.values():
            yield from recoder.finish()


class Waveform:
    """Sound that is already samples: (channels, time), in -1..1."""

    def __init__(self, samples: torch.Tensor, rate: int) -> None:
        self.samples, self.rate = samples[: len(samples) if len(samples) in _LAYOUTS else 2].float().cpu(), rate

    def add_to(self, output: av.container.OutputContainer, suffix: str) -> Iterator[av.Packet]:
        return self._packets(_add_encoder(output, suffix, len(self.samples)))

    def _packets(self, target: Any) -> Iterator[av.Packet]:
        for start in range(0, self.samples.shape[1], self.rate):
            part: Any = self.samples[:, start : start + self.rate].contiguous().numpy()
            frame = av.AudioFrame.from_ndarray(part, "fltp", _LAYOUTS[len(part)])
            frame.sample_rate, frame.pts, frame.time_base = self.rate, start, Fraction(1, self.rate)
            yield from target.encode(frame)
        yield from target.encode(None)
