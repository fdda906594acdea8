"""A shot's black bars. They start as those of its first frame, taken as a still, and do not come and go."""

from dataclasses import dataclass

from torch import Tensor

from ..bridge import Bars, find_bars, still_there

# Bars that a shot did not start with must stay put for this long, to within so many pixels.
_PROVING_SECONDS = 0.5
_MOST_WAVER = 2
_NONE = (0, 0, 0, 0)


def _alike(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return all(abs(a - b) <= _MOST_WAVER for a, b in zip(one, other, strict=True))


@dataclass
class Letterbox:
    """Plain values only, so that it can be saved for a resume. `seen` are other bars, shown for `seen_for` seconds."""

    kept: tuple[int, ...] = _NONE
    seen: tuple[int, ...] = _NONE
    seen_for: float = 0.0

    @property
    def bars(self) -> Bars:
        return Bars(*self.kept)

    def update(self, pixels: Tensor, unfaded: Tensor, seconds: float, at_once: bool) -> None:
        """`unfaded` is the frame without its fade. `at_once` is for a shot's first frame or fade-in."""
        if any(self.kept) and not still_there(self.bars, pixels):
            self.kept = _NONE
        found = tuple(find_bars(unfaded))
        if _alike(found, self.seen):
            self.seen_for += seconds
        else:
            self.seen, self.seen_for = found, 0.0
        if any(found) and (at_once or (self.seen_for >= _PROVING_SECONDS and not _alike(found, self.kept))):
            self.kept = found
