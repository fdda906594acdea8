"""How far a frame has faded to black or white. Styling would undo a fade, as it gives any frame the style's tones.

A fade is a change over time, so no frame is judged by its own brightness. A shot starts unfaded, however dark or pale
it is, and has faded only as far as its tones have since moved toward black or white. With the fade taken out:

    unfaded = toward + (frame - toward) / level
    result = frame + level (styled(unfaded) - unfaded)

Only the change that styling makes is faded. So whatever does not fade with the rest, such as a subtitle or a logo,
stays as it is in the frame, and even a wrong level can hide nothing.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..bridge import luma, ramp, to_bytes, to_float
from .thumbnails import change, is_blank, layout

_BLACK, _WHITE = 0.0, 1.0
# The tones that are compared, as ranks among those far enough from the fade's end. A logo may hold the last twentieth.
_RANKS = torch.tensor([0.1, 0.3, 0.5, 0.7, 0.95])
_FAR_ENOUGH = 0.25
# On 0..1. Tones that move by less than this are only wavering with the exposure.
_SLACK = 8 / 255
# Below the first level a picture is gone, and below the second it holds too few levels to be worth remembering.
_GONE, FAINT = 0.08, 0.25
_UNSEEN, _BARELY_FADED = 1 / 255, 0.85
# Changes of layout, and unevenness among the tones, from which a dimmer picture is less and less like a fade.
_SAME_VIEW, _OTHER_VIEW = 0.1, 0.4
_EVEN, _UNEVEN = 0.3, 0.6
# A picture that is not like a fade becomes the new measure over this time.
_ADAPTING_SECONDS = 4.0

# A fade-in starts when the picture is this far from the blank frame. It is expected to reach the second distance.
_FIRST_LIGHT, _FULL = 5 / 255, 0.95
# A picture that arrives at this level in one step is no fade.
_SUDDEN = 0.5
# A fade-in has ended when it has risen by less than this factor for so long.
_RISE, _PAUSE_SECONDS = 1.02, 0.2
# If it ended short of what was expected, it makes up the rest over this time. The brushwork then takes as long again.
_EASING_SECONDS = 0.4


def _tones(view: Tensor) -> Tensor:
    return luma(view).flatten().sort().values


def _contrast(tones: Tensor) -> float:
    return float(tones[-1 - len(tones) // 20] - tones[len(tones) // 20])


def _remaining(tones: Tensor, full_tones: Tensor, end: float) -> tuple[float, float]:
    """The level of a fade toward `end`, and how unevenly the tones have moved, from 0 to 1.

    In a fade they all move, so the level is that of the tone that has moved least. A dark thing that fills most of
    the view, or a bright one that shrinks, is then no fade.
    """
    now, full = ((each - end).abs().flip(0) if end else each for each in (tones, full_tones))
    furthest = float(full[-1])
    if furthest < _SLACK:
        return 1.0, 0.0
    first = int((full < _FAR_ENOUGH * furthest).sum())
    ranks = first + (_RANKS * (len(full) - first)).long()
    gains = now[ranks] / full[ranks]
    least, most = float(gains.min()), float(gains.max())
    return most / (1 - min(0.5, _SLACK / float(full[ranks[-1]]))), (most - least) / max(1 - least, 1e-6)


@dataclass
class Fade:
    """The state of one shot. Plain values only, so that it can be saved for a resume.

    remaining: the level, by the tones of the shot when it was last unfaded.
    full_tones, full_layout: those of that frame.
    blank: the thumbnail with the least picture in it, while a fade-in may start from it or is under way.
    ceiling: the level of a fade-in. Its end is not known yet, so this goes by how far the picture has come.
    risen, paused: a fade-in's greatest mean distance from `blank`, and the seconds since it last grew.
    """

    toward: float = _BLACK
    remaining: float = 1.0
    full_tones: Tensor | None = None
    full_layout: Tensor | None = None
    blank: Tensor | None = None
    ceiling: float = 1.0
    risen: float = 0.0
    paused: float = 0.0

    @property
    def level(self) -> float:
        return self.remaining * self.ceiling

    @property
    def hides_all(self) -> bool:
        """Styling would not change the frame by a level, so it may be skipped."""
        return self.level < _UNSEEN

    @property
    def opening(self) -> bool:
        """A new picture is fading in, so even a frame that repeats the last may have another level."""
        return self.risen > 0

    def update(self, view: Tensor, seconds: float) -> None:
        """`view` is the frame's thumbnail, and `seconds` the time since the last update."""
        if self.full_tones is None:
            self._take_as_full(view)
        if self.opening or self._starts_opening(view):
            self._open(view, seconds)
        self._follow(view, seconds)
        if is_blank(view) or self.remaining < _GONE:
            self._wait_for_picture(view)
        elif not self.opening and self.remaining > FAINT and self._is_back(view):
            self.blank = None

    def _take_as_full(self, view: Tensor) -> None:
        self.full_tones, self.full_layout = _tones(view), layout(view)

    def _wait_for_picture(self, view: Tensor) -> None:
        """The blank frame is kept while it is the emptiest, so that the slowest fade-in moves away from it."""
        if self.opening and self.remaining >= _GONE:
            return
        end = float(view.mean().round())
        if self.opening or self.blank is None or (view - end).abs().mean() <= (self.blank - end).abs().mean():
            self.blank, self.risen = view, 0.0

    def _is_back(self, view: Tensor) -> bool:
        """Whether the picture that faded out is what is coming in, so that its full tones are known."""
        assert self.full_layout is not None
        if self.blank is None or self.ceiling < 1:
            return False
        light = view - self.blank
        return change(layout(light / light.abs().max().clamp_min(1e-6)), self.full_layout) < _SAME_VIEW

    def _starts_opening(self, view: Tensor) -> bool:
        if self.blank is None or (view - self.blank).abs().max() < _FIRST_LIGHT or self._is_back(view):
            return False
        self.toward, self.ceiling, self.paused = float(self.blank.mean().round()), 0.0, 0.0
        return True

    def _open(self, view: Tensor, seconds: float) -> None:
        assert self.blank is not None
        distance = (view - self.blank).abs()
        if self.paused < _PAUSE_SECONDS and distance.mean() > _RISE * self.risen:
            level = min(1.0, float(distance.max()) / _FULL)
            self.ceiling = 1.0 if level > _SUDDEN and not self.opening else max(self.ceiling, level)
            self.risen, self.paused = float(distance.mean()), 0.0
            self._take_as_full(view)
            return
        eased = ramp(self.paused, _PAUSE_SECONDS, _PAUSE_SECONDS + _EASING_SECONDS)
        self.paused += seconds
        if eased < 1:
            step = (ramp(self.paused, _PAUSE_SECONDS, _PAUSE_SECONDS + _EASING_SECONDS) - eased) / (1 - eased)
            self.ceiling = 1 - (1 - self.ceiling) * (1 - step)
        if self.paused > _PAUSE_SECONDS + 2 * _EASING_SECONDS:
            self.blank, self.risen = None, 0.0

    def _follow(self, view: Tensor, seconds: float) -> None:
        assert self.full_tones is not None and self.full_layout is not None
        tones, ends = _tones(view), (self.toward,) if self.ceiling < 1 else (_BLACK, _WHITE)
        # A fade lowers contrast. Lights that come up raise it, though they too move every tone toward white.
        if self.remaining > _BARELY_FADED and _contrast(tones) > _contrast(self.full_tones) + _FIRST_LIGHT:
            self._take_as_full(view)
        (remaining, unevenness), self.toward = min((_remaining(tones, self.full_tones, end), end) for end in ends)
        self.remaining = min(1.0, remaining)
        if self.remaining < _GONE:
            return
        other_view = ramp(change(layout(self.removed(view)), self.full_layout), _SAME_VIEW, _OTHER_VIEW)
        doubt = 1.0 if self.remaining == 1 else max(other_view, ramp(unevenness, _EVEN, _UNEVEN))
        if self.remaining == 1 and other_view:
            self._take_as_full(view)
        else:
            self.full_tones = tones.lerp(self.full_tones, math.exp(-doubt * seconds / _ADAPTING_SECONDS))

    def removed(self, pixels: Tensor) -> Tensor:
        """A frame or its thumbnail as it would be without the fade, and of the same type."""
        if self.level == 1:
            return pixels
        colours = (to_float(pixels[:, :3]) - self.toward).div_(max(self.level, _UNSEEN)).add_(self.toward).clamp_(0, 1)
        return _with_colours(pixels, colours)

    def applied(self, pixels: Tensor, unfaded: Tensor, styled: Tensor) -> Tensor:
        """The result for `pixels`, given what `removed` made of them and that styled."""
        if self.level == 1:
            return styled
        styling = to_float(styled[:, :3]) - to_float(unfaded[:, :3])
        return _with_colours(pixels, styling.mul_(self.level).add_(to_float(pixels[:, :3])).clamp_(0, 1))


def _with_colours(pixels: Tensor, colours: Tensor) -> Tensor:
    colours = to_bytes(colours) if pixels.dtype == torch.uint8 else colours
    return colours if pixels.shape[1] == 3 else torch.cat([colours, pixels[:, 3:]], 1)
