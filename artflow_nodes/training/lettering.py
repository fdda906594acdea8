"""Training the brush's writing finder, on paintings with made-up writing laid on them."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from PIL import Image, ImageChops, ImageEnhance, ImageFilter, ImageOps, ImageStat
from torch import Tensor
from tqdm import trange

from ..pictures import to_bytes, to_image
from ..transfer.brush.lettering import CELL, WritingFinder, load_finder
from .data import PictureSet
from .inscriptions import Fonts, Stamp, draw_decoy, draw_writing
from .muon import Muon

_CROP = 192
_BATCH = 8
_RATE = 0.008
_MOST_STAMPS = 5000
_MOST_REPEATS = 6
# Paintings are kept at no more than this size, without their bottom edge, where most real signatures are.
_LARGEST_PAINTING = 640
_SIGNED_SHARE = 0.15
# Real writing that remains is labelled as paint. So paint that scores above this is no longer pushed down as hard.
_DOUBTFUL_SCORE = 1.0
_DOUBTED_WEIGHT = 0.5


def _unsigned(painting: Image.Image) -> Image.Image:
    painting.thumbnail((_LARGEST_PAINTING, _LARGEST_PAINTING))
    return painting.crop((0, 0, painting.width, max(1, round(painting.height * (1 - _SIGNED_SHARE)))))


def _busy_ones_repeated(paintings: list[Image.Image]) -> list[Image.Image]:
    """Dashes, dots and hatching are what is mistaken for writing, so they are shown more often."""
    edges = np.array([ImageStat.Stat(each.convert("L").filter(ImageFilter.FIND_EDGES)).mean[0] for each in paintings])
    repeats = np.rint((edges / max(np.median(edges), 1)) ** 2).clip(1, _MOST_REPEATS).astype(int)
    return [painting for painting, count in zip(paintings, repeats, strict=True) for _ in range(count)]


def _ground(painting: Image.Image, random: Generator) -> Image.Image:
    side = min(_CROP * random.uniform(0.7, 1.7), *painting.size)
    left, top = (random.uniform(0, length - side) for length in painting.size)
    crop = painting.resize((_CROP, _CROP), Image.Resampling.BICUBIC, (left, top, left + side, top + side))
    crop = (
        crop.transpose(Image.Transpose(int(random.integers(len(Image.Transpose))))) if random.random() < 0.7 else crop
    )
    # Otherwise crispness alone would give the writing away.
    crop = ImageEnhance.Sharpness(crop).enhance(random.uniform(1, 3)) if random.random() < 0.5 else crop
    return ImageEnhance.Contrast(crop).enhance(random.uniform(0.8, 1.5)) if random.random() < 0.3 else crop


def _ink_colour(ground: list[float], random: Generator) -> tuple[int, ...]:
    """Darker or lighter than the ground, by anything from a faint to a full contrast, or else red."""
    brightness = np.mean(ground)
    darker = brightness > random.uniform(40, 130)
    extreme = np.array((170, 30, 20) if random.random() < 0.15 else [0 if darker else 255] * 3)
    colour = ground + (extreme - ground) * random.uniform(0.35, 1.1) + random.normal(0, 12, 3)
    return tuple(colour.clip(0, 255).astype(int).tolist())


def _lay(stamp: Stamp, picture: Image.Image, labels: Image.Image, random: Generator) -> None:
    """Put the stamp at a random place on the picture, and its area on the labels."""
    left, top = (int(random.uniform(0, _CROP) - length / 2) for length in stamp.ink.size)
    place = (left, top)
    under = picture.crop(
        (max(0, left), max(0, top), min(_CROP, left + stamp.ink.width), min(_CROP, top + stamp.ink.height))
    )
    ground = ImageStat.Stat(under).mean
    if stamp.panel:
        ground = (random.uniform(170, 245) + random.normal((8, 0, -20), 10)).clip(0, 255).tolist()
        picture.paste(tuple(map(int, ground)), place, stamp.area)
    ink = stamp.ink
    if random.random() < 0.5:
        # A brush or pen runs dry here and there.
        load = random.uniform(130, 330, (ink.height // 4 + 1, ink.width // 4 + 1)).clip(0, 255).astype(np.uint8)
        ink = ImageChops.multiply(ink, Image.fromarray(load).resize(ink.size, Image.Resampling.BILINEAR))
    picture.paste(_ink_colour(ground, random), place, ink)
    labels.paste(255, place, stamp.area)


def _example(
    paintings: list[Image.Image], writing: list[Stamp], decoys: list[Stamp], random: Generator
) -> tuple[Tensor, Tensor]:
    """A (3, H, W) picture, and the (1, H / CELL, W / CELL) share of each cell that is writing, both as bytes."""
    picture, labels = _ground(paintings[random.integers(len(paintings))], random), Image.new("L", (_CROP, _CROP))
    if random.random() < 0.15:
        # The dark lines of another painting make the most lifelike decoys.
        other = ImageOps.autocontrast(_ground(paintings[random.integers(len(paintings))], random).convert("L"))
        lines = other.point([min(255, max(0, 4 * (110 - tone))) for tone in range(256)])
        _lay(Stamp(lines, labels.copy()), picture, labels, random)
    for stamps, counts in ((decoys, [0, 0, 1]), (writing, [0, 1, 2, 3])):
        for _ in range(random.choice(counts)):
            _lay(stamps[random.integers(len(stamps))], picture, labels, random)
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=int(random.integers(45, 98)))
    pixels = torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1)
    return pixels, torch.from_numpy(np.array(labels.reduce(CELL)))[None]


def _loss(scores: Tensor, labels: Tensor) -> Tensor:
    capped = scores.clamp_max(_DOUBTFUL_SCORE)
    doubted = torch.lerp(capped, scores, _DOUBTED_WEIGHT)
    return (labels * F.softplus(-scores) + (1 - labels) * F.softplus(doubted)).mean()


def train_finder(
    source: Path, font_folder: Path | None, start: Path | None, steps: int, seed: int, notify: Callable[[str], None]
) -> WritingFinder:
    """On the CPU. `source` is a folder of paintings, all held in memory. `start` is a finder to train further."""
    torch.manual_seed(seed)
    finder = WritingFinder()
    if start:
        finder.load_state_dict(load_finder(start).state_dict())
    fonts, pictures = Fonts(font_folder), PictureSet(source, notify)
    paintings = [_unsigned(to_image(to_bytes(pictures.read(index)))) for index in range(len(pictures.paths))]
    paintings = _busy_ones_repeated(paintings)
    random = np.random.default_rng(seed)
    writing = [draw_writing(fonts, random) for _ in range(min(_MOST_STAMPS, steps * _BATCH))]
    decoys = [draw_decoy(random) for _ in range(len(writing) // 4)]
    matrices = [each for each in finder.parameters() if each.ndim > 1 and len(each) > 1]
    others = [each for each in finder.parameters() if each.ndim == 1 or len(each) == 1]
    optimisers = [Muon([{"params": matrices}]), torch.optim.Adam(others, _RATE)]
    progress = trange(steps, disable=None)
    for step in progress:
        batch = [_example(paintings, writing, decoys, random) for _ in range(_BATCH)]
        crops, labels = (torch.stack(each) / 255 for each in zip(*batch, strict=True))
        loss = _loss(finder(crops), labels)
        loss.backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
            optimiser.step()
            optimiser.zero_grad()
        progress.set_postfix(loss=loss.item(), refresh=False)
    return finder.eval()
