"""What each recipe minimises. An objective draws its own batch from the step's number."""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..engine.hardware import half_precision
from ..flow.glow import Glow
from ..flow.pfn import PFN
from ..pictures import contact_sheet, cover, grid, resize, to_bytes
from ..transfer.affine import AffineMap, Target
from ..transfer.decorator import decorate
from ..transfer.moments import Moments
from .data import POOL, PictureSet, crop_number, on_paper, random_square, varied_crop
from .recipes import Recipe
from .vgg import Description, LossNetwork

Terms = dict[str, Tensor]
# The twin of a content crop is moved by fewer pixels than this.
_SHIFT = 8
# Up to this many styles are learned as they are. More are varied, to prepare for any style.
_FEW_STYLES = 20


def rms(x: Tensor) -> Tensor:
    """For each picture."""
    return (x.float().square().flatten(1).mean(1) + 1e-10).sqrt()


def style_distance(a: Description, b: Description) -> Tensor:
    pairs = zip(a.means + a.deviations, b.means + b.deviations, strict=True)
    return torch.stack([rms(x - y) for x, y in pairs]).sum(0)


class Objective(nn.Module):
    """Calling it with a step gives named terms, already weighted, whose sum is the loss."""

    network: PFN | Glow

    def __init__(self, recipe: Recipe, photos: PictureSet, device: torch.device, rank: int) -> None:
        super().__init__()
        self.recipe, self.photos, self.device, self.seed = recipe, photos, device, (recipe.seed, rank)

    def random(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, *key])

    def sheet(self) -> Tensor:
        raise NotImplementedError


class Likelihood(Objective):
    network: Glow

    def __init__(self, network: Glow, recipe: Recipe, photos: PictureSet, device: torch.device, rank: int) -> None:
        super().__init__(recipe, photos, device, rank)
        self.network = network
        self.picture = lru_cache(50_000)(self._picture)

    def _picture(self, index: int) -> Tensor:
        return cover(self.photos.read(index), (self.recipe.crop, self.recipe.crop))

    def forward(self, step: int) -> Terms:
        random = self.random(step)
        batch = torch.cat([self.picture(k) for k in random.integers(len(self.photos.paths), size=self.recipe.batch)])
        noise = torch.Generator().manual_seed(int(random.integers(2**62)))
        return {"bits": self.network.bits_per_dimension(batch.to(self.device), noise).mean()}

    def sheet(self) -> Tensor:
        return grid(to_bytes(self.network.sample(64, 0.7, torch.Generator().manual_seed(0))))


class Transfer(Objective):
    network: PFN
    # With method "both", one pair in this many uses AdaIN.
    adain_period = 2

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

    def _method(self, index: int, first: int) -> str:
        """For a pair of the batch. A decorator's model also learns the affine transfers, on each first pair."""
        in_turn = "wct" if (first + index + 1) % self.adain_period else "adain"
        if self.recipe.method == "decorator":
            return "decorator" if index else in_turn
        return in_turn if self.recipe.method == "both" else self.recipe.method

    def transferred(self, contents: Tensor, styles: Tensor, first: int) -> tuple[Tensor, list[AffineMap]]:
        """From latents to latents, with each pair's map. `first` counts the pairs before these."""
        content, style, moved, maps = Moments.of(contents), Moments.of(styles), [], []
        for k in range(len(content)):
            method = self._method(k, first)
            target = Target(style[k : k + 1], diagonal=method == "adain")
            maps.append(target.map_from(content[k : k + 1]))
            latent = maps[k](contents[k, None])
            moved.append(decorate(latent, target, styles[k, None]) if method == "decorator" else latent)
        return torch.cat(moved), maps

    def styled(self, contents: Tensor, styles: Tensor, first: int = 0) -> Tensor:
        return self.network.reverse(self.transferred(self.network(contents), self.network(styles), first)[0])

    def sheet(self) -> Tensor:
        random = self.random(0)
        contents, styles = (
            torch.cat([cover(source.draw(random), (256, 256)) for _ in range(4)]).to(self.device)
            for source in (self.photos, self.styles)
        )
        results = self.styled(contents, styles)
        return contact_sheet([list(row.split(1)) for row in (contents, styles, results)], 256)


class PaperTransfer(Transfer):
    """As released: pictures squashed to twice the crop, and mean squared errors in float32."""

    def forward(self, step: int) -> Terms:
        random, side = self.random(step), self.recipe.crop
        contents, styles = (
            torch.cat(
                [
                    random_square(resize(source.draw(random), (2 * side,) * 2), side, random)
                    for _ in range(self.recipe.batch)
                ]
            ).to(self.device)
            for source in (self.photos, self.styles)
        )
        results = self.styled(contents, styles, step * len(contents))
        result, content, style = (self.vgg(pictures, margin=0) for pictures in (results, contents, styles))
        pairs = zip(result.means + result.deviations, style.means + style.deviations, strict=True)
        return {
            "content": self.recipe.content_weight * F.mse_loss(result.content, content.content),
            "style": torch.stack([F.mse_loss(a, b) for a, b in pairs]).sum(),
        }


class DefaultTransfer(Transfer):
    """Root mean squares, so that no one style dominates, with terms against flicker, grids and clipping."""

    adain_period = 4

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)  # type: ignore[arg-type]
        self.content_crop = lru_cache(POOL)(self._content_crop)
        self.style_crop = lru_cache(POOL)(self._style_crop)
        # float16 would need loss scaling.
        self.in_bfloat16 = half_precision(self.device, for_training=True) == torch.bfloat16

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.in_bfloat16)

    def _content_crop(self, number: int) -> tuple[Tensor, Tensor]:
        random, side = self.random(1, number), self.recipe.crop
        zoom = 2 ** random.uniform(-1, 1.3) if random.random() < 0.7 else 1
        wide = varied_crop(self.photos.draw(random), side + _SHIFT, zoom, 0.05, random).to(self.device)
        with self._autocast():
            return wide, self.vgg(wide[..., :side, :side]).content

    def _style_crop(self, number: int) -> tuple[Tensor, Description]:
        random, vary = self.random(2, number), len(self.styles.paths) > _FEW_STYLES
        source = self.photos if vary and random.random() < 0.06 else self.styles
        zoom = 2 ** random.uniform(-1, 0.3) if vary and random.random() < 0.6 else 1
        crop = varied_crop(source.draw(random), self.recipe.crop, zoom, 0.25 * vary, random)
        crop = (on_paper(crop, random) if vary and random.random() < 0.15 else crop).to(self.device)
        with self._autocast():
            return crop, self.vgg(crop)

    def _flat_grid(self, contents: Tensor, styles: Tensor, moved: Tensor, maps: list[AffineMap]) -> Tensor:
        """How far from flat a constant latent comes back. With edge padding, one position stands for a whole sky."""
        stride = self.recipe.architecture.stride
        colours = F.adaptive_avg_pool2d(contents, 2).permute(0, 2, 3, 1).reshape(-1, 3, 1, 1)
        with torch.no_grad():
            flats = self.network(colours.expand(-1, -1, stride, stride)).split(4)
        means = [styles.mean((2, 3), keepdim=True), F.adaptive_avg_pool2d(moved, 2).permute(0, 2, 3, 1)]
        constants = [*(move(flat) for move, flat in zip(maps, flats, strict=True)), *means]
        cells = self.network.reverse(torch.cat([each.reshape(-1, moved.shape[1], 1, 1) for each in constants]))
        return rms(cells - cells.mean((2, 3), keepdim=True)).mean()

    def _numbers(self, stream: int, step: int) -> list[int]:
        positions = range(step * self.recipe.batch, (step + 1) * self.recipe.batch)
        return [crop_number((*self.seed, stream), position, self.recipe.reuse) for position in positions]

    def forward(self, step: int) -> Terms:
        recipe, count, side, random = self.recipe, self.recipe.batch, self.recipe.crop, self.random(3, step)
        wides, features = zip(*map(self.content_crop, self._numbers(4, step)), strict=True)
        styles, descriptions = zip(*map(self.style_crop, self._numbers(5, step)), strict=True)
        # The first content comes again, moved and noisy, under the same map: the result should move with it.
        down, right = map(int, random.integers(_SHIFT, size=2))
        twin = wides[0][..., down : down + side, right : right + side]
        grain = 0.012 * random.standard_normal((side, side)) + 0.006 * random.standard_normal(twin.shape)
        twin = twin + torch.from_numpy(grain * random.random()).float().to(self.device)
        batch = torch.cat([*(wide[..., :side, :side] for wide in wides), *styles, twin])
        with self._autocast():
            latents = self.network(batch.contiguous(memory_format=torch.channels_last))
        moved, maps = self.transferred(latents[:count], latents[count:-1], step * count)
        flat = self._flat_grid(batch[:count], latents[count:-1], moved, maps)
        moved = torch.cat([moved, maps[0](latents[-1:])])
        with self._autocast():
            results, twin = self.network.reverse(moved).split([count, 1])
            result = self.vgg(results)
        style = Description.cat(list(descriptions))
        covariances = zip(result.covariances, style.covariances, strict=True)
        mismatch = sum(rms(a - b) / (rms(b) + 0.3 * rms(b).mean()) for a, b in covariances)
        drift = results[:1, :, down:, right:] - twin[..., : side - down, : side - right]
        # A grid is a pattern that repeats with the latent, so it shows in the mean of each phase.
        phases = F.avg_pool2d(F.pixel_unshuffle(results, recipe.architecture.stride), 8, ceil_mode=True)
        phases = phases.unflatten(1, (3, -1))
        mixings = [each.mixing.matrix() for block in self.network.levels for each in block.steps]
        skew = [(m @ m.T - torch.eye(len(m), device=m.device)).square().sum(1).mean() for m in mixings]
        return {
            "content": recipe.content_weight * rms(result.content - torch.cat(features)).mean(),
            "style": style_distance(result, style).mean(),
            "covariance": recipe.covariance_weight * torch.as_tensor(mismatch).mean(),
            "steady": recipe.steady_weight * rms(drift[..., 4:-4, 4:-4]).mean(),
            "grid": recipe.grid_weight * rms(phases - phases.mean(2, keepdim=True)).mean(),
            "flat": recipe.grid_weight * flat,
            "range": recipe.range_weight * (results - results.clamp(0, 1)).abs().mean(),
            # Nothing else fixes the latent's scale or mean, and if they drift, half precision drowns its detail.
            "size": 0.1 * (latents.square().mean() / 2).log().square() + 0.1 * latents.mean((0, 2, 3)).square().mean(),
            "skew": 0.1 * torch.stack(skew).mean(),
        }
