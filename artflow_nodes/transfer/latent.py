"""What the methods that move the latent share. With z the latent and T_k the move toward style k:

z' = z + strength * sum over k of share_k (T_k(z) - z)
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ..controls import Controls
from ..pictures import row_spans
from .affine import AffineMap, Target
from .method import Fit, Memory, Method, Past, StyleLike, local_shares
from .moments import Moments
from .scene import Scene

SWATCH_SIDE = 10
MOST_SWATCHES = 48
# A swatch is at least this share as opaque as the most opaque one.
_LEAST_VISIBLE = 0.9


def evenly(count: int, most: int) -> Tensor:
    """The indices of at most `most` of `count` things, evenly spread."""
    return torch.linspace(0, count - 1, min(count, most)).round().long()


def _swatches(latent: Tensor, opacity: Tensor | None) -> Tensor:
    """Squares from all over the visible part of a (1, C, H, W) latent."""
    padding = (0, max(0, SWATCH_SIDE - latent.shape[3]), 0, max(0, SWATCH_SIDE - latent.shape[2]))
    latent = F.pad(latent, padding, "replicate") if any(padding) else latent
    squares = latent[0].unfold(1, SWATCH_SIDE, SWATCH_SIDE).unfold(2, SWATCH_SIDE, SWATCH_SIDE)
    visible = torch.ones(squares.shape[1:3])
    if opacity is not None:
        visible = F.avg_pool2d(F.pad(opacity, padding, "replicate"), SWATCH_SIDE)[0, 0].cpu()
    places = (visible >= _LEAST_VISIBLE * visible.max()).nonzero()
    rows, columns = places[evenly(len(places), MOST_SWATCHES)].T
    return squares[:, rows, columns].transpose(0, 1).cpu().half().contiguous()


@dataclass(frozen=True)
class LatentStyle:
    """A style as one model sees it: its latent's moments, and a few squares of that latent for the decorator."""

    moments: Moments
    swatches: Tensor

    @classmethod
    def of(cls, scene: Scene) -> LatentStyle:
        opacity = scene.opacity(scene.latent)
        return cls(Moments.of(scene.latent, opacity), _swatches(scene.latent, opacity))

    @classmethod
    def pooled(cls, styles: Sequence[LatentStyle]) -> LatentStyle:
        """Each counts the same."""
        count, mean, covariance = Moments.cat([style.moments for style in styles]).tensors()
        swatches = torch.cat([style.swatches for style in styles])
        moments = Moments(count.sum(0, True), mean.mean(0, True), covariance.mean(0, True))
        return cls(moments, swatches[evenly(len(swatches), MOST_SWATCHES)])

    @cached_property
    def target(self) -> Target:
        return Target(self.moments)

    @cached_property
    def diagonal_target(self) -> Target:
        return Target(self.moments, diagonal=True)


@dataclass(frozen=True)
class Move:
    """One term of the sum. `styled` is T, or else the latent T(z). `share` is one number, or one for each position."""

    styled: AffineMap | Tensor
    share: Tensor | float

    def change(self, band: Tensor, rows: slice) -> Tensor:
        styled = self.styled[:, :, rows] if isinstance(self.styled, Tensor) else self.styled(band)
        return (styled - band).mul_(self.share[:, :, rows] if isinstance(self.share, Tensor) else self.share)


@dataclass
class LatentFit(Fit):
    moves: list[Move]
    memory: Memory

    def _as_one_map(self) -> AffineMap | None:
        """Affine moves whose shares are the same everywhere add up to one map, which takes one product to apply."""
        maps = [move.styled for move in self.moves if isinstance(move.styled, AffineMap)]
        shares = [move.share for move in self.moves if not isinstance(move.share, Tensor)]
        if not len(maps) == len(shares) == len(self.moves):
            return None
        unmoved = AffineMap.identity(maps[0].offset.shape[1])
        return AffineMap.weighted_sum([*maps, unmoved], [*shares, 1 - sum(shares)])

    def apply(self, scene: Scene) -> None:
        latent, whole = scene.edit_latent(), self._as_one_map()
        for rows in row_spans(latent):
            band = latent[:, :, rows]
            if whole:
                band.copy_(whole(band))
            else:
                for change in [move.change(band, rows) for move in self.moves]:
                    band += change


def region_moments(
    values: Tensor, counted: Sequence[Tensor | None], past: Past | None, name: str
) -> tuple[list[Moments], Memory]:
    """The moments of each region, steadied by the past, and what to remember of them under `name`."""
    if past and past.shared and (shared := Moments.from_named(past.shared, name)):
        return [shared] * len(counted), {}
    found, memory = [], {}
    for region, weights in enumerate(counted):
        moments = Moments.of(values, weights)
        found.append(past.steadied(f"{name} {region}", moments) if past else moments)
        memory.update(found[-1].named(f"{name} {region}"))
    return found, memory


class LatentMethod(Method):
    """A subclass says how one style moves one region."""

    def move(
        self, scene: Scene, content: Moments, counted: Tensor | None, style: StyleLike, controls: Controls
    ) -> AffineMap | Tensor:
        """T, or the latent T(z). `content` is the moments of the positions that are `counted`."""
        raise NotImplementedError

    def fit(self, scene: Scene, styles: Sequence[StyleLike], controls: Controls, past: Past | None) -> Fit:
        counted, shares = scene.counted(scene.latent), controls.shares(len(styles))
        contents, memory = region_moments(scene.latent, counted, past, "latent")
        strength = controls.strength * scene.liveliness()
        moves = []
        for index, share in enumerate(local_shares(shares, scene.regions(scene.latent))):
            if shares[index]:
                region = index % len(contents)
                styled = self.move(scene, contents[region], counted[region], styles[index], controls)
                moves.append(Move(styled, strength * share))
        return LatentFit(moves, memory)
