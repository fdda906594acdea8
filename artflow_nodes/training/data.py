"""Training pictures. What a step sees depends only on the seed and its number, so a resume is exact."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from ..disk import pictures_at
from ..errors import ArtFlowError
from ..pictures import read_picture, resize, size_of, to_float
from ..styling.canvas import working_size

# Crops are drawn in pools of this size, and a pool serves `reuse` times over, shuffled.
POOL = 64


def _problem(path: Path) -> str | None:
    try:
        read_picture(path)
    except ArtFlowError as error:
        return str(error)
    return None


class PictureSet:
    """The readable pictures in a folder, or one picture."""

    def __init__(self, source: Path, notify: Callable[[str], None]) -> None:
        found = pictures_at(source)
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
        return to_float(resize(pixels, working_size(size_of(pixels), 1)))


def crop_number(seed: tuple[int, ...], position: int, reuse: int) -> int:
    """Which crop serves at this position of an endless stream."""
    pool, place = divmod(position, POOL * reuse)
    return pool * POOL + int(np.random.default_rng([*seed, pool]).permutation(POOL * reuse)[place]) % POOL


def random_square(picture: Tensor, side: int, random: Generator) -> Tensor:
    top, left = (random.integers(length - side + 1) for length in picture.shape[2:])
    return picture[..., top : top + side, left : left + side]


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


def on_paper(crop: Tensor, random: Generator) -> Tensor:
    """With a plain margin, as whole artworks often have and small crops seldom show."""
    side = crop.shape[2]
    tone = random.uniform(0.8, 1) if random.random() < 0.75 else random.uniform(0, 0.8)
    paper = (
        torch.from_numpy(tone + 0.02 * random.standard_normal((1, 3, 1, 1)))
        .float()
        .clamp(0, 1)
        .repeat(1, 1, side, side)
    )
    height, width = (int(side * random.uniform(0.45, 1)) for _ in range(2))
    top, left = random.integers(side - height + 1), random.integers(side - width + 1)
    paper[..., top : top + height, left : left + width] = crop[..., :height, :width]
    return paper
