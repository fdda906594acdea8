"""Random crops and changes of training pictures. All are (1, 3, H, W) in 0..1, on the CPU."""

import io

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from ..pictures import to_float, to_image, to_tensor
from .data import PictureSet

# Up to this many styles are learned as they are. More are varied, to prepare for any style.
_FEW_STYLES = 20
# The share of crops that get each change.
_ZOOMED_PHOTOS, _ZOOMED_STYLES = 0.7, 0.6
_SHUFFLED_PHOTOS, _SHUFFLED_STYLES = 0.05, 0.25
_GREY, _PHOTOS_AS_STYLES, _STYLES_ON_PAPER, _PALE_PAPER = 0.05, 0.06, 0.15, 0.75
# The range of each change. Zooms are in octaves.
_PHOTO_ZOOM, _STYLE_ZOOM = (-1, 1.3), (-1, 0.3)
_SATURATION, _CONTRAST = (0.8, 1.5), (0.85, 1.25)
_PALE_TONE, _DARK_TONE, _PAINTED_SIDE = (0.8, 1), (0, 0.8), (0.45, 1)
_SKY_TONE, _HORIZON = (0.1, 1), (0.15, 1)
# Standard deviations.
_PAPER_TINT, _SKY_TINT, _SKY_SLOPE, _HORIZON_ROUGHNESS = 0.02, 0.12, 0.06, 0.2
_BRIGHTNESS_GRAIN, _COLOUR_GRAIN = 0.012, 0.006
_SKY_GRAIN = 1.0
_JPEG_QUALITY = (70, 100)


def _normal(deviation: float, shape: tuple[int, ...], random: Generator) -> Tensor:
    return deviation * torch.from_numpy(random.standard_normal(shape, dtype=np.float32))


def random_square(picture: Tensor, side: int, random: Generator) -> Tensor:
    top, left = (random.integers(length - side + 1) for length in picture.shape[2:])
    return picture[..., top : top + side, left : left + side]


def _zoomed_square(picture: Tensor, side: int, zoom: float, random: Generator) -> Tensor:
    """Enlarged by `zoom`, and mirrored half the time."""
    source = random_square(picture, min(round(side / zoom), *picture.shape[2:]), random)
    crop = F.interpolate(source, (side, side), mode="bicubic", antialias=True).clamp(0, 1)
    return crop.flip(3) if random.integers(2) else crop


def _recoloured(crop: Tensor, shuffled_share: float, random: Generator) -> Tensor:
    crop = crop[:, random.permutation(3).tolist()] if random.random() < shuffled_share else crop
    saturation = 0 if random.random() < _GREY else random.uniform(*_SATURATION)
    crop = torch.lerp(crop.mean(1, keepdim=True), crop, saturation)
    return torch.lerp(crop.mean(), crop, random.uniform(*_CONTRAST)).clamp(0, 1)


def _on_paper(crop: Tensor, random: Generator) -> Tensor:
    """With a plain margin, as whole artworks often have and small crops seldom show."""
    side = crop.shape[2]
    tone = random.uniform(*(_PALE_TONE if random.random() < _PALE_PAPER else _DARK_TONE))
    paper = (tone + _normal(_PAPER_TINT, (1, 3, 1, 1), random)).clamp(0, 1).repeat(1, 1, side, side)
    height, width = (int(side * random.uniform(*_PAINTED_SIDE)) for _ in range(2))
    top, left = random.integers(side - height + 1), random.integers(side - width + 1)
    paper[..., top : top + height, left : left + width] = crop[..., :height, :width]
    return paper


def photo_crop(photos: PictureSet, side: int, random: Generator) -> Tensor:
    zoom = 2 ** random.uniform(*_PHOTO_ZOOM) if random.random() < _ZOOMED_PHOTOS else 1
    return _recoloured(_zoomed_square(photos.draw(random), side, zoom, random), _SHUFFLED_PHOTOS, random)


def style_crop(styles: PictureSet, photos: PictureSet, side: int, random: Generator) -> Tensor:
    if len(styles.paths) <= _FEW_STYLES:
        return _zoomed_square(styles.draw(random), side, 1, random)
    source = photos if random.random() < _PHOTOS_AS_STYLES else styles
    zoom = 2 ** random.uniform(*_STYLE_ZOOM) if random.random() < _ZOOMED_STYLES else 1
    crop = _recoloured(_zoomed_square(source.draw(random), side, zoom, random), _SHUFFLED_STYLES, random)
    return _on_paper(crop, random) if random.random() < _STYLES_ON_PAPER else crop


def with_grain(crop: Tensor, random: Generator, most: float = 1) -> Tensor:
    """With a camera's noise, of any strength up to `most`."""
    grain = _normal(_BRIGHTNESS_GRAIN, crop.shape[2:], random) + _normal(_COLOUR_GRAIN, crop.shape, random)
    return crop + most * random.random() * grain


def _as_jpeg(crop: Tensor, random: Generator) -> Tensor:
    """A smooth area comes back in faint blocks, which a network is apt to turn into relief."""
    file = io.BytesIO()
    to_image(crop).save(file, "JPEG", quality=int(random.integers(*_JPEG_QUALITY)))
    return to_float(to_tensor(np.array(Image.open(file))).contiguous())


def under_clear_sky(crop: Tensor, random: Generator) -> Tensor:
    """With a smooth sky above a random horizon. Weaves and halos show there, and few photos have one."""
    side = crop.shape[2]

    def smooth_noise(deviation: float, channels: int, knots: int) -> Tensor:
        return F.interpolate(_normal(deviation, (1, channels, knots, knots), random), (side, side), mode="bicubic")

    colour = random.uniform(*_SKY_TONE) + _normal(_SKY_TINT, (1, 3, 1, 1), random)
    slopes = smooth_noise(_SKY_SLOPE, 1, knots=2) + smooth_noise(_SKY_SLOPE / 2, 3, knots=2)
    sky = with_grain(colour + slopes, random, _SKY_GRAIN * random.random())
    depth = torch.linspace(0, 1, side)[:, None] + smooth_noise(_HORIZON_ROUGHNESS, 1, knots=6)
    ground = ((depth - random.uniform(*_HORIZON)) * side).clamp(0, 1)
    return _as_jpeg(sky.lerp(crop, ground), random)
