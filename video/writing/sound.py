"""Encoding sound that cannot be copied, with every channel kept and every sample at its time."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
import numpy as np
import torch

from ..reading import Trim, exact

_RATE = 48_000
_BITS_A_CHANNEL = 96_000
# By number of channels. AAC and Opus both take these; more channels are stored with no speaker positions.
_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}
_OPUS_WITHOUT_POSITIONS = {"mapping_family": "255"}
# Timestamps wobble, and following each wobble would click.
_WOBBLE = Fraction(1, 10)
# Seconds. A longer hole is left to the timestamps, or one wild timestamp could ask for days of silence.
_LONGEST_SILENCE = 120


def _add_stream(output: Any, suffix: str, layout: av.AudioLayout, pcm_rate: int | None) -> Any:
    channels = layout.nb_channels
    if suffix in (".mov", ".mkv") and (pcm_rate or channels not in _LAYOUTS):
        return output.add_stream("pcm_s24le", pcm_rate or _RATE, layout=layout.name)
    if channels not in _LAYOUTS:
        stream = output.add_stream("libopus", _RATE, dict(_OPUS_WITHOUT_POSITIONS), layout=f"{channels} channels")
    elif suffix == ".webm":
        stream = output.add_stream("libopus", _RATE, layout=_LAYOUTS[channels])
    else:
        # Few players know AAC's quad, so four channels go as 4.0 unless they say that they are quad.
        stream = output.add_stream(
            "aac", _RATE, layout="4.0" if channels == 4 and layout.name != "quad" else _LAYOUTS[channels]
        )
    stream.codec_context.bit_rate = _BITS_A_CHANNEL * channels
    return stream


class SoundEncoder:
    """Fills holes with silence and cuts overlaps, since most players ignore a sound packet's timestamp.

    `pcm_rate` is given for uncompressed sound, which stays so where the container allows.
    """

    def __init__(
        self, output: Any, suffix: str, layout: av.AudioLayout, length: Fraction | None, pcm_rate: int | None = None
    ) -> None:
        self.stream = _add_stream(output, suffix, layout, pcm_rate)
        self.layout, self.rate = self.stream.codec_context.layout, self.stream.codec_context.sample_rate
        self.most = None if length is None else round(length * self.rate)
        self.kind: object = None
        self.resampler: av.AudioResampler | None = None
        self.clock = Fraction(0)  # When the sound that was given so far ends.
        self.written = self.surplus = 0  # In samples. The surplus is cut from what comes next.
        self.must_align = True

    def recode(self, packet: Any, opens_run: bool) -> Iterator[av.Packet]:
        """A packet that cannot be decoded becomes a hole."""
        frames, self.must_align = [], self.must_align or opens_run
        with suppress(av.FFmpegError):
            frames = packet.decode()
        self.must_align |= not frames
        for frame in frames:
            yield from self.put(frame, self.clock if frame.pts is None else frame.pts * exact(packet.time_base))

    def put(self, frame: av.AudioFrame, time: Fraction) -> Iterator[av.Packet]:
        if self.must_align or abs(time - self.clock) > _WOBBLE:
            yield from self._move_to(time)
        self.clock += Fraction(frame.samples, frame.sample_rate)
        # A broadcast changes between stereo and surround.
        if (kind := (frame.format.name, frame.layout.name, frame.sample_rate)) != self.kind:
            yield from self._resampled(None)
            # Equally many channels are passed on as they are, since mixing to other positions cannot be undone.
            layout = frame.layout if frame.layout.nb_channels == self.layout.nb_channels else self.layout
            self.kind, self.resampler = kind, av.AudioResampler("flt", layout, self.rate)
        yield from self._resampled(frame)

    def finish(self) -> Iterator[av.Packet]:
        yield from self._resampled(None)
        yield from self.stream.encode(None)

    def _move_to(self, time: Fraction) -> Iterator[av.Packet]:
        missing = round((time - self.clock) * self.rate)
        self.clock, self.must_align, self.surplus = time, False, self.surplus + max(0, -missing)
        if missing > _LONGEST_SILENCE * self.rate:
            self.written += missing
            return
        for done in range(0, missing, self.rate):
            yield from self._encoded(np.zeros((min(self.rate, missing - done), self.layout.nb_channels), np.float32))

    def _resampled(self, frame: av.AudioFrame | None) -> Iterator[av.Packet]:
        for resampled in self.resampler.resample(frame) if self.resampler else ():
            yield from self._encoded(resampled.to_ndarray().reshape(resampled.samples, -1))

    def _encoded(self, samples: np.ndarray) -> Iterator[av.Packet]:
        """`samples` is (time, channels)."""
        samples, self.surplus = samples[self.surplus :], max(0, self.surplus - len(samples))
        samples = samples if self.most is None else samples[: max(0, self.most - self.written)]
        if len(samples):
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", self.layout.name)
            frame.sample_rate, frame.pts, frame.time_base = self.rate, self.written, Fraction(1, self.rate)
            self.written += len(samples)
            yield from self.stream.encode(frame)


class Waveform:
    """Sound that is already samples: (channels, time), in -1..1. It is cut to the frames that it goes with."""

    def __init__(self, samples: torch.Tensor, rate: int) -> None:
        self.samples, self.rate = samples.float().cpu(), rate
        self.layout = av.AudioLayout(_LAYOUTS.get(len(samples), f"{len(samples)} channels"))

    def add_to(self, output: av.container.OutputContainer, suffix: str, trim: Trim) -> Iterator[av.Packet]:
        return self._packets(SoundEncoder(output, suffix, self.layout, trim.end - trim.start), trim)

    def _packets(self, encoder: SoundEncoder, trim: Trim) -> Iterator[av.Packet]:
        for part in self.samples[:, round(trim.start * self.rate) : round(trim.end * self.rate)].split(self.rate, 1):
            if part.numel():
                frame = av.AudioFrame.from_ndarray(part.T.reshape(1, -1).contiguous().numpy(), "flt", self.layout.name)
                frame.sample_rate = self.rate
                yield from encoder.put(frame, encoder.clock)
        yield from encoder.finish()
