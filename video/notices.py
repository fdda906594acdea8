"""What to tell the user about a clip that could be styled, but is not all that it should be."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import pairwise

from .reading import Source, Trim

_MOST_TIMES_NAMED = 5
# Seconds. One lost packet spoils the frames after it too, and is still one glitch.
_SAME_GLITCH = 1


def _listed(items: list[str]) -> str:
    more = len(items) - _MOST_TIMES_NAMED
    return ", ".join(items[:_MOST_TIMES_NAMED]) + (f" and {more} more" if more > 0 else "")


def flaws(source: Source, trim: Trim, patched: Iterable[Fraction]) -> Iterator[str]:
    """`patched` holds the times of the frames that the decoder had to patch up."""
    damage = sorted(time for time in (*source.damage, *patched) if trim.clamped(time) == time)
    glitches = damage[:1] + [time for before, time in pairwise(damage) if time - before > _SAME_GLITCH]
    if source.stops_abruptly and trim.limit != trim.end:
        glitches = [time for time in glitches if time < trim.end - Fraction(2) / source.rate]
        yield f"stops abruptly at {float(trim.end):.1f} s; all that is there was styled"
    if glitches:
        times = _listed([f"{float(time):.1f} s" for time in glitches])
        yield f"is damaged near {times}; it was styled as a player shows it"
    numbers = (source.frame_numbers or [])[trim.skipped :][: trim.count]
    gaps = [str(number) for number, following in pairwise(numbers) if following > number + 1]
    if gaps and len(gaps) < len(numbers) - 1:  # A gap after every frame is only a step, as in 10, 20, 30.
        yield f"frame numbers are missing after {_listed(gaps)}"
