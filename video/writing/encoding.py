"""Which encoder writes which kind of output, and how."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import torch

from ..bridge import CODECS, WRITABLE_CLIPS, ArtFlowError, ClipOptions, holds_alpha, require_choice
from ..reading.sequences import is_pattern

# The first is the default.
_CODECS_BY_SUFFIX = {
    **dict.fromkeys((".mp4", ".m4v"), ("h264", "hevc", "av1", "vp9")),
    **{".mov": ("h264", "hevc", "prores"), ".mkv": CODECS, ".webm": ("vp9", "av1")},
}
# Segments may come from different machines.
_X264 = "bframes=0:stitchable=1:cpu-independent=1"


@dataclass(frozen=True)
class Encoding:
    """None of these reorders frames, so segments join without any change to their packets."""

    encoder: str
    pixel_format: str
    options: dict[str, str]

    @property
    def keeps_alpha(self) -> bool:
        return self.pixel_format.startswith(("rgba", "yuva"))

    @property
    def needs_even_sides(self) -> bool:
        return self.pixel_format == "yuv420p" and self.encoder != "libvpx-vp9"

    @property
    def segment_format(self) -> str:
        return "mov" if self.encoder in ("png", "prores_ks") else "mp4"


def tag_bt709(context: Any) -> None:
    context.colorspace = context.color_primaries = context.color_trc = context.color_range = 1


def _opens(encoding: Encoding, size: tuple[int, int]) -> bool:
    """Being listed proves nothing: some cards have no encoder, and each has its own limits of size."""
    if encoding.encoder not in av.codecs_available or not torch.cuda.is_available():
        return False
    context: Any = av.CodecContext.create(encoding.encoder, "w")
    context.height, context.width = (side + side % 2 for side in size)
    context.pix_fmt, context.time_base, context.options = "yuv420p", Fraction(1, 25), dict(encoding.options)
    try:
        context.open()
    except av.FFmpegError:
        return False
    return True


def choose_encoding(output: Path, options: ClipOptions, size: tuple[int, int], alpha: bool, hardware: bool) -> Encoding:
    suffix = output.suffix.lower()
    if is_pattern(output) or suffix == ".gif":
        if options.codec:
            raise ArtFlowError(f"{output}: pictures and GIFs take no codec")
        return Encoding("png", "rgba" if holds_alpha(output) and alpha else "rgb24", {"compression_level": "1"})
    if suffix not in WRITABLE_CLIPS:
        raise ArtFlowError(
            f"{output}: must end in {', '.join(WRITABLE_CLIPS)}, or be a pattern such as frames/%05d.png"
        )
    codec = options.codec or _CODECS_BY_SUFFIX[suffix][0]
    require_choice(f"{output}: the codec", codec, _CODECS_BY_SUFFIX[suffix])
    crf, wide_crf = str(round(51 - 0.44 * options.quality)), str(round(63 - 0.5 * options.quality))
    if hardware and codec in ("h264", "hevc"):
        nvenc = Encoding(f"{codec}_nvenc", "yuv420p", {"preset": "p5", "rc": "vbr", "cq": crf, "b": "0", "bf": "0"})
        if _opens(nvenc, size):
            return nvenc
    realtime = {"b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}
    return {
        "h264": Encoding("libx264", "yuv420p", {"crf": crf, "preset": "veryfast", "x264-params": _X264}),
        "hevc": Encoding(
            "libx265", "yuv420p", {"crf": crf, "preset": "veryfast", "x265-params": "bframes=0:info=0:log-level=error"}
        ),
        "av1": Encoding("libsvtav1", "yuv420p", {"crf": wide_crf, "preset": "10"}),
        "vp9": Encoding("libvpx-vp9", "yuv420p", {"crf": wide_crf, **realtime}),
        "prores": Encoding(
            "prores_ks", "yuva444p10le" if alpha else "yuv422p10le", {"profile": "4444" if alpha else "hq"}
        ),
    }[codec]
