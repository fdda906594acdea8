"""Styling the frames of a clip in order, so that the result holds still."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .bridge import Moments, Stylizer, luma, resize, size_of, to_bytes, to_float
from .frames import Frame
from .steadying.fades import Fade
from .steadying.letterbox import Bars, find_bars
from .steadying.motion import Motion, guide_of
from .steadying.shots import thumbnail

# Seconds that moments are remembered, at steadiness 0.5, when the view is fixed and when it has wholly changed.
_FIXED_VIEW_SECONDS, _NEW_VIEW_SECONDS = 8.0, 0.4
_NEW_VIEW_CHANGE = 0.12
_BRUSHWORK_SECONDS = 0.08
# Below this, a fade-in holds too few levels for its moments to be worth remembering.
_TRUSTED_LEVEL = 0.25


@dataclass
class Memory:
    """All that one frame hands to the next. Plain values only, so that it can be saved for a resume."""

    seconds: float = 0.0
    bars: tuple[Bars, Bars] = ((0, 0), (0, 0))
    fade: dict[str, Any] = field(default_factory=dict)
    view: Tensor | None = None
    moments: dict[int, tuple[Tensor, Tensor, Tensor]] = field(default_factory=dict)
    brushwork: tuple[Tensor, Tensor] | None = None
    given: list[Tensor] = field(default_factory=list)
    result: Tensor | None = None

    def saved(self) -> dict[str, Any]:
        """Tensors here are replaced and never changed, so they can be shared."""
        return {**vars(self), "moments": dict(self.moments)}


def morph_shares(count: int, progress: float) -> list[float]:
    """Each style gives way to the next, evenly from progress 0 to 1."""
    place = min(max(progress, 0), 1) * (count - 1)
    return [max(0, 1 - abs(place - index)) for index in range(count)]


class SteadyStylizer:
    def __init__(
        self, stylizer: Stylizer, steadiness: float, morph: bool = False, memory: Memory | None = None
    ) -> None:
        self.stylizer, self.morph, self.memory = copy.copy(stylizer), morph, memory or Memory()
        self.stylizer.transfer = copy.copy(stylizer.transfer)
        self.stylizer.edits = [*stylizer.edits[:-1], self.stylizer.transfer]
        # Every time above is multiplied by this.
        self.patience = steadiness / (1 - 0.95 * steadiness)
        self.motion = Motion() if steadiness and not stylizer.idle else None

    def __call__(self, frame: Frame, masks: Sequence[Tensor] = (), progress: float = 0.0) -> Tensor:
        """`progress` runs from 0 to 1 over the clip, for a morph."""
        if self.stylizer.idle:
            return frame.pixels
        if frame.cut:
            self.memory = Memory()
        memory, transfer = self.memory, self.stylizer.transfer
        if self.morph:
            transfer.shares = morph_shares(len(transfer.shares), progress)
        if frame.flash:
            return self._forgetting(frame.pixels, masks)
        given = [frame.pixels, *masks, torch.tensor(transfer.shares)]
        repeated = len(given) == len(memory.given) and all(
            torch.equal(a, b.to(a.device)) for a, b in zip(given, memory.given, strict=True)
        )
        if memory.result is None or not repeated:
            memory.result, memory.given = self._inside_bars(frame.pixels, masks), given
            memory.seconds = 0.0
        memory.seconds += float(frame.end - frame.time)
        return memory.result.to(frame.pixels.device)

    def _forgetting(self, pixels: Tensor, masks: Sequence[Tensor]) -> Tensor:
        lasting, self.memory = self.memory, Memory(**self.memory.saved())
        result = self._inside_bars(pixels, masks)
        self.memory = lasting
        return result

    def _inside_bars(self, pixels: Tensor, masks: Sequence[Tensor]) -> Tensor:
        memory, (height, width) = self.memory, size_of(pixels)
        if pixels.shape[1] == 3:
            levels = to_bytes(pixels)
            memory.bars = find_bars(levels, 2, memory.bars[0]), find_bars(levels, 3, memory.bars[1])
        (top, bottom), (left, right) = memory.bars
        if not top and not left:
            return self._paint(pixels, masks)
        inside = (..., slice(top, height - bottom), slice(left, width - right))
        result = pixels.clone()
        result[inside] = self._paint(pixels[inside], [resize(mask, (height, width))[inside] for mask in masks])
        return result

    def _kept(self, seconds: float) -> float:
        """The share that is left, since the last frame, of something remembered for `seconds`."""
        return math.exp(-self.memory.seconds / (seconds * self.patience)) if self.patience else 0.0

    def _news(self, view: Tensor) -> float:
        """The weight of this frame's moments. It goes by the median change, which one new object leaves alone."""
        remembered = view if self.memory.view is None else self.memory.view
        turnover = min(1, float((view - remembered).abs().mean(1).median()) / _NEW_VIEW_CHANGE) ** 2
        share = 1 - self._kept(1 / ((1 - turnover) / _FIXED_VIEW_SECONDS + turnover / _NEW_VIEW_SECONDS))
        self.memory.view = remembered.lerp(view, share)
        return share

    def _paint(self, pixels: Tensor, masks: Sequence[Tensor]) -> Tensor:
        memory, canvas = self.memory, self.stylizer.canvas(pixels, masks)
        view, fade = thumbnail(canvas.small), Fade(**memory.fade)
        fade.update(luma(view), memory.seconds)
        memory.fade = vars(fade)
        if fade.opening and fade.level < _TRUSTED_LEVEL:
            memory.view, memory.moments, memory.brushwork = None, {}, None
        if not fade.level:
            return pixels
        share = self._news(fade.removed(view))

        def smooth(region: int, moments: Moments) -> Moments:
            if region in memory.moments:
                known = Moments(*(tensor.cpu() for tensor in memory.moments[region]))
                # A region that was a sliver, as when a masked thing enters, says little about the whole.
                growth = 1 - float(known.count / moments.count.clamp_min(1e-6))
                moments = known.lerp(moments, max(share, growth)) if moments.count > 0 else known
            memory.moments[region] = moments.tensors()
            return moments

        unfaded = copy.copy(canvas)
        unfaded.small = small = fade.removed(to_float(canvas.small.contiguous()))
        painted = self.stylizer.pfn.engine.within_memory(lambda: self.stylizer.paint(unfaded, 0, smooth)).to(
            small.device
        )
        if self.motion:
            change, guide = painted.contiguous().clamp_(0, 1).sub_(small), guide_of(small)
            if memory.brushwork and memory.brushwork[0].shape == change.shape:
                last_change, last_guide = (tensor.to(small.device) for tensor in memory.brushwork)
                change = self.motion.carry(change, guide, last_change, last_guide, self._kept(_BRUSHWORK_SECONDS))
            memory.brushwork, painted = (change, guide), small + change
        return canvas.finish(fade.applied(painted), self.stylizer.keep_colour).to(pixels.device)
