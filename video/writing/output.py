"""The three kinds of output, and the one that a clip gets by default."""

from dataclasses import dataclass
from pathlib import Path

from ..bridge import (
    ANIMATION_SUFFIXES,
    VIDEO_SUFFIXES,
    ArtFlowError,
    ClipOptions,
    holds_alpha,
    holds_depth,
    picture_format,
)
from ..reading import is_sequence, members, open_source, picture_header

_STEREO = 2


@dataclass(frozen=True)
class Output:
    """A video file, an animation, or, if `is_numbered`, a pattern that names one picture for each frame."""

    path: Path
    is_numbered: bool = False

    def __post_init__(self) -> None:
        if self.is_numbered:
            picture_format(self.path)
        elif self.suffix not in (*VIDEO_SUFFIXES, *ANIMATION_SUFFIXES):
            suffixes = ", ".join((*VIDEO_SUFFIXES, *ANIMATION_SUFFIXES))
            raise ArtFlowError(f"{self.path}: must end in {suffixes}, or be a pattern such as frames/%05d.png")

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_video(self) -> bool:
        return self.suffix in VIDEO_SUFFIXES

    @property
    def holds_alpha(self) -> bool:
        """For pictures and animations. A video's depends on its codec."""
        return not self.is_numbered or holds_alpha(self.path)

    @property
    def holds_depth(self) -> bool:
        return holds_depth(self.path) if self.is_numbered else self.suffix in (".png", ".apng")

    def existing(self) -> list[Path]:
        """The files that it may replace."""
        return members(self.path) if self.is_numbered else [self.path]


def clip_suffix(path: Path, codec: str | None = None) -> str:
    """The suffix of an output that keeps this clip's alpha, animation and sound: its own, where that will do."""
    own = "" if is_sequence(path) else path.suffix
    if codec is None and own.lower() in ANIMATION_SUFFIXES and picture_header(path):
        return own
    try:
        source = open_source(path, ClipOptions())
    except ArtFlowError:  # It is reported when it is styled.
        return own if own.lower() in VIDEO_SUFFIXES else ".mp4"
    if codec is not None:
        return ".mov" if codec == "prores" else ".webm" if codec == "vp9" and source.has_alpha else ".mp4"
    if own.lower() in (".mov", ".mkv", ".webm"):
        return own
    if source.has_subtitles and own.lower() not in VIDEO_SUFFIXES:
        return ".mkv"
    if source.has_alpha or source.reel or source.pcm_channels > _STEREO:
        return ".mov"
    return own if own.lower() in VIDEO_SUFFIXES else ".mp4"
