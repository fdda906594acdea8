"""Single pictures through FFmpeg's codecs, for the depths that Pillow lacks, and whether an encoder works."""

from fractions import Fraction

import av
import numpy as np

from ...disk import MAX_PIXELS
from ..resample import Size
from ..samples import Samples


def decoded(data: bytes, codec: str) -> av.VideoFrame:
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}
    frames = [*decoder.decode(av.Packet(data)), *decoder.decode(None)]
    if not frames:
        raise ValueError("it holds no picture")
    return frames[0]


def encoded(frame: av.VideoFrame, codec: str, **options: str) -> bytes:
    encoder = av.CodecContext.create(codec, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, frame.format.name
    encoder.options = {**options}
    return b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode(None)]))


def encoder_opens(name: str, pixel_format: str, size: Size, options: dict[str, str]) -> bool:
    """Being listed proves nothing: some cards have no encoder, and each has its own limits of size."""
    if name not in av.codecs_available:
        return False
    encoder = av.CodecContext.create(name, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width = size
    encoder.pix_fmt, encoder.time_base, encoder.options = pixel_format, Fraction(1, 25), {**options}
    try:
        encoder.open()
    except av.FFmpegError:
        return False
    return True


def samples_of(frame: av.VideoFrame) -> Samples:
    """The values of an RGB or grey frame, unscaled."""
    samples = np.dstack(_channels(frame))
    return samples.astype(samples.dtype.newbyteorder("="), copy=False)


def frame_of(samples: Samples, pixel_format: str) -> av.VideoFrame:
    frame = av.VideoFrame(samples.shape[1], samples.shape[0], pixel_format)
    for index, channel in enumerate(_channels(frame)):
        channel[:] = samples[..., index]
    return frame


def _channels(frame: av.VideoFrame) -> list[Samples]:
    """Views of red, green, blue and alpha, or of grey and alpha. Packed formats must be in that order."""
    form, components = frame.format, frame.format.components
    kind = "f" if "f16" in form.name or "f32" in form.name else "u"
    dtype = np.dtype(f"{'>' if form.is_big_endian else '<'}{kind}{-(-components[0].bits // 8)}")
    planes = [np.frombuffer(plane, dtype).reshape(frame.height, -1) for plane in frame.planes]  # type: ignore[call-overload]
    if len(planes) > 1:
        return [planes[component.plane][:, : frame.width] for component in components]
    count = len(components)
    return [planes[0][:, index : frame.width * count : count] for index in range(count)]
