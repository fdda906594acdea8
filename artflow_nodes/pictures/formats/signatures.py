"""Which format a file is in, by its first bytes. Those that we cannot read are known too, to say so by name."""

import re
from pathlib import PurePath

from ...errors import ArtFlowError

HEAD_BYTES = 1024
RAW = "camera RAW"
# Most of these are TIFFs whose first page is only a preview.
_RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos", ".mrw"),
    *(".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
}
_READABLE = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\0(?!....CR\x02)|MM\0[*+]",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}.\0\0\0",
    "DPX": rb"SDPX|XPDS",
    "EXR": rb"\x76\x2f\x31\x01",
}
_UNSUPPORTED = {
    RAW: rb"II\*\0....CR\x02|....ftypcrx |IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|FOVb|\0MRM|II....HEAPCCDR",
    "PSD": rb"8BPS",
    "PDF": rb"%PDF-",
    "PostScript": rb"%!PS|\xc5\xd0\xd3\xc6",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "JPEG XR": rb"II\xbc",
    "XCF": rb"gimp xcf",
    "Krita": rb"PK\x03\x04.{26}mimetypeapplication/x-krita",
    "OpenRaster": rb"PK\x03\x04.{26}mimetypeimage/openraster",
    "Cineon": rb"\x80\x2a\x5f\xd7|\xd7\x5f\x2a\x80",
    "Radiance HDR": rb"#\?(RADIANCE|RGBE)",
    "Netpbm": rb"P[1-7Ff]\s",
    "ICO": rb"\0\0[\x01\x02]\0[^\0]\0",
    "ICNS": rb"icns",
    "QOI": rb"qoif",
    "DDS": rb"DDS ",
    "PCX": rb"\x0a[\0\x02-\x05]\x01[\x01\x02\x04\x08]",
    "SGI": rb"\x01\xda[\0\x01]",
    "FITS": rb"SIMPLE  =",
    "DICOM": rb".{128}DICM",
    "DjVu": rb"AT&TFORM",
    "HTML": rb"(?i)\s*<(!doctype html|html)",
    "SVG": rb"(\xef\xbb\xbf)?\s*(<[?!].*)?<svg[\s>]",
}
# These have no mark at their start, or one that may come late.
_UNSUPPORTED_SUFFIXES = {".tga": "TGA", ".svg": "SVG", ".svgz": "SVG", **dict.fromkeys(_RAW_SUFFIXES, RAW)}
_VIDEO = rb"....(ftyp|moov|mdat)|\x1a\x45\xdf\xa3|RIFF....AVI "


class Unsupported(ArtFlowError):
    """A picture of a kind that we know, but cannot read."""


def unsupported(name: str, kind: str) -> ArtFlowError:
    return Unsupported(f"{name}: {kind} is not supported; export it as TIFF, PNG or JPEG")


def identify(head: bytes, name: str) -> str:
    """The format of the file `name`, which starts with `head`. Raises the cause if it is not one that we read."""
    suffix = PurePath(name).suffix.lower()
    found = _matching(_READABLE, head)
    if found and not (found == "TIFF" and suffix in _RAW_SUFFIXES):
        return found
    if kind := _matching(_UNSUPPORTED, head) or _UNSUPPORTED_SUFFIXES.get(suffix):
        raise unsupported(name, kind)
    if re.match(_VIDEO, head, re.DOTALL):
        raise ArtFlowError(f"{name}: is video or sound, not a picture")
    raise ArtFlowError(f"{name}: is not a picture in any format that we know" if head else f"{name}: the file is empty")


def _matching(signatures: dict[str, bytes], head: bytes) -> str | None:
    return next((kind for kind, pattern in signatures.items() if re.match(pattern, head, re.DOTALL)), None)
