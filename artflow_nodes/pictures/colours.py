"""From a file's own colours to the sRGB that is styled, and back."""

from dataclasses import replace

import numpy as np
from PIL import Image
from torch import Tensor

from .formats import Format, Raster
from .formats.pillow import raster_of
from .formats.raster import joined
from .gamut import WideGamut
from .hdr import HLG, PQ, tone_mapped
from .metadata import Metadata
from .picture import Picture
from .profiles import LAB, SRGB, changes_colours, converted, is_wide, light_to_srgb, numbered_profile, srgb_to_light
from .resample import resize, size_of
from .samples import Samples, bands, channels_last, quantised, to_samples, to_tensor, white_of
from .tensors import to_bytes, to_float

# 255 times this is 65,535.
_STEPS_PER_LEVEL = 257


def picture_of(raster: Raster) -> Picture:
    colours, alpha = raster.split()
    if alpha is not None and alpha.min() == white_of(alpha):
        alpha = None
    gamut = headroom = None
    profile = raster.profile or (numbered_profile(*raster.cicp) if raster.cicp and not _is_hdr(raster) else None)
    if raster.model == "light":
        srgb = light_to_srgb(colours.clip(0, 1)).clip(0, 1)
        headroom = to_tensor(colours.clip(min=1)) if colours.max() > 1 else None
    elif raster.cicp and _is_hdr(raster):
        srgb = _tone_mapped(_plain_rgb(colours, raster.model), *raster.cicp)
    elif raster.model == "lab":
        srgb = converted(colours, LAB, model="lab")
    elif profile and changes_colours(profile, raster.model):
        srgb = converted(colours, profile, model=raster.model)
        gamut = WideGamut.of(profile, colours, srgb) if is_wide(profile) else None
    else:
        srgb = _plain_rgb(colours, raster.model)
    samples = raster.samples if srgb is colours and alpha is not None else joined(srgb, alpha)
    return Picture(to_tensor(samples), raster.depth, raster.metadata, gamut, headroom)


def _is_hdr(raster: Raster) -> bool:
    return raster.cicp is not None and raster.cicp[1] in (PQ, HLG)


def _plain_rgb(colours: Samples, model: str) -> Samples:
    """What viewers show when there is no profile."""
    if model == "gray":
        return np.dstack([colours] * 3)
    if model == "cmyk":
        paper = ~colours / np.float32(white_of(colours))
        return quantised(paper[..., :3] * paper[..., 3:], colours.dtype)
    return colours


def _tone_mapped(colours: Samples, primaries: int, transfer: int) -> Samples:
    signal, result = to_tensor(colours), np.empty_like(colours)
    for rows in bands(colours):
        band = tone_mapped(to_float(signal[:, :, rows]), transfer, primaries)
        result[rows] = quantised(channels_last(band), colours.dtype)
    return result


def raster_for(picture: Picture, form: Format, restore_key: bytes | None = None) -> Raster:
    """The picture, with as much of its depth and gamut as the format holds."""
    depth = picture.depth if form.deep else 8
    if form.linear:
        return Raster(_light(picture), "light", depth, picture.metadata or Metadata())
    # A key is tied to the exact pixels that are read back, which a conversion between profiles could change.
    gamut = picture.gamut if form.profile and not restore_key else None
    raster = Raster(
        to_samples(picture.pixels, deep=depth > 8),
        depth=depth,
        metadata=picture.metadata or Metadata(),
        profile=SRGB if picture.metadata and form.profile else None,
        restore_key=restore_key,
    )
    if restore_key and depth > 8:
        return replace(raster, samples=_rounding_as(picture.pixels, raster.samples))
    if gamut:
        colours, alpha = raster.split()
        return replace(raster, samples=joined(gamut.widened(colours), alpha), profile=gamut.profile)
    return raster


def _rounding_as(pixels: Tensor, deep: Samples) -> Samples:
    """16-bit samples that round to the same 8 bits as `pixels`. A tie could otherwise fall the other way."""
    centres = to_samples(pixels, deep=False).astype(np.int32) * _STEPS_PER_LEVEL
    return deep.clip(centres - _STEPS_PER_LEVEL // 2, centres + _STEPS_PER_LEVEL // 2).astype(np.uint16)


def _light(picture: Picture) -> Samples:
    values = channels_last(to_float(picture.pixels)).clip(0, 1)
    values[..., :3] = srgb_to_light(values[..., :3])
    if picture.headroom is not None:
        values[..., :3] *= channels_last(resize(picture.headroom, size_of(picture.pixels)))
    return values


def to_pixels(image: Image.Image) -> Tensor:
    """A Pillow image as 8-bit sRGB."""
    return to_bytes(picture_of(raster_of(image)).pixels)


def to_image(pixels: Tensor) -> Image.Image:
    return Image.fromarray(to_samples(pixels, deep=False))
