"""Where one shot ends and the next begins: with a look ahead for clips, and without one for live frames."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain, pairwise
from statistics import median

from torch import Tensor

from ..frames import Frame, Frames
from .thumbnails import change, is_blank, layout, thumbnail

# A picture that comes back within this time, and this many frames, was only hidden by a flash.
REACH = Fraction(3, 10)
MOST_NEIGHBOURS = 8
# A cut changes the layout by this much at least, and by so many times as much as the frames around it do.
_LEAST_CHANGE = 0.2
_TIMES_USUAL = 2.5
# It also lasts: between any frame before it and any after, this share of its change remains.
_LASTING_SHARE = 0.6
# A flash raises the mean level, on 0..1, by this much.
_LEAST_FLASH = 0.08
# Within REACH, a fade-in moves at least this many times as far from the blank frame as its first step did.
_LEAST_RISE = 1.15
# A fade's step repeats at least this share of the one beside it.
_FADE_STEP_SHARE = 0.4


def _is_part_of_fade(before: Sequence[Tensor], after: Sequence[Tensor]) -> bool:
    """Whether the step between two runs goes the same way as the step before or after it, and not much further.

    When all has faded but a subtitle or a logo, the layout changes as it does at a cut.
    """
    step = after[0] - before[-1]
    neighbours = [later - earlier for side in (before[-2:], after[:2]) for earlier, later in pairwise(side)]
    return any((neighbour * step).sum() > _FADE_STEP_SHARE * step.square().sum() for neighbour in neighbours)


def is_jump(before: Sequence[Tensor], after: Sequence[Tensor]) -> bool:
    """Whether the picture changes far more between these two runs of thumbnails than within them."""
    jump = change(layout(before[-1]), layout(after[0])) if before else 0
    if jump < _LEAST_CHANGE or _is_part_of_fade(before, after):
        return False
    usual = median([change(*pair) for side in (before, after) for pair in pairwise(map(layout, side))] or [0])
    return jump > _TIMES_USUAL * usual


def _least_change(before: Sequence[Tensor], after: Sequence[Tensor]) -> float:
    later = [layout(view) for view in after]
    return min(change(one, other) for one in map(layout, before) for other in later)


def _is_cut_from_blank(before: Sequence[Tensor], after: Sequence[Tensor]) -> bool:
    """A picture that follows a blank frame opens a shot, unless it is fading in or was there a moment ago."""
    first, *later = (float((view - before[-1]).abs().mean()) for view in after)
    shown = [view for view in before if not is_blank(view)]
    return max(later) < _LEAST_RISE * first and (not shown or _least_change(shown, after) > _LEAST_CHANGE)


def _is_cut(before: Sequence[Tensor], after: Sequence[Tensor]) -> bool:
    """From thumbnails. `after` starts with the frame's own."""
    if before and is_blank(before[-1]) and not is_blank(after[0]) and len(after) > 1:
        return _is_cut_from_blank(before, after)
    if not is_jump(before, after):
        return False
    jump = _least_change(before[-1:], after[:1])
    return _least_change(before, after) > max(_LEAST_CHANGE, _LASTING_SHARE * jump)


def _is_flash(before: Sequence[Tensor], after: Sequence[Tensor]) -> bool:
    earlier, later = ([float(view.mean()) for view in side] for side in (before, after))
    return bool(earlier) and later[0] - max(min(earlier), min(later)) > _LEAST_FLASH


def with_cuts(frames: Frames) -> Frames:
    """Marks the frames that open a shot, and flashes. It looks only at frames within REACH."""
    past: deque[tuple[Fraction, Tensor]] = deque(maxlen=MOST_NEIGHBOURS)
    coming: deque[tuple[Frame, Tensor]] = deque()
    for newest in chain(frames, [None]):
        while coming and (newest is None or len(coming) == MOST_NEIGHBOURS or newest.time > coming[0][0].time + REACH):
            after = [view for _, view in coming]
            frame, _ = coming.popleft()
            before = [view for end, view in past if end > frame.time - REACH]
            cut = _is_cut(before, after)
            if cut:
                past.clear()
            past.append((frame.end, after[0]))
            yield replace(frame, cut=cut, flash=not cut and _is_flash(before, after))
        if newest is not None:
            coming.append((newest, thumbnail(newest.pixels)))
