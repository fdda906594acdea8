"""The default recipe's batches. What a step sees depends only on the seed and its number, so a resume is exact.

Crops are cut a pool at a time, in threads, while the pool before is in use. A pool moves to the device and is
described by the VGG once, and then serves `reuse` times over in new pairings.
"""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..engine.hardware import training_precision
from .crops import photo_crop, style_crop, under_clear_sky, with_grain
from .data import PictureSet
from .recipes import Recipe
from .vgg import Description, LossNetwork, Statistics

# A twin is moved by fewer pixels than this.
MAX_SHIFT = 8
_BATCHES_IN_POOL = 8
# One pair in this many is also tried under a sky, as a twin, in 8 bits and in reverse.
_PROBE_PERIOD = 4
_MOST_THREADS = 8


class Batch(NamedTuple):
    """N pairs. `skies` and `twins` are made from the first few photos."""

    photos: Tensor
    paintings: Tensor
    photo_features: Tensor
    painting_statistics: Statistics
    # (N,): whether a pair is styled by AdaIN, and not by WCT.
    diagonal: Tensor
    skies: Tensor
    # Noisy, and cut `shift` (rows, columns) further on.
    twins: Tensor
    shift: Tensor


class _Crops(NamedTuple):
    """The photos are MAX_SHIFT wider and taller than the rest."""

    photos: Tensor
    noisy_photos: Tensor
    skies: Tensor
    paintings: Tensor


class _Stream(IntEnum):
    """Keeps apart the random numbers of different jobs."""

    CROP, PAIRING, SHIFT = 1, 2, 3


class Batches:
    def __init__(
        self, recipe: Recipe, photos: PictureSet, styles: PictureSet, vgg: LossNetwork, seed: tuple[int, ...]
    ) -> None:
        self.recipe, self.photos, self.styles, self.vgg, self.seed = recipe, photos, styles, vgg, seed
        self.pool_size = _BATCHES_IN_POOL * recipe.batch
        self.threads = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
        self.ordered: dict[int, list[Future[_Crops]]] = {}
        self.pool_number: int | None = None

    def _random(self, stream: _Stream, number: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, stream, number])

    def _cut(self, number: int) -> _Crops:
        random, side = self._random(_Stream.CROP, number), self.recipe.crop
        photo = photo_crop(self.photos, side + MAX_SHIFT, random)
        sky = under_clear_sky(photo[..., :side, :side], random)
        return _Crops(photo, with_grain(photo, random), sky, style_crop(self.styles, self.photos, side, random))

    def _order(self, pool_number: int) -> list[Future[_Crops]]:
        first = pool_number * self.pool_size
        return [self.threads.submit(self._cut, first + place) for place in range(self.pool_size)]

    def _describe(self, pictures: Tensor) -> Description:
        with training_precision(pictures.device):
            return Description.cat([self.vgg(part) for part in pictures.split(self.recipe.batch)])

    def _fill(self, pool_number: int) -> None:
        crops = [each.result() for each in self.ordered.get(pool_number) or self._order(pool_number)]
        self.ordered = {pool_number + 1: self._order(pool_number + 1)}
        self.pool = _Crops(*(torch.cat([self._send(crop) for crop in kind]) for kind in zip(*crops, strict=True)))
        self.features = self._describe(self.pool.photos[..., :-MAX_SHIFT, :-MAX_SHIFT]).content
        self.statistics = self._describe(self.pool.paintings).statistics
        self.pool_number = pool_number

    def _send(self, values: Tensor) -> Tensor:
        device = self.vgg.shift.device
        return values.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values.to(device)

    def __getitem__(self, step: int) -> Batch:
        count, side = self.recipe.batch, self.recipe.crop
        lap, place = divmod(step, _BATCHES_IN_POOL)
        if lap // self.recipe.reuse != self.pool_number:
            self._fill(lap // self.recipe.reuse)
        pairing = self._random(_Stream.PAIRING, lap)
        orders = np.stack([pairing.permutation(self.pool_size) for _ in range(2)])
        photos, paintings = self._send(torch.from_numpy(orders[:, place * count : (place + 1) * count].copy()))
        probes = photos[: max(1, count // _PROBE_PERIOD)]
        down, right = self._random(_Stream.SHIFT, step).integers(MAX_SHIFT, size=2).tolist()
        return Batch(
            self.pool.photos[photos, :, :side, :side],
            self.pool.paintings[paintings],
            self.features[photos],
            self.statistics.of_pictures(paintings),
            self._send(torch.tensor(self.recipe.adain_pairs(step, count))),
            self.pool.skies[probes],
            self.pool.noisy_photos[probes, :, down : down + side, right : right + side],
            self._send(torch.tensor([down, right])),
        )
