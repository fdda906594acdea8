"""Where one shot ends and the next begins."""

from collections import deque
from dataclasses import replace
from fractions import Fraction
from itertools import chain, pairwise
from statistics import median

import torch
from torch import Tensor

from ..bridge import resize, to_float
from ..frames import Frame, Frames

# A picture that comes back within this time, and this many frames, was only hidden by a flash.
REACH = Fraction(3, 10)
_MOST_NEIGHBOURS = 8
_LEAST_CHANGE = 0.2
_TIMES_USUAL = 2.5
_LEAST_FLASH = 0.08


def thumbnail(pixels: Tensor) -> Tensor:
    step = max(1, min(pixels.shape[2:]) // 128)
    return resize(to_float(pixels[:, :3, ::step, ::step]), (32, 32)).cpu()


def _layout(small: Tensor) -> Tensor:
    """Free of brightness and contrast, so that fades and lightning count for little."""
    return (small - small.mean()) / (small.var() + 0.02**2).sqrt()


def _change(a: Tensor, b: Tensor) -> float:
    """1 less the correlation."""
    return float(torch.dist(a, b)) ** 2 / (2 * a.numel())


def _is_cut(before: list[Tensor], after: list[Tensor]) -> bool:
    jump = _change(before[-1], after[0]) if before else 0
    if jump < _LEAST_CHANGE:
        return False
    usual = median([_change(*pair) for side in (before, after) for pair in pairwise(side)] or [0])
    bridge = min(_change(a, b) for a in before for b in after)
    return jump > _TIMES_USUAL * usual and bridge > max(_LEAST_CHANGE, 0.6 * jump)


def _is_flash(before: list[float], after: list[float]) -> bool:
    """From mean levels. `after` starts with the frame's own."""
    return bool(before) and after[0] - max(min(before), min(after)) > _LEAST_FLASH


def with_cuts(frames: Frames) -> Frames:
    """Marks the frames that open a shot, and flashes. It looks only at frames within REACH."""
    past: deque[tuple[Fraction, Tensor, float]] = deque(maxlen=_MOST_NEIGHBOURS)
    coming: deque[tuple[Frame, Tensor, float]] = deque()
    for newest in chain(frames, [None]):
        while coming and (newest is None or len(coming) == _MOST_NEIGHBOURS or newest.time > coming[0][0].time + REACH):
            frame, layout, level = coming[0]
            recent = [each for each in past if each[0] > frame.time - REACH]
            cut = _is_cut([each[1] for each in recent], [each[1] for each in coming])
            flash = _is_flash([each[2] for each in recent], [each[2] for each in coming])
            coming.popleft()
            if cut:
                past.clear()
            past.append((frame.end, layout, level))
            yield replace(frame, cut=cut, flash=flash)
        if newest is not None:
            small = thumbnail(newest.pixels)
            coming.append((newest, _layout(small), float(small.mean())))
