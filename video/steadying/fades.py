"""How far a frame has faded to black or white. The fade is taken out before styling and put back after."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

_QUANTILES = torch.tensor([0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0])
# A frame that stays within the first of these of black or white is blank, and within the second is faded.
_BLANK, _DIM = 0.012, 0.15
_FULL = 0.9
_SETTLED_SECONDS = 0.3
_FORGETTING_SECONDS = 6.0


def _remaining(quantiles: Tensor, reference: Tensor, end: float) -> float:
    """It is a fade only if every quantile has moved toward the end, so this takes the one that has moved least."""
    now, before = (quantiles - end).abs(), (reference - end).abs().clamp_min(1e-3)
    return float((now / before)[before >= before.max() / 4].max())


@dataclass
class Fade:
    """A frame is `toward + level * (unfaded - toward)`."""

    level: float = 1.0
    toward: float = 0.0
    # The quantiles of brightness without the fade. A fade-in has none yet, and is `opening` until it stops rising.
    reference: Tensor | None = None
    opening: bool = False
    highest: float = 0.0
    unrisen: float = 0.0

    def update(self, brightness: Tensor, seconds: float) -> None:
        quantiles = brightness.flatten().quantile(_QUANTILES)
        reach = {0.0: float(quantiles[-1]), 1.0: 1 - float(quantiles[0])}
        nearest = min(reach, key=reach.__getitem__)
        if reach[nearest] < _BLANK or (self.reference is None and reach[nearest] < _DIM):
            self.opening, self.toward, self.highest = True, nearest, 0.0
        if self.opening:
            now = reach[self.toward]
            self.unrisen = 0.0 if now > self.highest * 1.01 or now < _BLANK else self.unrisen + seconds
            self.highest, self.opening = max(self.highest, now), self.unrisen < _SETTLED_SECONDS
            self.level = min(1, now / _FULL) if now >= _BLANK else 0.0
            self.reference = self.removed(quantiles) if self.level else None
            return
        reference = quantiles if self.reference is None else self.reference
        levels = {end: _remaining(quantiles, reference, end) for end in reach}
        self.toward = min(levels, key=levels.__getitem__)
        self.level = min(1, levels[self.toward], reach[self.toward] / _DIM)
        self.reference = quantiles.lerp(reference, math.exp(-seconds / _FORGETTING_SECONDS))

    def removed(self, pixels: Tensor) -> Tensor:
        return pixels if self.level == 1 else (pixels - self.toward).div_(self.level).add_(self.toward).clamp_(0, 1)

    def applied(self, pixels: Tensor) -> Tensor:
        return pixels if self.level == 1 else (pixels.clamp(0, 1) - self.toward).mul_(self.level).add_(self.toward)
