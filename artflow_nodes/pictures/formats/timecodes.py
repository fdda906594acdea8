"""Timecodes as DPX and EXR store them: 32 bits, with a decimal digit in every four (SMPTE 12M)."""

import re

# The bits that are digits. The others are flags.
_DIGITS, _DROP_FRAME = 0x3F7F7F3F, 0x40
_VALID = re.compile(r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d[:;][0-3]\d", re.ASCII)


def unpacked(bits: int) -> str:
    """Empty if they are no timecode, as when a DPX fills them with ones to say that it has none."""
    hours, minutes, seconds, frames = (f"{each:02x}" for each in (bits & _DIGITS).to_bytes(4, "big"))
    text = f"{hours}:{minutes}:{seconds}{';' if bits & _DROP_FRAME else ':'}{frames}"
    return text if _VALID.fullmatch(text) else ""


def packed(timecode: str) -> int | None:
    """None if it is empty, or does not fit."""
    if not _VALID.fullmatch(timecode):
        return None
    return int(re.sub("[:;]", "", timecode), 16) | _DROP_FRAME * (";" in timecode)
