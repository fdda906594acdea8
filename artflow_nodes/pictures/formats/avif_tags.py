"""Adding a profile, EXIF and XMP to an AVIF, since the one encoder that goes beyond 8 bits takes none of them.

The file is a tree of boxes (ISO/IEC 14496-12), each a size, a name and its contents. Those that change are

    meta
        iloc        where each item's bytes are in the file
        iinf        each item's kind
        iref        which item describes which
        iprp
            ipco    the properties, such as a profile
            ipma    which item has which of them
    mdat            the items' bytes

Only what libavif writes for a still picture is understood.
"""

import struct

from .raster import Raster

Boxes = list[tuple[bytes, bytes]]
_BOX_HEAD = struct.Struct(">I4s")
# Many boxes start with a version and flags.
_VERSION_0, _VERSION_2 = bytes(4), b"\2\0\0\0"
# Version 0, with four bytes for each offset and each length, and no base offsets.
_LOCATIONS_HEAD = _VERSION_0 + b"\x44\0"
# An item's number, a zero for "in this file", a one for "in one piece", and its offset and length.
_LOCATION = struct.Struct(">HHHII")
_PICTURE = 1
_EXIF_PREFIX = b"Exif\0\0"


def _split(data: bytes) -> Boxes:
    boxes, start = [], 0
    while start < len(data):
        size, name = _BOX_HEAD.unpack_from(data, start)
        boxes.append((name, data[start + _BOX_HEAD.size : start + size]))
        start += size
    return boxes


def _box(name: bytes, contents: bytes) -> bytes:
    return _BOX_HEAD.pack(_BOX_HEAD.size + len(contents), name) + contents


def _joined(boxes: dict[bytes, bytes]) -> bytes:
    return b"".join(_box(*each) for each in boxes.items())


def _with_profile(properties: bytes, profile: bytes) -> bytes:
    """The contents of iprp."""
    boxes = dict(_split(properties))
    boxes[b"ipco"] += _box(b"colr", b"prof" + profile)
    # After a version and a count comes the picture's number, how many properties it has, and their numbers.
    owned = bytearray(boxes[b"ipma"])
    owned[10] += 1
    owned.insert(10 + owned[10], len(_split(boxes[b"ipco"])))
    return _joined({**boxes, b"ipma": bytes(owned)})


def _items(raster: Raster) -> Boxes:
    """Each one's kind as iinf gives it, and its bytes."""
    exif, xmp = raster.metadata.exif().removeprefix(_EXIF_PREFIX), raster.metadata.xmp()
    # EXIF comes after a count of the bytes to skip before it.
    items = [(b"ExifExif\0", exif and bytes(4) + exif), (b"mimeXMP\0application/rdf+xml\0", xmp)]
    return [(kind, data) for kind, data in items if data]


def tagged(avif: bytes, raster: Raster) -> bytes:
    """`avif`, with the raster's profile and metadata."""
    top = dict(_split(avif))
    meta = dict(_split(top[b"meta"].removeprefix(_VERSION_0)))
    if list(top) != [b"ftyp", b"meta", b"mdat"] or not meta[b"iloc"].startswith(_LOCATIONS_HEAD):
        raise ValueError("this version of imagecodecs lays out an AVIF in an unknown way")
    if raster.profile:
        meta[b"iprp"] = _with_profile(meta[b"iprp"], raster.profile)

    locations, kinds = list(_LOCATION.iter_unpack(meta[b"iloc"][8:])), meta[b"iinf"][6:]
    end = len(avif)
    for number, (kind, data) in enumerate(_items(raster), len(locations) + 1):
        locations.append((number, 0, 1, end, len(data)))
        kinds += _box(b"infe", _VERSION_2 + struct.pack(">HH", number, 0) + kind)
        meta[b"iref"] = meta.get(b"iref", _VERSION_0) + _box(b"cdsc", struct.pack(">3H", number, 1, _PICTURE))
        top[b"mdat"] += data
        end += len(data)
    count = struct.pack(">H", len(locations))
    meta[b"iinf"] = _VERSION_0 + count + kinds

    def meta_box(shift: int) -> bytes:
        moved = (_LOCATION.pack(*head, offset + shift, length) for *head, offset, length in locations)
        return _VERSION_0 + _joined({**meta, b"iloc": _LOCATIONS_HEAD + count + b"".join(moved)})

    # Every item moves down the file by as much as meta has grown.
    return _joined({**top, b"meta": meta_box(len(meta_box(0)) - len(top[b"meta"]))})
