"""TIFF, by tifffile, which is imported only when one is met: ComfyUI does not bring it."""

import logging
import os
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, TiffImagePlugin, TiffTags
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from ...disk import MAX_SAMPLE_BYTES, check_size
from ...errors import ArtFlowError, blaming
from ..metadata import Blocks
from ..samples import Samples, full_range, quantised, unpremultiplied, white_of
from .orientation import upright_metadata, upright_samples
from .pillow import open_image, raster_of
from .raster import Header, Raster, Reader, colour_channels, joined
from .signatures import RAW, unsupported

# By tifffile's name for the photometric interpretation.
_MODELS = {
    **dict.fromkeys(("MINISBLACK", "MINISWHITE"), "gray"),
    **dict.fromkeys(("RGB", "PALETTE", "YCBCR"), "rgb"),
    **dict.fromkeys(("CIELAB", "ICCLAB"), "lab"),
    "SEPARATED": "cmyk",
}
_SENSOR_DATA = ("CFA", "LINEAR_RAW")
_FAX_AND_JPEG = ("CCITTRLE", "CCITTFAX3", "CCITTFAX4", "CCITT_T4", "CCITT_T6", "OJPEG", "JPEG")
_PREMULTIPLIED, _STRAIGHT = 1, 2
_XMP_TAG = 700
# An unused number, which sorts where the pointer to EXIF belongs.
_EXIF_STAND_IN = IFD.Exif - 1
_DEFLATE_LEVEL = 1

# tifffile logs each oddity that it reads past. Those that matter are checked for here.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffReader(Reader):
    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        import tifffile

        super().__init__(file, name, format)
        # Left alone, tifffile takes some microscopes' pages for copies of the first, with no tags of their own.
        with blaming(name, "cannot be read as TIFF", tifffile.TiffFileError):
            self.tiff = tifffile.TiffFile(file, name="picture.tif", is_lsm=False, is_ndpi=False, is_scanimage=False)
            every: list[Any] = list(self.tiff.pages)
        if not every or self._has_lost_pages():
            raise EOFError("it is truncated")
        if any(each.is_dng or _name(each.photometric) in _SENSOR_DATA for each in (every[0], *(every[0].pages or ()))):
            raise unsupported(name, RAW)
        self.shown = [page for page in every if not (page.is_reduced or page.is_mask)] or every[:1]
        for page in self.shown:
            self._check(page)
        first, has_alpha = self.shown[0], any(_alpha_kind(page) for page in self.shown)
        depth = max(map(_depth, self.shown))
        self.header = Header(format, first.imagewidth, first.imagelength, depth, has_alpha, len(self.shown))

    def _has_lost_pages(self) -> bool:
        """Whether the last page that was found points on to another."""
        self.file.seek(self.tiff.pages.next_page_offset or 0)
        return any(self.file.read(self.tiff.tiff.offsetsize))

    def _check(self, page: Any) -> None:
        import tifffile

        check_size(self.name, page.imagewidth, page.imagelength)
        check_size(self.name, page.tilewidth, page.tilelength)
        if page.nbytes > MAX_SAMPLE_BYTES:
            raise ArtFlowError(f"{self.name}: a page is over the limit of {MAX_SAMPLE_BYTES >> 30} GiB, decoded")
        photometric = _name(page.photometric)
        if photometric not in _MODELS:
            raise unsupported(self.name, f"TIFF in the colour model {photometric}")
        if page.imagedepth > 1 or page.dtype is None or page.dtype.kind not in "buif":
            raise unsupported(self.name, "TIFF that holds a volume, or this kind of number,")
        if page.samplesperpixel < _stored_channels(page):
            raise unsupported(self.name, f"{photometric} TIFF with {page.samplesperpixel} channels")
        if not _needs_libtiff(page) and page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise unsupported(self.name, f"TIFF compressed by {_name(page.compression)}")
        ends = (start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=False))
        if max(ends, default=0) > self.tiff.filehandle.size:
            raise EOFError("it is truncated")

    @cached_property
    def _image(self) -> Image.Image:
        """Kept, since a fresh one would walk through all earlier pages to reach each."""
        return open_image(self.file, "TIFF")

    def pages(self) -> Iterator[Raster]:
        for page in self.shown:
            blocks = _blocks(page)
            if _needs_libtiff(page):
                self._image.seek(page.index)
                # Pillow turns a TIFF upright as it loads it.
                self._image.load()
                raster = raster_of(self._image)
            else:
                raster = Raster(upright_samples(_samples(page), blocks.orientation), _MODELS[_name(page.photometric)])
            profile = _bytes(page, Tag.InterColorProfile) or None
            yield replace(raster, depth=_depth(page), metadata=upright_metadata(blocks), profile=profile)


def _name(code: Any) -> str:
    return str(getattr(code, "name", code))


def _needs_libtiff(page: Any) -> bool:
    """Faxes, and YCbCr with its subsampling, which tifffile leaves to others. Pillow has libtiff."""
    return _depth(page) == 8 and (_name(page.compression) in _FAX_AND_JPEG or _name(page.photometric) == "YCBCR")


def _depth(page: Any) -> int:
    return (
        8
        if _name(page.photometric) == "PALETTE" and page.bitspersample <= 8
        else max(8, int(np.max(page.bitspersample)))
    )


def _stored_channels(page: Any) -> int:
    photometric = _name(page.photometric)
    return 1 if photometric == "PALETTE" else colour_channels(_MODELS[photometric])


def _alpha_kind(page: Any) -> int:
    """0 for none. An extra channel of no stated meaning is a saved selection or a spot ink, not alpha."""
    if page.samplesperpixel == _stored_channels(page):
        return 0
    kind = page.extrasamples[0] if page.extrasamples else _STRAIGHT
    return kind if kind in (_PREMULTIPLIED, _STRAIGHT) else 0


def _samples(page: Any) -> Samples:
    """A page's values as the TIFF standard defines them."""
    planes = page.asarray(squeeze=False)[:, 0]
    stored = np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
    photometric, count, alpha_kind = _name(page.photometric), _stored_channels(page), _alpha_kind(page)
    samples = _whole(stored[..., : count + bool(alpha_kind)], page.bitspersample)
    colours, alpha = samples[..., :count], samples[..., count:] if alpha_kind else None
    if photometric == "PALETTE":
        colours = _palette(page, samples.dtype)[stored[..., 0].astype(np.uint16)]
    elif photometric == "CIELAB":
        # Its a and b are signed, where ICC's have their zero halfway up.
        colours = colours ^ np.array([0, _middle(colours), _middle(colours)], colours.dtype)
    elif stored.dtype == np.int16 and count == 1:
        # As in scans and height maps, where zero is middle grey.
        colours = colours ^ _middle(colours)
    elif alpha is not None and alpha_kind == _PREMULTIPLIED:
        colours = quantised(unpremultiplied(colours, alpha), colours.dtype)
    return joined(~colours if photometric == "MINISWHITE" else colours, alpha)


def _middle(samples: Samples) -> int:
    return white_of(samples) // 2 + 1


def _whole(values: Samples, bits: Any) -> Samples:
    if values.dtype.kind == "f":
        return quantised(values.astype(np.float32, copy=False), np.uint16)
    # tifffile has stretched channels of unequal depths, such as RGB 565, to their type already.
    bits = bits if isinstance(bits, int) else 8 * values.itemsize
    return full_range(values.view(f"u{values.itemsize}"), bits)


def _palette(page: Any, dtype: Any) -> Samples:
    """Entries have 16 bits, but some writers fill in only the low 8, which libtiff allows."""
    if page.colormap is None:
        raise ValueError("its palette is missing")
    entries = page.colormap.T
    return quantised(entries / (65535 if entries.max() > 255 else 255), dtype)


def _blocks(page: Any) -> Blocks:
    private = page.tags.valueof(Tag.ExifOffset)
    tags = {tag.value: private[tag.name] for tag in Tag if tag.name in private} if isinstance(private, dict) else {}
    for tag in (
        Tag.Orientation,
        Tag.ResolutionUnit,
        Tag.Artist,
        Tag.Copyright,
        Tag.DateTimeOriginal,
        Tag.OffsetTimeOriginal,
    ):
        tags[tag] = page.tags.valueof(tag, tags.get(tag))
    for tag in (Tag.XResolution, Tag.YResolution):
        value = page.tags.valueof(tag)
        is_ratio = isinstance(value, tuple) and len(value) == 2
        tags[tag] = value[0] / value[1] if is_ratio and value[1] else None if is_ratio else value
    # 1 by 1 is what libraries write when they are told no resolution.
    if tags[Tag.XResolution] == 1:
        del tags[Tag.XResolution]
    return Blocks(tags, xmp=_bytes(page, _XMP_TAG), iptc=_bytes(page, Tag.IPTCNAA))


def _bytes(page: Any, code: int) -> bytes:
    """A block as it lies in the file, whichever type it claims to be."""
    if not (tag := page.tags.get(code)):
        return b""
    file = page.parent.filehandle
    file.seek(tag.valueoffset)
    return bytes(file.read(tag.valuebytecount))


def write(path: Path, pages: Iterator[Raster], quality: int | None) -> None:
    import tifffile

    captures = []
    with tifffile.TiffWriter(path, byteorder="<") as tiff:
        for page in pages:
            metadata = page.metadata
            tags: list[Any] = [(code, "s", 0, text, False) for code, text in metadata.credit_tags().items()]
            if metadata.captured:
                captures.append(metadata.capture_tags())
                tags.append((_EXIF_STAND_IN, "I", 1, 0, False))
            if xmp := metadata.xmp():
                tags.append((_XMP_TAG, "B", len(xmp), xmp, False))
            tiff.write(
                page.samples,
                photometric="rgb",
                planarconfig="contig",
                extrasamples=[_STRAIGHT] * (page.samples.shape[2] - 3),
                compression="zlib",
                compressionargs={"level": _DEFLATE_LEVEL},
                predictor=True,
                resolution=metadata.dpi,
                iccprofile=page.profile,
                extratags=tags,
                software=False,
                metadata=None,
            )
    if captures:
        _append_exif(path, captures)


def _append_exif(path: Path, captures: list[dict[int, str | bytes]]) -> None:
    """tifffile writes no EXIF directories. Pillow makes them, and each stand-in tag becomes the pointer to one."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        places = [tag.offset for page in tiff.pages if (tag := page.tags.get(_EXIF_STAND_IN))]
    with path.open("r+b") as file:
        for place, tags in zip(places, captures, strict=True):
            directory = TiffImagePlugin.ImageFileDirectory_v2(group=IFD.Exif)
            directory.update(tags)
            end = file.seek(0, os.SEEK_END)
            # A directory must start at an even byte.
            start = file.seek(end + end % 2)
            file.write(directory.tobytes(start))
            file.seek(place)
            file.write(struct.pack("<HHII", IFD.Exif, TiffTags.LONG, 1, start))
