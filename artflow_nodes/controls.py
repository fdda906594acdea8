"""The choices that the library, the commands and the nodes share.

Each control's default, range and help are stated here once. Flags, sockets and the manual's table come from them.
This module imports no torch, so that `--help` is quick.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, NamedTuple

from .errors import ArtFlowError, blaming, require_choice, require_range
from .keyframes import tracks_in, values_at


class Listing(NamedTuple):
    title: str
    summary: str
    # The controls that only this method reads.
    controls: tuple[str, ...] = ()


# Each method is the module of its name in `transfer/`.
METHODS = {
    "wct": Listing("WCT", "Gives the content the style's mean and whole covariance."),
    "adain": Listing("AdaIN", "Gives each channel of the content the style's mean and deviation."),
    "decorator": Listing("Decorator", "Rebuilds the content from patches of the style's latent."),
    "brush": Listing("Brush", "Repaints the content with the painting's own strokes.", ("detail",)),
    "colour": Listing("Colour", "Moves only colour and tone toward the style's, so a photo stays a photo."),
}
PRECISIONS = ("auto", "fp32", "fp16", "bf16")
CODECS = ("h264", "hevc", "av1", "vp9", "prores")
MAX_DIRECTION = 4.0


@dataclass(frozen=True)
class Control:
    """One field of `Controls`, as the interfaces show it. A number runs from `low` to `high`."""

    name: str
    default: Any
    help: str
    low: float | None = None
    high: float | None = None
    # 0 is allowed too, below `low`, and has a meaning of its own.
    or_zero: bool = False
    clips_only: bool = False

    def check(self, value: Any) -> None:
        if isinstance(self.default, bool):
            require_choice(self.name, value, (True, False))
        if self.low is None or self.high is None:
            return
        if not isinstance(value, Real):
            raise ArtFlowError(f"{self.name} must be a number, not {value!r}")
        if value or not self.or_zero:
            require_range(f"{self.name} (0 apart)" if self.or_zero else self.name, float(value), self.low, self.high)


def _control(default: Any, help: str, **details: Any) -> Any:
    return field(default=default, metadata={"help": help, **details})


@dataclass(frozen=True)
class Controls:
    """How to paint. One of these goes with each picture or frame.

    >>> Controls(strength=0.5).changed(stroke=2).stroke
    2
    >>> Controls(strength=3)
    Traceback (most recent call last):
    artflow_nodes.errors.ArtFlowError: strength must be from 0 to 2, not 3
    """

    method: str | None = _control(None, "How the look is transferred. By default, as the model was trained to.")
    strength: float = _control(1.0, "0 is the input and 1 is the style. Above 1 exaggerates it.", low=0, high=2)
    stroke: float = _control(
        1.0, "The size of the strokes. 0 paints at the picture's own pixels.", low=0.1, high=8, or_zero=True
    )
    keep_colour: bool = _control(False, "Take the style's texture, but keep the picture's own hues.")
    weights: tuple[float, ...] | None = _control(None, "The share of each of several styles. By default, equal.")
    steadiness: float = _control(
        0.7, "0 styles each frame alone, and 1 is the calmest.", low=0, high=1, clips_only=True
    )
    morph: bool = _control(
        False, "Change from each style to the next over the clip, in place of blending them.", clips_only=True
    )
    detail: float = _control(
        0.5, "For the brush: 0 is free and painterly, 1 is faithful to the picture.", low=0, high=1
    )
    one_look: bool = _control(False, "Fit once for a whole batch, folder or clip, so that a thing keeps one colour.")
    invert_mask: bool = _control(False, "Paint where the mask is black.")
    feather: float = _control(0.0, "Soften the mask's edge over this percent of the shorter side.", low=0, high=50)
    keyframes: str | None = _control(
        None, "Values over time, in seconds: strength 0=0 2=1; weights 0=1,0 4=0,1", clips_only=True
    )

    def __post_init__(self) -> None:
        if self.method is not None:
            require_choice("method", self.method, METHODS)
        if self.weights is not None:
            with blaming("weights", "must be a list of numbers", TypeError):
                object.__setattr__(self, "weights", tuple(self.weights))
                are_valid = all(0 <= weight < math.inf for weight in self.weights)
            if not are_valid or not sum(self.weights):
                raise ArtFlowError("weights must be 0 or more, and not all 0")
        for control in CONTROLS.values():
            control.check(getattr(self, control.name))
        if not isinstance(self.keyframes, str | None):
            raise ArtFlowError(f"keyframes must be text, not a {type(self.keyframes).__name__}")
        self._at_each_keyframe()

    def _at_each_keyframe(self) -> list[Controls]:
        """Making them checks their values."""
        tracks = tracks_in(self.keyframes or "")
        if self.morph and "weights" in tracks:
            raise ArtFlowError("morph and keyframes cannot both set the weights")
        return [self._keyed({name: each.values}) for name, track in tracks.items() for each in track]

    def _keyed(self, values: dict[str, tuple[float, ...]]) -> Controls:
        changes: dict[str, Any] = {name: each[0] if len(each) == 1 else each for name, each in values.items()}
        if "weights" in values:
            changes["weights"] = values["weights"]
        return replace(self, keyframes=None, **changes)

    def changed(self, **changes: Any) -> Controls:
        for name in changes:
            require_choice("a control", name, CONTROLS)
        return replace(self, **changes) if changes else self

    def check_counts(self, styles: int, masks: int = 0) -> None:
        """That these controls make sense for so many styles and masks."""
        if not styles:
            raise ArtFlowError("at least one style is needed")
        if self.weights is not None and len(self.weights) != styles:
            raise ArtFlowError(f"there are {styles} styles but {len(self.weights)} weights")
        if masks not in (0, 1, styles):
            raise ArtFlowError(f"there are {masks} masks for {styles} style(s); give one mask, or one for each style")
        if self.morph and (styles < 2 or masks > 1 or len(set(self.weights or ())) > 1):
            raise ArtFlowError("morph takes two or more styles, no weights, and one mask at most")
        for controls in self._at_each_keyframe():
            controls.check_counts(styles, masks)

    def shares(self, styles: int) -> list[float]:
        """The weights of so many styles, scaled to sum to 1."""
        weights = self.weights or (1.0,) * styles
        return [weight / sum(weights) for weight in weights]

    def at(self, progress: float, styles: int, length: float = 0.0) -> Controls:
        """For the frame that is `progress`, from 0 to 1, of the way through a clip of `length` seconds.

        >>> Controls(morph=True).at(0.25, styles=3).weights
        (0.5, 0.5, 0.0)
        >>> Controls(keyframes="strength 0=0 2=1").at(0.25, styles=1, length=4).strength
        0.5
        """
        if self.keyframes is not None:
            tracks = tracks_in(self.keyframes).items()
            keyed = self._keyed({name: values_at(track, progress, length) for name, track in tracks})
            return keyed.at(progress, styles)
        if not self.morph:
            return self
        place = min(max(progress, 0.0), 1.0) * (styles - 1)
        return replace(self, morph=False, weights=tuple(max(0.0, 1 - abs(place - index)) for index in range(styles)))


CONTROLS = {each.name: Control(each.name, each.default, **each.metadata) for each in fields(Controls)}


@dataclass(frozen=True)
class ClipOptions:
    """Which part of a clip to take, and how to write it or a picture. docs/commands.md describes these."""

    start: float | str = 0.0  # Seconds, or a timecode.
    duration: float | None = None
    max_size: int | None = None
    compare: bool = False
    codec: str | None = None
    quality: int | None = None  # Each format has its own default.
    fps: float = 24.0
    strip: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.start, str):
            require_range("start", self.start, 0, 1e7)
        if self.quality is not None:
            require_range("quality", self.quality, 1, 100)
        require_range("fps", self.fps, 0.01, 1000)
        if self.duration is not None:
            require_range("duration", self.duration, 1e-3, 1e7)
        if self.max_size is not None:
            require_range("max-size", self.max_size, 16, math.inf)
        if self.codec is not None:
            require_choice("codec", self.codec, CODECS)
