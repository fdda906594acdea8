"""Style transfer as an edit, and the Stylizer that most callers want."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ..controls import MAX_STRENGTH, METHODS
from ..engine.model import Model
from ..errors import ArtFlowError, require_choice, require_range
from ..pictures import row_spans
from ..transfer.affine import AffineMap, Target
from ..transfer.decorator import decorate
from ..transfer.moments import Moments
from .painter import Edit, Painter, Scene
from .style import Style

StyleSource = Tensor | Style | str | Path
# Wherever the masks reach this much the latent is styled in full, and the pixels are faded afterwards.
_FULL_COVER = 0.125
# A picture whose colours deviate by less than the first is left as it is, and from the second is styled in full.
_FLAT, _LIVELY = 1.5 / 255, 4 / 255


def shares_of(weights: Sequence[float] | None, count: int) -> list[float]:
    weights = [1.0] * count if weights is None else weights
    if len(weights) != count:
        raise ArtFlowError(f"there are {count} styles but {len(weights)} weights")
    if not all(0 <= weight < math.inf for weight in weights) or not sum(weights):
        raise ArtFlowError("weights must be 0 or more, and not all 0")
    return [weight / sum(weights) for weight in weights]


def check_mask_count(masks: int, styles: int) -> None:
    if masks not in (0, 1, styles):
        raise ArtFlowError(f"there are {masks} masks for {styles} style(s); give one mask, or one for each style")


def _liveliness(colours: Tensor) -> float:
    """From 0 to 1. It goes by pixels, because a trained network swells the faintest noise into brushwork."""
    smooth = F.avg_pool2d(colours, 3, ceil_mode=True) if min(colours.shape[2:]) >= 12 else colours
    deviation = float(smooth.std((2, 3), correction=0).max())
    return min(1.0, max(0.0, (deviation - _FLAT) / (_LIVELY - _FLAT)))


class Transfer(Edit):
    """`styles` are blended by `weights`. Each is a batch, of which picture k takes item k."""

    def __init__(
        self, styles: Sequence[Sequence[Style]], method: str, strength: float, weights: Sequence[float] | None = None
    ) -> None:
        require_choice("method", method, METHODS)
        require_range("strength", strength, 0, MAX_STRENGTH)
        if not styles:
            raise ArtFlowError("at least one style is needed")
        self.styles, self.method, self.strength = styles, method, strength
        self.shares = shares_of(weights, len(styles))
        self.count, self.idle = max(map(len, styles)), strength == 0
        affine = "adain" if method == "adain" else "wct"
        self.targets = [[Target(style.moments, affine) for style in batch] for batch in styles]

    def _move(self, latent: Tensor, scene: Scene, index: int) -> None:
        """One picture of the chunk: z + the sum over styles of share * (styled - z)."""
        alpha = None if scene.weights is None else scene.weights[index, None]
        regions = [region[index, None] for region in scene.regions]
        weights: list[Tensor | None] = [region if alpha is None else region * alpha for region in regions]
        weights = weights or [alpha]
        contents = [scene.smooth(number, Moments.of(latent, each)) for number, each in enumerate(weights)]
        strength = self.strength * _liveliness(scene.colours[index, None])
        shares: list[Tensor | float] = [strength * share for share in self.shares]
        if regions:
            covers = [regions[k % len(regions)] * share for k, share in enumerate(self.shares)]
            scale = torch.stack(regions).sum(0).div_(_FULL_COVER).clamp_(max=1) / torch.stack(covers).sum(0).clamp_min(
                1e-6
            )
            shares = [strength * cover * scale for cover in covers]
        moves: list[tuple[AffineMap | Tensor, Tensor | float]] = []
        for k, share in enumerate(shares):
            item, region = min(scene.span[index], len(self.styles[k]) - 1), k % len(contents)
            scene.pfn.require_own(self.styles[k][item].model, "the style")
            if not self.shares[k]:
                continue
            target = self.targets[k][item]
            move = target.map_from(contents[region])
            if self.method == "decorator":
                swatches = self.styles[k][item].swatches.to(latent)
                moves.append((decorate(move(latent), target, swatches, weights[region]), share))
            else:
                moves.append((move, share))
        _apply(latent, moves, strength)

    def __call__(self, latent: Tensor, scene: Scene) -> None:
        check_mask_count(len(scene.regions), len(self.styles))
        for index in range(0 if self.idle else len(latent)):
            self._move(latent[index, None], scene, index)


def _apply(latent: Tensor, moves: list[tuple[AffineMap | Tensor, Tensor | float]], strength: float) -> None:
    uniform = [(move, share) for move, share in moves if isinstance(move, AffineMap) and not isinstance(share, Tensor)]
    whole = None
    if uniform:
        maps, shares = zip(*uniform, strict=True)
        whole = AffineMap.weighted_sum([*maps, AffineMap.identity(latent.shape[1])], [*shares, 1 - strength])
    for rows in row_spans(latent):
        band = latent[:, :, rows]
        if whole:
            band.copy_(whole(band))
            continue
        changes = [
            (move[:, :, rows] - band if isinstance(move, Tensor) else move(band).sub_(band)).mul_(
                share[:, :, rows] if isinstance(share, Tensor) else share
            )
            for move, share in moves
        ]
        for change in changes:
            band += change


def as_styles(pfn: Model, source: StyleSource, native: bool = False) -> list[Style]:
    if isinstance(source, str | Path):
        return [Style.load(pfn, source, native)]
    return [source] if isinstance(source, Style) else Style.of_each(pfn, source, native)


class Stylizer(Painter):
    """Repaints pictures in a style, which is projected once.

    `style` is a tensor, a picture file, a style file or a Style, or a list of them to blend by `weights`.
    `edits` change the latent before the transfer. docs/library.md has the rest.
    """

    def __init__(
        self,
        pfn: Model,
        style: StyleSource | Sequence[StyleSource],
        method: str | None = None,
        strength: float = 1.0,
        *,
        weights: Sequence[float] | None = None,
        stroke: float = 1.0,
        keep_colour: bool = False,
        edits: Sequence[Edit] = (),
    ) -> None:
        sources = [style] if isinstance(style, StyleSource) else style
        styles = [as_styles(pfn, each, not stroke) for each in sources]
        self.transfer = Transfer(styles, method or pfn.method, strength, weights)
        super().__init__(pfn, [*edits, self.transfer], stroke, keep_colour)
