"""Which encoder writes which kind of output, and how."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import av
import torch

from ..bridge import CODECS, ArtFlowError, ClipOptions, Size, encoder_opens, require_choice
from ..planes import BT709, LIMITED_RANGE
from ..reading import Source
from ..reading.decoding import is_large
from .output import Output

VIDEO_QUALITY = 75
_CODECS_BY_SUFFIX = {
    **dict.fromkeys((".mp4", ".m4v"), ("h264", "hevc", "av1", "vp9")),
    **{".mov": ("h264", "hevc", "prores"), ".mkv": CODECS, ".webm": ("vp9", "av1")},
}
_ALPHA_CODECS_BY_SUFFIX = {".mov": ("prores",), ".mkv": ("vp9", "prores"), ".webm": ("vp9",)}
# PyAV's libvpx is built for 8 bits only.
_SHALLOW_CODEC = "vp9"
# Segments may come from different machines.
_X264 = "bframes=0:stitchable=1:cpu-independent=1"
_X265 = "bframes=0:info=0:log-level=error"
# By default each holds ten frames or more, and further ones for each core. At 8K that is over 2 GB.
_X264_FRUGAL, _X265_FRUGAL = "sliced-threads=1:sync-lookahead=0:rc-lookahead=1", "frame-threads=1:rc-lookahead=1"
# On a narrower frame, x265's look-ahead ("cutree") writes past the end of its memory.
_X265_NARROWEST = 64
_VP9 = {"b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1", "auto-alt-ref": "0"}
_NVENC = {"preset": "p5", "rc": "vbr", "b": "0", "bf": "0"}
_PNG_FORMATS = {(False, False): "rgb24", (True, False): "rgba", (False, True): "rgb48be", (True, True): "rgba64be"}
# SVT-AV1 refuses a higher rate. It only guides the encoder, as each frame has its own time.
_HIGHEST_RATE = Fraction(240)
_SVT_ERRORS_ONLY = "1"
# SVT-AV1 overruns its memory on a frame of 8x8 pixels or fewer. One with a side this long is safe.
_SVT_SHORTEST = 16


@dataclass(frozen=True)
class Encoding:
    """None of these reorders frames, so segments join without any change to their packets."""

    encoder: str
    pixel_format: str
    size: Size
    options: dict[str, str]

    @property
    def is_rgb(self) -> bool:
        return self.pixel_format.startswith("rgb")

    @property
    def keeps_alpha(self) -> bool:
        return self.pixel_format.startswith(("rgba", "yuva"))

    @property
    def depth(self) -> int:
        return av.VideoFormat(self.pixel_format).components[0].bits

    @property
    def segment_format(self) -> str:
        """NUT gives packets back just as the encoder made them, but holds neither ProRes nor VP9's alpha."""
        return "matroska" if self.encoder in ("libvpx-vp9", "prores_ks") else "nut"

    def add_stream(self, container: av.container.OutputContainer, source: Source) -> Any:
        if self.encoder == "libsvtav1":  # It prints a page of settings each time it opens, unless told here not to.
            os.environ.setdefault("SVT_LOG", _SVT_ERRORS_ONLY)
        rate = min(source.rate, _HIGHEST_RATE)
        stream: Any = container.add_stream(self.encoder, rate, dict(self.options), time_base=source.tick)
        context = stream.codec_context
        context.height, context.width = self.size
        context.pix_fmt, context.thread_type = self.pixel_format, "AUTO"
        if not self.is_rgb:
            tag_bt709(context)
        return stream


def tag_bt709(holder: Any) -> None:
    """Of a frame or a codec context."""
    holder.colorspace = holder.color_primaries = holder.color_trc = BT709
    holder.color_range = LIMITED_RANGE


def _opens(encoding: Encoding) -> bool:
    return torch.cuda.is_available() and encoder_opens(
        encoding.encoder, encoding.pixel_format, encoding.size, encoding.options
    )


def _default_codec(suffix: str, source: Source, options: ClipOptions) -> str:
    """The first that holds the transparency, and if one can, the depth too."""
    if source.codec == "prores" and "prores" in _CODECS_BY_SUFFIX[suffix]:
        return "prores"
    keeps_alpha = source.has_alpha and suffix in _ALPHA_CODECS_BY_SUFFIX
    codecs = _ALPHA_CODECS_BY_SUFFIX[suffix] if keeps_alpha else _CODECS_BY_SUFFIX[suffix]
    deep = [codec for codec in codecs if codec != _SHALLOW_CODEC]
    return deep[0] if deep and _stays_deep(source, options) else codecs[0]


def _stays_deep(source: Source, options: ClipOptions) -> bool:
    """A phone's HDR spends its extra bits on highlights that tone mapping folds away, and many phones cannot play
    10-bit H.264. So it stays deep only in a codec that was asked for."""
    return source.depth > 8 and (options.codec is not None or not source.is_hdr)


def _styled_size(source: Source, options: ClipOptions) -> Size:
    return source.size[0], source.size[1] * (2 if options.compare else 1)


def choose_encoding(output: Output, source: Source, options: ClipOptions, on_cuda: bool) -> Encoding:
    """Frames for numbered files and animations wait in the work folder as PNG."""
    size = _styled_size(source, options)
    if not output.is_video:
        if options.codec:
            raise ArtFlowError(f"{output.path}: pictures and animations take no codec")
        kind = source.has_alpha and output.holds_alpha, source.depth > 8 and output.holds_depth
        return Encoding("png", _PNG_FORMATS[kind], size, {"compression_level": "1"})
    codec = options.codec or _default_codec(output.suffix, source, options)
    require_choice(f"{output.path}: the codec", codec, _CODECS_BY_SUFFIX[output.suffix])
    alpha = source.has_alpha and output.suffix in _ALPHA_CODECS_BY_SUFFIX
    if codec == "prores":
        # FFmpeg decodes ProRes 4444 at 12 bits, and the other kinds at 10.
        if alpha or (source.codec == "prores" and source.depth > 10):
            return Encoding("prores_ks", "yuva444p10le" if alpha else "yuv444p10le", size, {"profile": "4444"})
        return Encoding("prores_ks", "yuv422p10le", size, {"profile": "hq"})
    quality = options.quality or VIDEO_QUALITY
    # Each codec's constant rate factor, from its worst at quality 0 to near its best at 100.
    crf = str(round(63 - 0.5 * quality if codec in ("av1", "vp9") else 51 - 0.44 * quality))
    if codec == "vp9":
        return Encoding("libvpx-vp9", "yuva420p" if alpha else "yuv420p", size, {"crf": crf, **_VP9})
    if codec == "av1" and max(size) < _SVT_SHORTEST:
        raise ArtFlowError(f"{output.path}: AV1 needs frames with a side of {_SVT_SHORTEST} pixels; use --codec vp9")
    x264, x265 = _X264, f"{_X265}:cutree={int(size[1] >= _X265_NARROWEST)}"
    if is_large(size):
        x264, x265 = f"{x264}:{_X264_FRUGAL}", f"{x265}:{_X265_FRUGAL}"
    encoder, settings = {
        "h264": ("libx264", {"preset": "veryfast", "x264-params": x264}),
        "hevc": ("libx265", {"preset": "veryfast", "x265-params": x265}),
        "av1": ("libsvtav1", {"preset": "10"}),
    }[codec]
    deep, even = _stays_deep(source, options), (size[0] + size[0] % 2, size[1] + size[1] % 2)
    software = Encoding(encoder, "yuv420p10le" if deep else "yuv420p", even, {"crf": crf, **settings})
    nvenc = replace(software, encoder=f"{codec}_nvenc", options={"cq": crf, **_NVENC})
    return nvenc if on_cuda and not deep and codec != "av1" and _opens(nvenc) else software


def losses(encoding: Encoding, source: Source, options: ClipOptions) -> Iterator[str]:
    """A notice for each thing that the output that was asked for cannot hold."""
    if source.has_alpha and not encoding.keeps_alpha:
        yield "transparency is flattened onto black; .mov, .webm, .mkv and PNG frames keep it"
    if _stays_deep(source, options) and encoding.depth == 8:
        yield f"{source.depth} bits a channel become 8; H.264, HEVC, AV1, ProRes and PNG frames keep more"
    (height, width), (padded_height, padded_width) = _styled_size(source, options), encoding.size
    if (height, width) != encoding.size:
        yield (
            f"{width}x{height} becomes {padded_width}x{padded_height} by repeating the last pixel, "
            "as this codec needs even sides; VP9 and ProRes do not"
        )
