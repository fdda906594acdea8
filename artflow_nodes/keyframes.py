"""Controls that change over a clip, written as text. This module imports no torch.

    strength 0=0 2.5=1; weights 1:00=1,0 100%=0,1

A track names a control, and then gives TIME=VALUE for each keyframe. Between keyframes a value changes evenly, and
before the first and after the last it holds.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from .errors import ArtFlowError, blaming, require_choice

KEYABLE = ("strength", "weights", "detail")
_CLOCK_TIME = re.compile(r"\d+(:[0-5]?\d){1,2}(\.\d*)?")
_TIMECODE = re.compile(r"\d+([:;]\d+){3}")
# Spaces, or a comma that comes just before a time.
_BETWEEN_KEYFRAMES = re.compile(r"\s+|,(?=[^\s,=]+=)")


def seconds(text: str) -> float:
    """As 2.5, 2.5s, 1:30 or 1:02:03. A timecode is refused, since what it means depends on the clip."""
    text = text.strip().removesuffix("s")
    if ":" in text and not _CLOCK_TIME.fullmatch(text):
        raise ValueError("its time is not seconds, M:SS or H:MM:SS")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


class Keyframe(NamedTuple):
    """`time` is in seconds, or if `is_share`, from 0 to 1 of the clip."""

    time: float
    is_share: bool
    values: tuple[float, ...]


def _keyframe(text: str) -> Keyframe:
    with blaming(f"keyframe {text}", "must be TIME=VALUE, as in 2.5=1, 1:30=1 or 50%=1", ValueError):
        when, values = text.split("=")
        is_share = when.endswith("%")
        time = float(when[:-1]) / 100 if is_share else seconds(when)
        if not 0 <= time < math.inf or (is_share and time > 1):
            raise ValueError("its time is out of range")
        return Keyframe(time, is_share, tuple(map(float, values.split(","))))


@lru_cache(16)
def tracks_in(text: str) -> dict[str, list[Keyframe]]:
    """By the name of their control. A semicolon or a new line ends a track."""
    if timecode := _TIMECODE.search(text):
        raise ArtFlowError(f"keyframe {timecode[0]}: is a timecode; give seconds or M:SS from the output's start")
    tracks = {}
    for track in filter(str.strip, re.split(r"[;\r\n]", text.lower())):
        closed_up = re.sub(r"\s*([=,])\s*|\s+(?=%)", r"\1", track.strip())
        name, *keyframes = _BETWEEN_KEYFRAMES.split(closed_up)
        name = name.removesuffix(":")
        require_choice("a control with keyframes", name, KEYABLE)
        if name in tracks or not keyframes:
            raise ArtFlowError(f"{name} needs one track of keyframes, as in `{name} 0=... 2.5=...`")
        tracks[name] = [_keyframe(each) for each in keyframes]
    return tracks


def values_at(track: Sequence[Keyframe], progress: float, length: float) -> tuple[float, ...]:
    """At `progress`, from 0 to 1, through a clip whose last frame comes `length` seconds after its first.

    >>> values_at(tracks_in("strength 1=0 100%=2")["strength"], progress=0.4, length=5)
    (0.5,)
    """
    timed = sorted(((each.time * (length if each.is_share else 1), each.values) for each in track), key=lambda x: x[0])
    now = progress * length
    place = bisect_right([time for time, _ in timed], now)
    if place in (0, len(timed)):
        return timed[max(0, place - 1)][1]
    (start, before), (end, after) = timed[place - 1 : place + 1]
    share = (now - start) / (end - start)
    return tuple(a + share * (b - a) for a, b in zip(before, after, strict=True))
