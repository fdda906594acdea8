"""Training pictures. What a step sees depends only on the seed and its number, so a resume is exact."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from ..errors import ArtFlowError
from ..files import walk
from ..formats import is_picture
from ..images import read_picture, to_float
from ..resample import resize

# Crops are drawn in pools of this size, and a pool serves `reuse` times over, shuffled.
POOL = 64
_LARGEST_AREA = 768**2


def _problem(path: Path) -> str | None:
    try:
        read_picture(path)
    except ArtFlowError as error:
        return str(error)
    return None


class PictureSet:
    """The readable pictures in a folder, or one picture."""

    def __init__(self, source: Path, notify: Callable[[str], None]) -> None:
        found = list(filter(is_picture, walk(source))) if source.is_dir() else [source]
        with ThreadPoolExecutor() as pool:
            problems = list(pool.map(_problem, found))
        for problem in filter(None, problems):
            notify(f"skipped {problem}")
        self.paths = [path for path, problem in zip(found, problems, strict=True) if not problem]
        if not self.paths:
            raise ArtFlowError(f"{source}: holds no readable picture")

    def read(self, index: int) -> Tensor:
        return read_picture(self.paths[index])[:, :3]

    def draw(self, random: Generator) -> Tensor:
        """No larger than styling works at."""
        pixels = self.read(int(random.integers(len(self.paths))))
        scale = min(1, math.sqrt(_LARGEST_AREA / pixels[0, 0].numel()))
        return to_float(resize(pixels, (math.ceil(pixels.shape[2] * scale), math.ceil(pixels.shape[3] * scale))))


def crop_number(seed: tuple[int, ...], position: int, reuse: int) -> int:
    """Which crop serves at this position of an endless stream."""
    pool, place = divmod(position, POOL * reuse)
    return pool * POOL + int(np.random.default_rng([*seed, pool]).permutation(POOL * reuse)[place]) % POOL


def random_square(picture: Tensor, side: int, random: Generator) -> Tensor:
    top, left = (random.integers(length - side + 1) for length in picture.shape[2:])
    return picture[..., top : top + side, left : left + side]


def centre_square(picture: Tensor, side: int) -> Tensor:
    short = min(picture.shape[2:])
    top, left = ((length - short) // 2 for length in picture.shape[2:])
    return resize(picture[..., top : top + short, left : left + short], (side, side))


def varied_crop(picture: Tensor, side: int, zoom: float, recolour: float, random: Generator) -> Tensor:
    """Mirrored half the time and enlarged by `zoom`. `recolour` is the share whose channels are shuffled."""
    source_side = min(round(side / zoom), *picture.shape[2:])
    x = F.interpolate(random_square(picture, source_side, random), (side, side), mode="bicubic", antialias=True)
    x = x.flip(3) if random.random() < 0.5 else x
    if recolour:
        x = x[:, random.permutation(3).tolist()] if random.random() < recolour else x
        x = torch.lerp(x.mean(1, keepdim=True), x, 0 if random.random() < 0.05 else random.uniform(0.8, 1.5))
        x = torch.lerp(x.mean(), x, random.uniform(0.85, 1.25))
    return x.clamp(0, 1)
