"""Finding a position on Earth in text. Drones and dashboard cameras log theirs as subtitles."""

import re
from typing import Any

_POSITION = re.compile(
    r"""
      \b(?:gps|home|rtk) \s* [(:=\[] [\s(]* [nsew]? \s* [-+]?\d+[.,]\d           # GPS (8.5417, 47.3769, 19)
    | (?<![a-z])(?:gps_?)?(?:lat|lon|lng|long|latitude|longt?itude) ["']? \s* [:=]? [\s"']* [nsew]? \s* [-+]?\d+[.,]\d\d
    | g[pnlab](?:rmc|gga|gll),                                                    # NMEA sentences
    | (?<![\d.]) \d{1,5}\.\d{4,} \D{1,24} \d{1,5}\.\d{4,}                         # 47.3769, 8.5417
    | (?<![\d.]) \d{1,3}\.\d\d+ \D{0,2} [ns] \b \D{0,8} \d{1,3}\.\d\d+ \D{0,2} [ew] \b    # 47.37N 8.54E
    | \b[ns] \W{0,2} \d{1,4}\.\d\d+ \W{1,4} [ew] \W{0,2} \d{1,5}\.\d\d            # N47.37 E8.54
    | \d \s* (?:°|º|\ufffd|deg) \s* \d{1,2} (?:\.\d+)? \s* ['\u2032\u2019]        # 47°22'36"N
    | [-+]\d\d\.\d+ [-+]\d{3}\.\d                                                 # ISO 6709: +47.37+008.54/
    """,
    re.IGNORECASE | re.VERBOSE,
)
# ASS places text with precise numbers too, as in {\pos(123.4567,234.5678)}.
_ASS_OVERRIDES = re.compile(r"\{\\p[1-9][^{}]*\}[^{]*|\{\\[^{}]*\}")
_CONTROL_CHARACTERS = re.compile(rb"[\x00-\x08\x0e-\x1f]")
# The boxes that may follow the text in an MP4's subtitle. Cameras put their own binary records there.
_TEXT_BOXES = (b"styl", b"hlit", b"hclr", b"krok", b"dlay", b"href", b"tbox", b"blnk", b"twrp", b"encd")
_UTF16_MARK = b"\xfe\xff"
TEXT_CODECS = ("subrip", "ass", "webvtt", "mov_text")


def holds_position(text: str) -> bool:
    return bool(_POSITION.search(_ASS_OVERRIDES.sub("", text)))


def is_private(packet: Any) -> bool:
    """Whether a subtitle holds a position, or binary data that might."""
    codec, data = packet.stream.codec_context.codec.canonical_name, bytes(packet)
    if codec not in TEXT_CODECS:
        return False
    if codec == "mov_text":
        end = 2 + int.from_bytes(data[:2], "big")
        data, boxes = data[2:end], data[end:]
        if any(boxes) and boxes[4:8] not in _TEXT_BOXES:
            return True
        data = data.decode("utf-16", "replace").encode() if data.startswith(_UTF16_MARK) else data
    return bool(_CONTROL_CHARACTERS.search(data.rstrip(b"\0"))) or holds_position(data.decode(errors="replace"))
