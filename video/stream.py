"""Styling the frames of a clip in order, so that the result holds still. Files and nodes are loops around this."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import torch
from torch import Tensor

from .bridge import (
    AnyPicture,
    ArtFlowError,
    Bars,
    ClipOptions,
    Controls,
    Past,
    Replays,
    Scene,
    Stylizer,
    canvas_for,
    checked_masks,
    like,
    need_network,
    paint,
    pixels_of,
    replaying,
    require_range,
    to_float,
)
from .frames import Frame
from .steadying.fades import FAINT, Fade
from .steadying.letterbox import Letterbox
from .steadying.motion import find_motion, guide_of, toward_last
from .steadying.shots import MOST_NEIGHBOURS, is_jump
from .steadying.thumbnails import is_blank, thumbnail

# Seconds that moments are remembered, at steadiness 0.5, when the view is fixed and when it has wholly changed.
_FIXED_VIEW_SECONDS, _NEW_VIEW_SECONDS = 8.0, 0.4
# On 0..1: the change in a typical pixel at which the view has wholly changed.
_NEW_VIEW_CHANGE = 0.12
# When the whole view brightens or darkens, moments lag by at most this share of its deviation, or by one level.
_MOST_LAG = 0.2
_BRUSHWORK_SECONDS = 0.12


@dataclass
class Memory:
    """All that one frame hands to the next. Plain values only, so that it can be saved for a resume.

    Its tensors, lists and dictionaries are replaced and never changed, so a shallow copy is a snapshot.

    seconds: since the last frame that was painted.
    letterbox, fade: the fields of a `Letterbox` and a `Fade`.
    recent: thumbnails of the last few frames, when the stream finds cuts itself.
    view: a thumbnail of what the moments in `fit` remember.
    brushwork: the change that styling made at the working size, and the guide by which motion is found.
    given, controls, result: the last frame with its masks, its controls, and what came of them.
    """

    seconds: float = 0.0
    letterbox: dict[str, Any] = field(default_factory=dict)
    fade: dict[str, Any] = field(default_factory=dict)
    recent: list[Tensor] = field(default_factory=list)
    view: Tensor | None = None
    fit: dict[str, Tensor] = field(default_factory=dict)
    brushwork: tuple[Tensor, Tensor] | None = None
    given: list[Tensor] = field(default_factory=list)
    controls: tuple[Any, ...] = ()
    result: Tensor | None = None

    def saved(self) -> dict[str, Any]:
        return dict(vars(self))

    def forget_painting(self) -> None:
        self.view, self.fit, self.brushwork = None, {}, None


class Stream:
    """Styles frames one at a time, and steadies each by those before it. It never waits for a later frame.

    `fps` is the rate at which the frames come. A stream follows one sequence of frames, in constant memory.

    >>> from artflow_nodes import Stylizer, load_pfn, read_picture
    >>> stylizer = Stylizer(load_pfn("fast"), "examples/hokusai_great_wave.jpg")
    >>> photo = read_picture("examples/photo_coffee.jpg")
    >>> pan = [photo[:, :, 100:220, left : left + 160] for left in range(0, 8, 2)]
    >>> stream = Stream(stylizer, fps=30)
    >>> results = [stream.push(frame) for frame in pan]
    >>> tuple(results[-1].shape), results[-1].dtype
    ((1, 3, 120, 160), torch.uint8)
    >>> results[0].equal(stylizer(pan[0]))
    True
    """

    def __init__(self, stylizer: Stylizer, fps: float = ClipOptions.fps, *, memory: Memory | None = None) -> None:
        if not isinstance(stylizer, Stylizer):
            raise ArtFlowError(f"a stream needs a Stylizer, not a {type(stylizer).__name__}")
        self.stylizer, self.memory = stylizer, memory or Memory()
        self.fps, self._replays = float(ClipOptions(fps=fps).fps), Replays()

    def push(
        self,
        frame: AnyPicture | Frame,
        controls: Controls | None = None,
        mask: Tensor | Sequence[Tensor] | None = None,
        *,
        seconds: float | None = None,
        cut: bool | None = None,
        **changes: Any,
    ) -> Any:
        """The next frame, styled and steady, and of the same size and type.

        frame: one picture, as a `Stylizer` takes it. Its memory may be reused afterwards.
        controls, changes: for this frame alone. By default, the stylizer's own.
        mask: one mask, or one for each style.
        seconds: the time since the last frame, if that was not 1 / fps.
        cut: whether a new shot starts here. By default the stream tells by itself.
        """
        if not isinstance(controls, Controls | None):
            raise ArtFlowError(f"controls must be a Controls, not a {type(controls).__name__}")
        controls, masks = (controls or self.stylizer.controls).changed(**changes), checked_masks(mask)
        if isinstance(frame, Frame):
            return self._push_marked(frame, controls, masks)
        pixels = pixels_of(frame)
        if any(len(each) != 1 for each in (pixels, *masks)):
            raise ArtFlowError("a stream takes one frame at a time, not a batch of frames or masks")
        seconds = 1 / self.fps if seconds is None else seconds
        require_range("seconds", seconds, 0, math.inf)
        # Copies go in and out, since the stream remembers both, and a camera fills the same buffer again.
        pixels = pixels.clone() if pixels.dtype == torch.uint8 else pixels.to(torch.float32, copy=True)
        return like(frame, self._push_live(pixels, controls, [each.clone() for each in masks], seconds, cut).clone())

    def _push_marked(self, frame: Frame, controls: Controls, masks: Sequence[Tensor]) -> Tensor:
        """A frame of a clip, whose cuts and flashes were found by looking ahead."""
        if frame.cut:
            self.memory = Memory()
        if frame.flash:
            return Stream(self.stylizer, memory=Memory(**self.memory.saved()))._next(frame.pixels, controls, masks)
        result = self._next(frame.pixels, controls, masks)
        self.memory.seconds += float(frame.end - frame.time)
        return result

    def _push_live(
        self, pixels: Tensor, controls: Controls, masks: Sequence[Tensor], seconds: float, cut: bool | None
    ) -> Tensor:
        memory, view = self.memory, thumbnail(pixels)
        if cut is None:
            # A fade starts and ends in blank frames, and `Fade` sees to those.
            fading = is_blank(view) or Fade(**memory.fade).blank is not None
            cut = not fading and is_jump(memory.recent, [view])
        if cut or (memory.given and memory.given[0].shape != pixels.shape):
            self.memory = Memory()
        is_repeat = bool(memory.recent) and torch.equal(view, memory.recent[-1])
        self.memory.recent = memory.recent if is_repeat else [*memory.recent, view][-MOST_NEIGHBOURS:]
        self.memory.seconds += seconds
        return self._next(pixels, controls, masks)

    def _next(self, pixels: Tensor, controls: Controls, masks: Sequence[Tensor]) -> Tensor:
        if all(step.idle for step in self.stylizer.steps(controls, len(masks))):
            return pixels
        memory, given = self.memory, [pixels, *masks]
        if memory.result is None or Fade(**memory.fade).opening or not self._repeats(given, controls):
            with replaying(self._replays):
                memory.result = self._styled(pixels, controls, masks)
            memory.given, memory.controls, memory.seconds = given, astuple(controls), 0.0
        return memory.result.to(pixels.device)

    def _repeats(self, given: list[Tensor], controls: Controls) -> bool:
        if astuple(controls) != self.memory.controls or len(given) != len(self.memory.given):
            return False
        return all(
            now.dtype == last.dtype and torch.equal(now, last.to(now.device))
            for now, last in zip(given, self.memory.given, strict=True)
        )

    def _styled(self, pixels: Tensor, controls: Controls, masks: Sequence[Tensor]) -> Tensor:
        """A fade is taken out before painting and put back after, and bars are not painted."""
        memory = self.memory
        letterbox, fade = Letterbox(**memory.letterbox), Fade(**memory.fade)
        last_bars, was_faint = letterbox.bars, not fade.opening or fade.ceiling < FAINT
        view = thumbnail(last_bars.inside(pixels))
        fade.update(view, memory.seconds)
        unfaded = fade.removed(pixels)
        letterbox.update(pixels, unfaded, memory.seconds, at_once=memory.result is None or fade.opening)
        if letterbox.bars != last_bars or (fade.opening and was_faint):
            memory.forget_painting()
        if letterbox.bars != last_bars:
            view = thumbnail(letterbox.bars.inside(pixels))
        if letterbox.bars != last_bars and not fade.opening:
            fade, unfaded = Fade(), pixels
            fade.update(view, 0.0)
        memory.letterbox, memory.fade = vars(letterbox), vars(fade)
        if fade.hides_all:
            return pixels
        # A fade-in has only just shown what there is, and the end of a fade-out shows too little to learn from.
        if fade.opening:
            memory.view, news = None, 1.0
        else:
            news = self._news(fade.removed(view), controls.steadiness) if fade.level >= FAINT else 0.0
        new_tones = fade.opening or astuple(controls) != memory.controls
        return fade.applied(pixels, unfaded, self._painted(unfaded, letterbox.bars, controls, masks, news, new_tones))

    def _kept(self, seconds: float, steadiness: float) -> float:
        """The share that is left, since the last frame, of something remembered for `seconds`."""
        patience = steadiness / (1 - 0.95 * steadiness)
        return math.exp(-self.memory.seconds / (seconds * patience)) if patience else 0.0

    def _news(self, view: Tensor, steadiness: float) -> float:
        """The weight of this frame's moments. It goes by the median change, which one new object leaves alone."""
        remembered = view if self.memory.view is None else self.memory.view
        turnover = min(1, float((view - remembered).abs().mean(1).median()) / _NEW_VIEW_CHANGE) ** 2
        seconds = 1 / ((1 - turnover) / _FIXED_VIEW_SECONDS + turnover / _NEW_VIEW_SECONDS)
        lag, most_lag = abs(float((view - remembered).median())), max(_MOST_LAG * float(view.std()), 1 / 255)
        share = 1 - min(self._kept(seconds, steadiness), most_lag / max(lag, most_lag))
        self.memory.view = remembered.lerp(view, share)
        return share

    def _painted(
        self, pixels: Tensor, bars: Bars, controls: Controls, masks: Sequence[Tensor], news: float, new_tones: bool
    ) -> Tensor:
        memory, pfn = self.memory, self.stylizer.pfn
        steps = self.stylizer.steps(controls)
        canvas = canvas_for(pfn, pixels, masks, steps, controls, bars)
        if not need_network(steps):  # A grade has no brushwork to carry.
            scene = canvas.scene(pfn)
            paint([scene], self.stylizer.steps(controls, len(masks), Past(memory.fit, news)))
            memory.fit, memory.brushwork = scene.fit.memory if scene.fit else {}, None
            return canvas.finish(scene, controls.keep_colour).to(pixels.device)
        small = to_float(canvas.small.contiguous())
        if memory.brushwork and (memory.brushwork[0].shape != small.shape or not controls.steadiness):
            memory.forget_painting()
        guide, motion, past = guide_of(small), None, None
        if memory.brushwork:
            motion = find_motion(guide, memory.brushwork[1].to(small.device))
            past = Past(memory.fit, news, motion.flow, motion.trust)

        def painted() -> Scene:
            scene = canvas.scene(pfn)
            paint([scene], self.stylizer.steps(controls, len(masks), past))
            return scene

        scene = pfn.engine.within_memory(painted)
        change = scene.pixels.clamp(0, 1).contiguous().sub_(small)
        if motion and memory.brushwork:
            share = self._kept(_BRUSHWORK_SECONDS * (scene.fit.shimmer if scene.fit else 1), controls.steadiness)
            change.add_(toward_last(motion, change, memory.brushwork[0].to(small.device), new_tones), alpha=share)
            scene.repaint(small + change)
        memory.fit, memory.brushwork = scene.fit.memory if scene.fit else {}, (change, guide)
        return canvas.finish(scene, controls.keep_colour).to(pixels.device)
