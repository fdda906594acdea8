"""Where one shot ends and the next begins."""

from collections import deque
from dataclasses import replace
from fractions import Fraction
from itertools import chain, pairwise
from statistics import median

import torch
from torch import Tensor

from .bridge import resize, to_float
from .frames import Frame, Frames

# A picture that comes back within this time, and this many frames, was only hidden by a flash.
REACH = Fraction(3, 10)
_MOST_NEIGHBOURS = 8
_LEAST_CHANGE = 0.2
_TIMES_USUAL = 2.5


def thumbnail(pixels: Tensor) -> Tensor:
    step = max(1, min(pixels.shape[2:]) // 128)
    return resize(to_float(pixels[:, :3, ::step, ::step]), (32, 32)).cpu()


def _layout(pixels: Tensor) -> Tensor:
    """Free of brightness and contrast, so that fades and lightning count for little."""
    small = thumbnail(pixels)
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
    return jump > _TIMES_USUAL * usual and bridge > max(_LEAST_CHANGE, 0.7 * jump)


def with_cuts(frames: Frames) -> Frames:
    """Sets `cut` on each frame that opens a shot. It depends only on frames within REACH, and the neighbours."""
    past: deque[tuple[Fraction, Tensor]] = deque(maxlen=_MOST_NEIGHBOURS)
    coming: deque[tuple[Frame, Tensor]] = deque()
    for newest in chain(frames, [None]):
        while coming and (newest is None or len(coming) == _MOST_NEIGHBOURS or newest.time > coming[0][0].time + REACH):
            frame, layout = coming[0]
            cut = _is_cut([each for end, each in past if end > frame.time - REACH], [each for _, each in coming])
            coming.popleft()
            past.append((frame.end, layout))
            yield replace(frame, cut=cut)
        if newest is not None:
            coming.append((newest, _layout(newest.pixels)))
