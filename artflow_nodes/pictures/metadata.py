"""The few facts that pass from an input to its output.

They are picked out and written afresh, never copied in blocks. So nothing else can leak: no position, no serial
number, and no thumbnail of the unstyled picture.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from numbers import Real
from typing import Any
from xml.parsers import expat
from xml.sax.saxutils import escape

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

Resolution = tuple[float, float]

# Keeps the EXIF and XMP blocks within the 64 kB that a JPEG has for each.
_MOST_CHARACTERS = 4000
_EXIF_VERSION = b"0231"
_MOST_DPI = 65_535
# What programs write when they have not been told a resolution.
_PLACEHOLDER_DPI = (72, 96)
_INCH, _CENTIMETRE = 2, 3
_CENTIMETRES_PER_INCH = 2.54
_IPTC_DATE, _IPTC_TIME, _IPTC_AUTHOR, _IPTC_COPYRIGHT = 55, 60, 80, 116
_IPTC_HEAD = struct.Struct(">BBBH")
_IPTC_MARKER, _IPTC_APPLICATION_RECORD = 0x1C, 2
_XMP_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
}
_XMP_PACKET = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">{}</x:xmpmeta><?xpacket end="w"?>'
)
_XMP_KEPT = ("dc:creator", "dc:rights", "exif:DateTimeOriginal", "photoshop:DateCreated")
# EXIF, XMP and IPTC punctuate a date differently, and the last two may leave out the time.
_DATE = re.compile(
    r"(\d{4})[:-]?(\d\d)[:-]?(\d\d)(?:[ T](\d\d):?(\d\d):?(\d\d)?(?:\.\d+)?(?:(Z)|([+-]\d\d):?(\d\d))?)?", re.ASCII
)
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]+")


@dataclass(frozen=True)
class Metadata:
    """`dpi` is across and down. `timecode` is a frame's, as HH:MM:SS:FF, and only DPX and EXR hold it."""

    dpi: Resolution | None = None
    author: str = ""
    copyright: str = ""
    captured: datetime | None = None
    timecode: str = ""

    def credit_tags(self) -> dict[int, bytes]:
        """For the main directory of TIFF and EXIF. As bytes, since libraries refuse or garble text beyond ASCII."""
        texts = {Tag.Artist: self.author, Tag.Copyright: self.copyright}
        return {tag.value: text.encode() for tag, text in texts.items() if text}

    def capture_tags(self) -> dict[int, str | bytes]:
        """For the camera's directory, which the main one points to."""
        if not self.captured:
            return {}
        stamp = self.captured.isoformat(" ", "seconds")
        day, time, zone = stamp[:10], stamp[10:19], stamp[19:]
        tags: dict[int, str | bytes] = {
            Tag.ExifVersion: _EXIF_VERSION,
            Tag.DateTimeOriginal: day.replace("-", ":") + time,
        }
        return tags | {Tag.OffsetTimeOriginal: zone} if zone else tags

    def exif(self) -> bytes:
        exif = Image.Exif()
        exif.update(self.credit_tags())
        if self.captured:
            exif[IFD.Exif] = self.capture_tags()
        if self.dpi:
            exif.update({Tag.XResolution: self.dpi[0], Tag.YResolution: self.dpi[1], Tag.ResolutionUnit: _INCH})
        return exif.tobytes() if exif else b""

    def xmp(self) -> bytes:
        """The same texts again, as photo managers look here first."""
        properties = ""
        if self.author:
            properties += f"<dc:creator><rdf:Seq><rdf:li>{escape(self.author)}</rdf:li></rdf:Seq></dc:creator>"
        if self.copyright:
            item = f'<rdf:li xml:lang="x-default">{escape(self.copyright)}</rdf:li>'
            properties += f"<dc:rights><rdf:Alt>{item}</rdf:Alt></dc:rights>"
        if self.captured:
            properties += f"<photoshop:DateCreated>{self.captured.isoformat()}</photoshop:DateCreated>"
        names = " ".join(f'xmlns:{prefix}="{address}"' for prefix, address in _XMP_NAMESPACES.items())
        description = f'<rdf:RDF {names}><rdf:Description rdf:about="">{properties}</rdf:Description></rdf:RDF>'
        return _XMP_PACKET.format(description).encode() if properties else b""


@dataclass(frozen=True)
class Blocks:
    """All the metadata of a file, as found. Cameras and editors store any tag under any type, so none is trusted."""

    exif: Mapping[int, Any] = field(default_factory=dict)
    xmp: bytes = b""
    iptc: bytes = b""
    png_text: Mapping[Any, Any] = field(default_factory=dict)
    dpi: tuple[Any, Any] | None = None

    @property
    def orientation(self) -> int:
        return int(_number(self.exif.get(Tag.Orientation)) or 1)

    def kept(self) -> Metadata:
        exif, xmp, iptc, png = self.exif.get, _xmp_properties(self.xmp), _iptc_datasets(self.iptc), self.png_text.get
        authors = exif(Tag.Artist), "; ".join(xmp["dc:creator"]), b"; ".join(iptc[_IPTC_AUTHOR]), png("Author")
        rights = exif(Tag.Copyright), *xmp["dc:rights"], *iptc[_IPTC_COPYRIGHT], png("Copyright")
        dates = (
            _text(exif(Tag.DateTimeOriginal)) + _text(exif(Tag.OffsetTimeOriginal)),
            *xmp["exif:DateTimeOriginal"],
            *xmp["photoshop:DateCreated"],
            b" ".join(iptc[_IPTC_DATE] + iptc[_IPTC_TIME]),
            exif(Tag.DateTimeDigitized),
            png("Creation Time"),
        )
        return Metadata(self._resolution(), _first_text(authors), _first_text(rights), _first_date(dates))

    def _resolution(self) -> Resolution | None:
        """The format's own field and EXIF may disagree, when an editor has set only one of them."""
        units_per_inch = {_INCH: 1, _CENTIMETRE: _CENTIMETRES_PER_INCH}
        unit = int(_number(self.exif.get(Tag.ResolutionUnit)) or _INCH)
        in_exif = (
            _number(self.exif.get(tag)) * units_per_inch.get(unit, 0) for tag in (Tag.XResolution, Tag.YResolution)
        )
        claims = [(round(x, 1), round(y, 1)) for x, y in (map(_number, self.dpi or (0, 0)), in_exif)]
        sane = [claim for claim in claims if min(claim) >= 1 and max(claim) <= _MOST_DPI]
        return min(sane, key=lambda claim: claim[0] in _PLACEHOLDER_DPI, default=None)


def _number(value: Any) -> float:
    """0 if it is missing or makes no sense."""
    if isinstance(value, tuple) or (isinstance(value, bytes) and not value[:1].isdigit()):
        value = next(iter(value), 0)
    with suppress(ValueError, ZeroDivisionError):
        if isinstance(value, Real | str | bytes) and 0 <= float(value) <= _MOST_DPI:
            return float(value)
    return 0


def _text(value: Any) -> str:
    """Fields meant for ASCII hold UTF-8 or Latin-1 in practice, and Pillow reads them all as Latin-1."""
    if not isinstance(value, str | bytes):
        return ""
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return _UNPRINTABLE.sub(" ", text[:_MOST_CHARACTERS]).strip()


def _first_text(values: Iterable[Any]) -> str:
    return next(filter(None, map(_text, values)), "")


def _first_date(values: Iterable[Any]) -> datetime | None:
    for match in filter(None, (_DATE.match(_text(value)) for value in values)):
        year, month, day, hour, minute, second, _, zone_hours, zone_minutes = match.groups("00")
        zone = f"{zone_hours}:{zone_minutes}" if match[8] else "+00:00" if match[7] else ""
        # A camera whose clock was never set writes zeros.
        with suppress(ValueError):
            return datetime.fromisoformat(f"{year}-{month}-{day}T{hour}:{minute}:{second}{zone}")
    return None


def _iptc_datasets(block: bytes) -> dict[int, list[bytes]]:
    datasets: dict[int, list[bytes]] = defaultdict(list)
    # In a PNG, the block may come in a wrapper.
    start = max(0, block.find(bytes([_IPTC_MARKER, _IPTC_APPLICATION_RECORD])))
    while start + _IPTC_HEAD.size <= len(block) and block[start] == _IPTC_MARKER:
        _, record, number, length = _IPTC_HEAD.unpack_from(block, start)
        start += _IPTC_HEAD.size + length
        if record == _IPTC_APPLICATION_RECORD:
            datasets[number].append(block[start - length : start])
    return datasets


def _xmp_properties(packet: bytes) -> dict[str, list[str]]:
    """The values of the properties that we keep. Editors leave packets of many megabytes, so no tree is built."""
    found: dict[str, list[str]] = {name: [] for name in _XMP_KEPT}
    kept = {_XMP_NAMESPACES[name.split(":")[0]] + name.split(":")[1]: values for name, values in found.items()}
    # The picture's own properties are in a Description in the RDF. Deeper ones describe files that went into it.
    rdf = _XMP_NAMESPACES["rdf"] + "RDF"
    path: list[str] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        if path[-1:] == [rdf]:
            for key in attributes.keys() & kept.keys():
                kept[key].append(attributes[key])
        if path or name == rdf:
            path.append(name)

    def text(value: str) -> None:
        if len(path) > 2 and path[2] in kept and value.strip():
            kept[path[2]].append(value)

    parser = expat.ParserCreate(namespace_separator="")
    parser.buffer_text = True
    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    parser.EndElementHandler = lambda _: path and path.pop()
    # XMP has no document type, which is where XML bombs are defined. What precedes any damage is still good.
    with suppress(expat.ExpatError, LookupError, ValueError):
        if b"<!DOCTYPE" not in packet and b"\0" not in packet.rstrip(b"\0"):
            parser.Parse(packet, True)
    return found
