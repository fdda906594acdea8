"""What each recipe minimises."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..engine.hardware import training_precision
from ..flow.coupling import Activation
from ..flow.glow import Glow
from ..flow.pfn import PFN
from ..pictures import contact_sheet, cover, grid, resize, to_bytes
from ..transfer import Moments, Target
from ..transfer.decorator import decorate
from . import losses
from .batch_transfer import transferred
from .batches import Batch, Batches
from .crops import random_square
from .data import PictureSet
from .recipes import Recipe
from .vgg import LossNetwork

Terms = dict[str, Tensor]
_CACHED_PICTURES = 50_000
_SHEET_SAMPLES, _SHEET_TEMPERATURE = 64, 0.7
_SHEET_PAIRS, _SHEET_SIDE = 4, 256
# The weights of the terms that only keep the network healthy.
_SIZE_WEIGHT, _DEAD_WEIGHT, _SKEW_WEIGHT = 0.1, 2.0, 0.1


class Objective(nn.Module):
    """`draw(step)` gives a batch on the device. Called with that, it gives named, weighted terms: the loss's parts."""

    network: PFN | Glow
    # Whether a call never waits for the host, so that a CUDA graph can record it.
    recordable = False

    def __init__(self, recipe: Recipe, photos: PictureSet, device: torch.device, rank: int) -> None:
        super().__init__()
        self.recipe, self.photos, self.device, self.seed = recipe, photos, device, (recipe.seed, rank)

    def random(self, step: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, step])

    def draw(self, step: int) -> Any:
        raise NotImplementedError

    def sheet(self) -> Tensor:
        """A picture of how the network is doing."""
        raise NotImplementedError


class Likelihood(Objective):
    """Glow's: the bits a dimension that the model needs to code the photos."""

    network: Glow

    def __init__(self, network: Glow, recipe: Recipe, photos: PictureSet, device: torch.device, rank: int) -> None:
        super().__init__(recipe, photos, device, rank)
        self.network = network
        self.picture = lru_cache(_CACHED_PICTURES)(self._picture)

    def _picture(self, index: int) -> Tensor:
        return cover(self.photos.read(index), (self.recipe.crop, self.recipe.crop))

    def draw(self, step: int) -> tuple[Tensor, torch.Generator]:
        random = self.random(step)
        pixels = torch.cat([self.picture(k) for k in random.integers(len(self.photos.paths), size=self.recipe.batch)])
        return pixels.to(self.device), torch.Generator().manual_seed(int(random.integers(2**62)))

    def forward(self, batch: tuple[Tensor, torch.Generator]) -> Terms:
        return {"bits": self.network.bits_per_dimension(*batch).mean()}

    def sheet(self) -> Tensor:
        noise = torch.Generator().manual_seed(0)
        return grid(to_bytes(self.network.sample(_SHEET_SAMPLES, _SHEET_TEMPERATURE, noise)))


class Transfer(Objective):
    """What the two recipes for style transfer share."""

    network: PFN

    def __init__(
        self,
        network: PFN,
        recipe: Recipe,
        photos: PictureSet,
        styles: PictureSet,
        vgg: LossNetwork,
        device: torch.device,
        rank: int,
    ) -> None:
        super().__init__(recipe, photos, device, rank)
        self.network, self.styles, self.vgg = network, styles, vgg

    def decorated(self, moved: Tensor, styles: Tensor, first: int) -> Tensor:
        """Latents after the affine transfer. If the recipe is the decorator's, those from `first` on get it too."""
        if not self.recipe.decorates:
            return moved
        pairs = zip(moved[first:].split(1), styles[first:].split(1), strict=True)
        return torch.cat([moved[:first], *(decorate(z, Target(Moments.of(style)), style) for z, style in pairs)])

    def styled(self, photos: Tensor, paintings: Tensor, diagonal: list[bool]) -> Tensor:
        """By the paper's exact maps, with no bound on their gain."""
        contents, styles = self.network(photos), self.network(paintings)
        moved = [
            Target(Moments.of(style), is_adain).map_from(Moments.of(content), bounded=False)(content)
            for content, style, is_adain in zip(contents.split(1), styles.split(1), diagonal, strict=True)
        ]
        return self.network.reverse(self.decorated(torch.cat(moved), styles, first=1))

    def sheet(self) -> Tensor:
        random, size = self.random(0), (_SHEET_SIDE, _SHEET_SIDE)
        photos, paintings = (
            torch.cat([cover(source.draw(random), size) for _ in range(_SHEET_PAIRS)]).to(self.device)
            for source in (self.photos, self.styles)
        )
        results = self.styled(photos, paintings, self.recipe.adain_pairs(0, _SHEET_PAIRS))
        return contact_sheet([list(row.split(1)) for row in (photos, paintings, results)], _SHEET_SIDE)


class PaperTransfer(Transfer):
    """As released: pictures squashed to twice the crop, and mean squared errors in float32."""

    def draw(self, step: int) -> tuple[Tensor, Tensor, list[bool]]:
        random, side = self.random(step), self.recipe.crop

        def crops(source: PictureSet) -> Tensor:
            squashed = (resize(source.draw(random), (2 * side, 2 * side)) for _ in range(self.recipe.batch))
            return torch.cat([random_square(picture, side, random) for picture in squashed]).to(self.device)

        return crops(self.photos), crops(self.styles), self.recipe.adain_pairs(step, self.recipe.batch)

    def forward(self, batch: tuple[Tensor, Tensor, list[bool]]) -> Terms:
        photos, paintings, diagonal = batch
        results = self.styled(photos, paintings, diagonal)
        result, photo, painting = (self.vgg(pictures, margin=0) for pictures in (results, photos, paintings))
        ours, theirs = result.statistics, painting.statistics
        pairs = zip(ours.means + ours.deviations, theirs.means + theirs.deviations, strict=True)
        return {
            "content": self.recipe.content_weight * F.mse_loss(result.content, photo.content),
            "style": torch.stack([F.mse_loss(a, b) for a, b in pairs]).sum(),
        }


def _as_saved(pictures: Tensor) -> Tensor:
    """Clipped and rounded as in an 8-bit file. The gradient ignores the rounding."""
    clipped = pictures.clamp(0, 1)
    return clipped + ((clipped * 255).round() / 255 - clipped).detach()


@contextmanager
def _hidden_layers(network: PFN) -> Iterator[list[Tensor]]:
    """Collects the input of every activation that runs meanwhile."""
    inputs: list[Tensor] = []
    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, Activation):
                hooks.enter_context(module.register_forward_pre_hook(lambda _, given: inputs.append(given[0])))
        yield inputs


class DefaultTransfer(Transfer):
    """Style and content, with terms against flicker, weaves, halos, clipping and rounding. losses.py defines them."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.batches = Batches(self.recipe, self.photos, self.styles, self.vgg, self.seed)
        self.recordable = not self.recipe.decorates

    def draw(self, step: int) -> Batch:
        return self.batches[step]

    def _project(self, pictures: list[Tensor], rounded: bool = False) -> tuple[Tensor, ...]:
        with training_precision(self.device):
            return self.network(torch.cat(pictures), rounded).split([len(each) for each in pictures])

    def _reverse(self, latents: Tensor, rounded: bool = False) -> Tensor:
        with training_precision(self.device):
            return self.network.reverse(latents, rounded)

    def _probe_terms(self, batch: Batch, results: Tensor, contents: Tensor, styles: Tensor) -> Terms:
        """Take the first few pairs through again, in the arithmetic that users run: as twins, as they are, and back."""
        recipe, count, rounded = self.recipe, len(batch.twins), self.recipe.architecture.int8
        photos, results, contents, styles = (each[:count] for each in (batch.photos, results, contents, styles))
        twins, repeats, saved = self._project([batch.twins, photos, _as_saved(results)], rounded)
        moved = transferred(
            torch.cat([twins, repeats, saved]),
            torch.cat([contents, contents, saved]),
            torch.cat([styles, styles, contents]),
            batch.diagonal[:count].repeat(3),
        )
        twin_results, repeat_results, returned = self._reverse(moved, rounded).chunk(3)
        return {
            "steady": recipe.steady_weight * losses.steady(results, twin_results, batch.shift),
            "rounding": recipe.rounding_weight * losses.distance(repeat_results, results),
            "reverse": recipe.reverse_weight * losses.distance(returned, photos),
        }

    def forward(self, batch: Batch) -> Terms:
        recipe, count, probes = self.recipe, len(batch.photos), len(batch.skies)
        # Each sky takes the style of the pair that it was made from. The VGG never sees it.
        sources = torch.cat([batch.photos, batch.skies])
        with _hidden_layers(self.network) as hidden:
            contents, styles = self._project([sources, batch.paintings])
        targets, diagonal = (torch.cat([each, each[:probes]]) for each in (styles, batch.diagonal))
        moved = transferred(contents, contents, targets, diagonal)
        outputs = self._reverse(self.decorated(moved, targets, first=probes))
        results = outputs[:count]
        with training_precision(self.device):
            seen = self.vgg(results)
        mixings = [step.mixing.matrix() for block in self.network.levels for step in block.steps]
        return {
            "style": losses.style(seen.statistics, batch.painting_statistics),
            "covariance": recipe.covariance_weight * losses.covariance(seen.statistics, batch.painting_statistics),
            "content": recipe.content_weight * losses.distance(seen.content, batch.photo_features),
            "structure": recipe.structure_weight * losses.structure(results, batch.photos),
            "calm": recipe.calm_weight * losses.calm(outputs, sources),
            "grid": recipe.grid_weight * losses.grid(outputs, sources, recipe.architecture.stride),
            "range": recipe.range_weight * losses.out_of_range(outputs),
            **self._probe_terms(batch, results, contents, styles),
            "size": _SIZE_WEIGHT * losses.size(torch.cat([contents[:count], styles])),
            "dead": _DEAD_WEIGHT * losses.dead(hidden),
            "skew": _SKEW_WEIGHT * losses.skew(mixings),
        }
