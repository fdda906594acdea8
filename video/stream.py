"""Styling the frames of a clip in order, so that the result holds still. Files and nodes are loops around this."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import torch
from torch import Tensor

from .bridge import Controls, Past, Scene, Stylizer, canvas_for, luma, paint, resize, size_of, to_bytes, to_float
from .frames import Frame
from .steadying.fades import Fade
from .steadying.letterbox import Bars, find_bars
from .steadying.motion import Motion, guide_of
from .steadying.shots import thumbnail

# Seconds that moments are remembered, at steadiness 0.5, when the view is fixed and when it has wholly changed.
_FIXED_VIEW_SECONDS, _NEW_VIEW_SECONDS = 8.0, 0.4
_NEW_VIEW_CHANGE = 0.12
_BRUSHWORK_SECONDS = 0.12
# Below this, a fade-in holds too few levels for its moments to be worth remembering.
_TRUSTED_LEVEL = 0.25


@dataclass
class Memory:
    """All that one frame hands to the next. Plain values only, so that it can be saved for a resume.

    Its tensors and dictionaries are replaced and never changed, so a shallow copy is a snapshot.
    """

    seconds: float = 0.0
    bars: tuple[Bars, Bars] = ((0, 0), (0, 0))
    fade: dict[str, Any] = field(default_factory=dict)
    view: Tensor | None = None
    fit: dict[str, Tensor] = field(default_factory=dict)
    brushwork: tuple[Tensor, Tensor] | None = None
    given: list[Tensor] = field(default_factory=list)
    controls: tuple[Any, ...] = ()
    result: Tensor | None = None

    def saved(self) -> dict[str, Any]:
        return dict(vars(self))


class Stream:
    """`push` takes each frame in turn, and gives it back styled and steady."""

    def __init__(self, stylizer: Stylizer, memory: Memory | None = None) -> None:
        self.stylizer, self.memory = stylizer, memory or Memory()

    def push(self, frame: Frame, controls: Controls | None = None, masks: Sequence[Tensor] = ()) -> Tensor:
        """`controls` are the stylizer's own unless given. For a morph, pass `Controls.at` this frame's progress."""
        controls = controls or self.stylizer.controls
        if all(step.idle for step in self.stylizer.steps(controls, len(masks))):
            return frame.pixels
        if frame.cut:
            self.memory = Memory()
        if frame.flash:
            return Stream(self.stylizer, Memory(**self.memory.saved()))._inside_bars(frame.pixels, controls, masks)
        memory, given = self.memory, [frame.pixels, *masks]
        if memory.result is None or not self._repeats(given, controls):
            memory.result = self._inside_bars(frame.pixels, controls, masks)
            memory.given, memory.controls, memory.seconds = given, astuple(controls), 0.0
        memory.seconds += float(frame.end - frame.time)
        return memory.result.to(frame.pixels.device)

    def _repeats(self, given: list[Tensor], controls: Controls) -> bool:
        if astuple(controls) != self.memory.controls or len(given) != len(self.memory.given):
            return False
        return all(torch.equal(now, last.to(now.device)) for now, last in zip(given, self.memory.given, strict=True))

    def _inside_bars(self, pixels: Tensor, controls: Controls, masks: Sequence[Tensor]) -> Tensor:
        memory, (height, width) = self.memory, size_of(pixels)
        if pixels.shape[1] == 3:
            levels = to_bytes(pixels)
            memory.bars = find_bars(levels, 2, memory.bars[0]), find_bars(levels, 3, memory.bars[1])
        (top, bottom), (left, right) = memory.bars
        if not top and not left:
            return self._paint(pixels, controls, masks)
        inside = (..., slice(top, height - bottom), slice(left, width - right))
        result = pixels.clone()
        result[inside] = self._paint(
            pixels[inside], controls, [resize(mask, (height, width))[inside] for mask in masks]
        )
        return result

    def _kept(self, seconds: float, steadiness: float) -> float:
        """The share that is left, since the last frame, of something remembered for `seconds`."""
        patience = steadiness / (1 - 0.95 * steadiness)
        return math.exp(-self.memory.seconds / (seconds * patience)) if patience else 0.0

    def _news(self, view: Tensor, steadiness: float) -> float:
        """The weight of this frame's moments. It goes by the median change, which one new object leaves alone."""
        remembered = view if self.memory.view is None else self.memory.view
        turnover = min(1, float((view - remembered).abs().mean(1).median()) / _NEW_VIEW_CHANGE) ** 2
        seconds = 1 / ((1 - turnover) / _FIXED_VIEW_SECONDS + turnover / _NEW_VIEW_SECONDS)
        share = 1 - self._kept(seconds, steadiness)
        self.memory.view = remembered.lerp(view, share)
        return share

    def _paint(self, pixels: Tensor, controls: Controls, masks: Sequence[Tensor]) -> Tensor:
        memory, pfn = self.memory, self.stylizer.pfn
        canvas = canvas_for(pfn, pixels, masks, self.stylizer.steps(controls), controls)
        view, fade = thumbnail(canvas.small), Fade(**memory.fade)
        fade.update(luma(view), memory.seconds)
        memory.fade = vars(fade)
        if fade.opening and fade.level < _TRUSTED_LEVEL:
            memory.view, memory.fit, memory.brushwork = None, {}, None
        if not fade.level:
            return pixels
        news = self._news(fade.removed(view), controls.steadiness)
        small = fade.removed(to_float(canvas.small.contiguous()))
        guide, motion, past = guide_of(small), None, Past(memory.fit, news)
        if memory.brushwork and memory.brushwork[0].shape == small.shape and controls.steadiness:
            motion = Motion(guide, memory.brushwork[1].to(small.device))
            past = Past(memory.fit, news, motion.flow, motion.trust)

        def painted() -> Scene:
            scene = canvas.scene(pfn, source=small)
            paint([scene], self.stylizer.steps(controls, len(masks), past))
            return scene

        scene = pfn.engine.within_memory(painted)
        memory.fit = scene.fit.memory if scene.fit else {}
        change = scene.pixels.clamp(0, 1).contiguous().sub_(small)
        if motion and memory.brushwork:
            share = self._kept(_BRUSHWORK_SECONDS * (scene.fit.shimmer if scene.fit else 1), controls.steadiness)
            change = motion.carry(change, memory.brushwork[0].to(small.device), share)
        memory.brushwork = change, guide
        scene.source = canvas.small
        scene.repaint(fade.applied(small + change))
        return canvas.finish(scene, controls.keep_colour).to(pixels.device)
