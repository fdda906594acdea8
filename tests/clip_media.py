"""Clips with the traits that `media.write_clip` lacks, and ways to look inside results."""

from fractions import Fraction

import av
import numpy as np
from media import panning, write_clip

RATE = 48_000


def encode(path, arrays, layout="rgb24", codec="libx264", pixel_format="yuv420p", rate=25, first=0, **details):
    """`arrays` are frames in `layout`, numbered from `first`.

    `sound` is a codec, a layout and (time, channels) samples. `prepare` gets the container and the video stream.
    """
    with av.open(str(path), "w", container_options=details.get("container_options", {})) as container:
        height, width = arrays[0].shape[:2]
        stream = container.add_stream(codec, rate, details.get("options", {}), width=width, height=height)
        stream.codec_context.pix_fmt, stream.codec_context.time_base = pixel_format, 1 / Fraction(rate)
        if sound := details.get("sound"):
            track = container.add_stream(sound[0], RATE, layout=sound[1])
        details.get("prepare", lambda *_: None)(container, stream)
        packets = []
        for number, array in enumerate(arrays, first):
            frame = av.VideoFrame.from_ndarray(array, layout)
            frame.pts, frame.time_base = number, 1 / Fraction(rate)
            packets += stream.encode(frame)
        packets += stream.encode(None)
        details.get("edit", lambda _: None)(packets)
        for start in range(0, len(sound[2]), 1024) if sound else ():
            frame = av.AudioFrame.from_ndarray(sound[2][start : start + 1024].reshape(1, -1), "flt", sound[1])
            frame.sample_rate, frame.pts, frame.time_base = RATE, first * RATE // rate + start, Fraction(1, RATE)
            packets += track.encode(frame)
        packets += track.encode(None) if sound else []
        container.mux(sorted(packets, key=lambda packet: packet.dts * Fraction(packet.time_base)))
    return path


def greys(levels):
    return [np.full((32, 48, 3), level, np.uint8) for level in levels]


def clapper(path, frames=25, sound_seconds=None, first=0, sound_codec="aac", **details):
    """Dark and silent, but for a flash and a beep that start together at 0.4 s."""
    clock = np.arange(round(RATE * (sound_seconds or frames / 25))) / RATE
    beep = (0.5 * np.sin(2765 * clock) * ((clock >= 0.4) & (clock < 0.44))).astype(np.float32)
    pictures = greys(255 if number == 10 else 20 for number in range(frames))
    return encode(path, pictures, first=first, sound=(sound_codec, "mono", beep[:, None]), **details)


def joined(path, parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def sound_of(path):
    """(time, channels) samples, played one after another as most players do, and when they start."""
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    resampler = av.AudioResampler("flt", frames[0].layout, RATE)
    parts = [each.to_ndarray().reshape(each.samples, -1) for frame in frames for each in resampler.resample(frame)]
    return np.concatenate(parts), frames[0].time


def flashes_and_beeps(path):
    with av.open(str(path)) as container:
        flashes = [frame.time for frame in container.decode(video=0) if frame.to_ndarray(format="gray").mean() > 128]
    samples, start = sound_of(path)
    loud = np.flatnonzero(np.abs(samples[:, 0]) > 0.2)
    return flashes, list(start + loud[np.diff(loud, prepend=-RATE) > RATE // 10] / RATE)


def duration_of(path):
    with av.open(str(path)) as container:
        return container.duration / av.time_base


def subtitled(path, cues, prepare=lambda _: None):
    """A 5 s clip with subtitles, each a start, an end and bytes. The suffix picks SubRip or MP4's timed text."""
    plain = write_clip(path.with_name("plain.mkv"), panning(25), rate=5)
    with av.open(str(plain)) as source, av.open(str(path), "w") as target:
        video = target.add_stream_from_template(source.streams.video[0])
        text = target.add_mux_stream("subrip" if path.suffix == ".mkv" else "mov_text", time_base=Fraction(1, 1000))
        prepare(target)
        for start, end, data in cues:
            packet = av.Packet(data if path.suffix == ".mkv" else timed_text(data))
            packet.stream, packet.time_base = text, Fraction(1, 1000)
            packet.pts = packet.dts = round(1000 * start)
            packet.duration = round(1000 * (end - start))
            target.mux(packet)
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.stream, packet.dts = video, 200 * (number - 2)
            target.mux(packet)
    return path


def timed_text(data):
    """Its length, the text, and then whatever followed a `|`."""
    text, _, boxes = data.partition(b"|")
    return len(text).to_bytes(2, "big") + text + boxes
