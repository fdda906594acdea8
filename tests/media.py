"""Small generated pictures, clips and networks."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
import torch.nn.functional as F

from artflow_nodes.flow.architecture import Architecture
from artflow_nodes.flow.pfn import PFN

ROOT = Path(__file__).parent.parent
PAINTING = ROOT / "examples" / "van_gogh_starry_night.jpg"
PHOTO = ROOT / "examples" / "photo_coffee.jpg"


def scene(height=64, width=96, seed=0, count=1):
    """Noise with a photo's spectrum, on the 8-bit grid."""
    generator, total = torch.Generator().manual_seed(seed), 0
    for cell, amount in ((32, 0.5), (12, 0.35), (4, 0.2), (1, 0.05)):
        shape = (height // cell + 2, width // cell + 2)
        noise = torch.rand(count, 1, *shape, generator=generator) - 0.5
        noise = noise + 0.5 * (torch.rand(count, 3, *shape, generator=generator) - 0.5)
        total = total + amount * F.interpolate(noise, (height, width), mode="bilinear")
    return ((total + 0.5).clamp(0, 1) * 255).round() / 255


def as_bytes(picture):
    return (picture * 255).round().clamp(0, 255).byte()


def difference(a, b):
    """The mean, in levels."""
    a, b = (x.float() * (1 if x.dtype == torch.uint8 else 255) for x in (a, b))
    return float((a - b).abs().mean())


def disturbed(network, seed=0, amount=0.03):
    """A fresh network's couplings are zero, which would hide most mistakes."""
    torch.manual_seed(seed)
    side = 4 * network.architecture.stride
    with torch.no_grad():
        network.train()(torch.rand(4, 3, side, side))
        for parameter in network.parameters():
            if parameter.requires_grad:
                parameter += amount * torch.randn_like(parameter)
    return network.eval().requires_grad_(False)


def random_pfn(seed=0, **architecture):
    torch.manual_seed(seed)
    return disturbed(PFN(Architecture(**{"flows": (2, 2), "hidden": (8, 12), **architecture})), seed)


def panning(count, height=48, width=64, seed=0, speed=1):
    wide = scene(height, width + speed * count, seed)
    return [wide[..., speed * k : speed * k + width] for k in range(count)]


def write_clip(path, frames, times=None, sound=(), codec="libx264", rate=25, prepare=None, options=None, layout="mono"):
    """`times` are in milliseconds. `sound` names a codec for each track, which beeps from 0.4 s to 0.5 s."""
    times = times or [k * 1000 // rate for k in range(len(frames))]
    with av.open(str(path), "w", container_options=options or {}) as container:
        stream = container.add_stream(codec, rate, {"crf": "8"} if "x264" in codec else {}, time_base=Fraction(1, 1000))
        context = stream.codec_context
        context.height, context.width = frames[0].shape[2:]
        context.pix_fmt = "yuv420p"
        context.colorspace = context.color_primaries = context.color_trc = context.color_range = 1
        tracks = [container.add_stream(name, 48_000, layout=layout) for name in sound]
        for track, language in zip(tracks, ("eng", "fra"), strict=False):
            track.metadata["language"] = language
        if prepare:
            prepare(container, stream)
        for picture, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(as_bytes(picture)[0].permute(1, 2, 0).contiguous().numpy(), "rgb24")
            frame = frame.reformat(format=context.pix_fmt, dst_colorspace="ITU709", dst_color_range="MPEG")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        clock = np.arange(48 * (times[-1] - times[0] + 1000 // rate)) / 48_000
        samples = (0.5 * np.sin(2765 * clock) * ((clock >= 0.4) & (clock < 0.5))).astype(np.float32)
        for track in tracks:
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.sample_rate, frame.pts, frame.time_base = 48_000, 48 * times[0], Fraction(1, 48_000)
            container.mux([*track.encode(frame), *track.encode(None)])
    return path


def read_clip(path):
    """Frames as one uint8 batch, and their times."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
        arrays = [frame.reformat(format="gbrp", interpolation=0xC2004).to_ndarray() for frame in frames]
    return torch.from_numpy(np.stack(arrays)).permute(0, 3, 1, 2), [frame.time for frame in frames]


def beep_time(path, track=0):
    with av.open(str(path)) as container:
        for frame in container.decode(audio=track):
            samples = np.abs(frame.to_ndarray()[0].astype(float))
            loud = np.flatnonzero(samples > (0.2 if "flt" in frame.format.name else 6000))
            if len(loud):
                return frame.time + loud[0] / frame.sample_rate
    return None
