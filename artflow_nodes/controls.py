"""The choices and ranges that the library, the commands and the nodes share. Imports no torch."""

import math
from dataclasses import dataclass

from .errors import require_choice, require_range

AFFINE_METHODS = ("wct", "adain")
METHODS = (*AFFINE_METHODS, "decorator")
PRECISIONS = ("auto", "fp32", "fp16", "bf16")
MAX_STRENGTH = 2.0
MAX_DIRECTION = 4.0
MIN_STROKE, MAX_STROKE = 0.1, 8.0
CODECS = ("h264", "hevc", "av1", "vp9", "prores")


@dataclass(frozen=True)
class ClipOptions:
    """docs/commands.md describes these."""

    steadiness: float = 0.7
    morph: bool = False
    start: float = 0.0
    duration: float | None = None
    max_size: int | None = None
    compare: bool = False
    codec: str | None = None
    quality: int = 75
    fps: float = 24.0

    def __post_init__(self) -> None:
        require_range("steadiness", self.steadiness, 0, 1)
        require_range("start", self.start, 0, 1e7)
        require_range("quality", self.quality, 1, 100)
        require_range("fps", self.fps, 0.01, 1000)
        if self.duration is not None:
            require_range("duration", self.duration, 1e-3, 1e7)
        if self.max_size is not None:
            require_range("max-size", self.max_size, 16, math.inf)
        if self.codec is not None:
            require_choice("codec", self.codec, CODECS)
