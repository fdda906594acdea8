"""SMPTE timecodes, such as 01:00:00:12, or 01:00:00;12 in drop-frame counting.

At 29.97 frames a second, drop-frame counting keeps up with the clock by skipping the labels ;00 and ;01 at the start
of each minute, except every tenth. No frames are dropped.
"""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

from ..bridge import ArtFlowError

_FIELDS = re.compile(r"([01]?\d|2[0-3])[:;]([0-5]?\d)[:;]([0-5]?\d)([:;])(\d{1,3})")
_MINUTES_A_DAY = 24 * 60


@dataclass(frozen=True)
class Timecode:
    """`frame` counts from midnight, and `labels` is the frame rate as a whole number.

    >>> str(Timecode.parse("00:00:59;29", Fraction(30000, 1001)).after(1))
    '00:01:00;02'
    """

    frame: int
    labels: int
    drops: bool

    @classmethod
    def parse(cls, text: str, rate: Fraction, drops: bool | None = None) -> "Timecode":
        """`drops` overrides the separator, since people type colons for either kind."""
        fields, labels = _FIELDS.fullmatch(text.strip()), max(1, round(rate))
        if not fields or int(fields[5]) >= labels:
            raise ArtFlowError(f"{text} is not a timecode (HH:MM:SS:FF) at {float(rate):g} frames a second")
        hours, minutes, seconds, frames = map(int, fields.group(1, 2, 3, 5))
        midnight = cls(0, labels, (fields[4] == ";" if drops is None else drops) and labels % 30 == 0)
        timecode = midnight.after(midnight._frame_at(60 * hours + minutes, seconds * labels + frames))
        if minutes % 10 and seconds * labels + frames < midnight._skipped:
            raise ArtFlowError(f"{text} is skipped by drop-frame timecode")
        return timecode

    @property
    def _skipped(self) -> int:
        """Labels left out in a minute: 2 at 29.97 frames a second, and 4 at 59.94."""
        return self.labels // 15 if self.drops else 0

    def _frame_at(self, minute: int, label: int = 0) -> int:
        return 60 * self.labels * minute + label - self._skipped * (minute - minute // 10)

    def after(self, frames: int) -> "Timecode":
        return replace(self, frame=(self.frame + frames) % self._frame_at(_MINUTES_A_DAY))

    def frames_since(self, other: "Timecode") -> int:
        """The shorter way round the clock, as a take may run past midnight."""
        day = self._frame_at(_MINUTES_A_DAY)
        return (self.frame - other.frame + day // 2) % day - day // 2

    def __str__(self) -> str:
        tens, rest = divmod(self.frame, self._frame_at(10))
        minute = 10 * tens + max(0, rest - self._skipped) // (60 * self.labels - self._skipped)
        seconds, frames = divmod(self.frame - self._frame_at(minute), self.labels)
        return f"{minute // 60:02}:{minute % 60:02}:{seconds:02}{';' if self.drops else ':'}{frames:02}"
