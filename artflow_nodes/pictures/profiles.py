"""ICC profiles, and conversion between them by Little CMS: Pillow's copy for 8 bits, and imagecodecs' for 16."""

import io
import struct
from functools import cache, lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms

from .hdr import BT709, BT2020, DISPLAY_P3, LINEAR
from .samples import Samples, bands, white_of

_PRIMARIES_XY = {
    BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    DISPLAY_P3: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
_D65_XY = (0.3127, 0.3290)
_CURVE_POINTS = 1024

_PILLOW_MODES = {"rgb": "RGB", "gray": "L", "cmyk": "CMYK"}
# For grey and for 16 bits, the optimised path interpolates in a coarse table, and is up to 8 levels of 255 off.
_EXACT = ImageCms.Flags.NOOPTIMIZE
_CREATION_DATE = slice(24, 36)
# A coarse grid of all 8-bit colours, on which two profiles are compared.
_PROBE = np.array([list(product(range(0, 256, 51), repeat=3))], np.uint8)
# Makers' sRGB profiles differ by this many levels, and a colour that is clipped on its way is off by far more.
_SAME_LEVELS, _CLIPPED_LEVELS = 1, 8


def _undated(profile: bytes) -> bytes:
    """Little CMS stamps a new profile with the time, which would make no two outputs alike."""
    fixed = bytearray(profile)
    fixed[_CREATION_DATE] = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)
    return bytes(fixed)


SRGB = _undated(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
LAB = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()


def srgb_to_light(values: Samples) -> Samples:
    """The curve of IEC 61966-2-1, for values in 0..1."""
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def light_to_srgb(light: Samples) -> Samples:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


@cache
def numbered_profile(primaries: int, transfer: int) -> bytes | None:
    """For a file that gives its colour space as H.273 numbers. None where viewers would show it as sRGB."""
    primaries = primaries if primaries in _PRIMARIES_XY else BT709
    if primaries == BT709 and transfer != LINEAR:
        return None
    import imagecodecs

    ramp = np.linspace(0, 1, _CURVE_POINTS, dtype=np.float32)
    profile = imagecodecs.cms_profile(
        "rgb",
        whitepoint=(*_D65_XY, 1),
        primaries=[value for xy in _PRIMARIES_XY[primaries] for value in (*xy, 1)],
        transferfunction=ramp if transfer == LINEAR else srgb_to_light(ramp),
    )
    return _undated(profile)


@lru_cache(16)
def _transform(source: bytes, target: bytes, model: str) -> ImageCms.ImageCmsTransform | None:
    flags = _EXACT if model == "gray" else ImageCms.Flags.NONE
    try:
        return ImageCms.buildTransform(io.BytesIO(source), io.BytesIO(target), _PILLOW_MODES[model], "RGB", flags=flags)
    except ImageCms.PyCMSError:
        return None


def converted(colours: Samples, source: bytes, target: bytes = SRGB, model: str = "rgb") -> Samples:
    """uint8 or uint16 colours of a model (rgb, gray, cmyk or lab) as RGB of the same type."""
    if model == "gray":
        every_grey = np.arange(white_of(colours) + 1, dtype=colours.dtype)[None]
        return _by_little_cms(every_grey, source, target, model)[0].take(colours[..., 0], 0)
    return _by_little_cms(np.ascontiguousarray(colours), source, target, model)


def _by_little_cms(colours: Samples, source: bytes, target: bytes, model: str) -> Samples:
    if colours.dtype == np.uint8 and model in _PILLOW_MODES and (transform := _transform(source, target, model)):
        result = np.empty((*colours.shape[:2], 3), np.uint8)
        for rows in bands(colours):
            height, width = colours[rows].shape[:2]
            band = Image.frombytes(_PILLOW_MODES[model], (width, height), colours[rows].data)
            result[rows] = np.asarray(transform.apply(band))
        return result
    import imagecodecs

    return imagecodecs.cms_transform(colours, source, target, colorspace=model, outcolorspace="rgb", flags=_EXACT)


@lru_cache(16)
def changes_colours(profile: bytes, model: str) -> bool:
    """False for sRGB, and for a profile that is broken or meant for another model, which viewers ignore too."""
    if model not in _PILLOW_MODES or not _transform(profile, SRGB, model):
        return False
    return model != "rgb" or _levels_from_probe(converted(_PROBE, profile)) > _SAME_LEVELS


@lru_cache(16)
def is_wide(profile: bytes) -> bool:
    """Whether it is an RGB space that pictures can be written in, with colours that sRGB would clip."""
    if not changes_colours(profile, "rgb") or not _transform(SRGB, profile, "rgb"):
        return False
    return _levels_from_probe(converted(converted(_PROBE, profile), SRGB, profile)) > _CLIPPED_LEVELS


def _levels_from_probe(colours: Samples) -> int:
    return int(np.abs(colours.astype(int) - _PROBE).max())
