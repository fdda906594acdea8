"""What a STYLES socket carries, and the Stylizer that it makes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..engine.model import Model
from ..pictures import resize, size_of, take
from ..styling.painter import checked_masks
from ..styling.style import Style
from ..styling.stylizer import Stylizer
from .host import from_host, real_mask


@dataclass(frozen=True)
class StyleChoice:
    """`source` is a style file, or pictures that are pooled into one look."""

    source: Path | Tensor
    weight: float
    mask: Tensor | None

    def style(self, pfn: Model) -> Style:
        if isinstance(self.source, Path):
            return Style.load(pfn, self.source)
        return Style.pooled(Style.of_each(pfn, self.source))


def _regions(own: list[Tensor | None], overall: Tensor | None) -> list[Tensor]:
    """A style with no mask of its own takes what the others leave. `overall` limits them all."""
    if all(mask is None for mask in own):
        return checked_masks(overall)
    given = checked_masks([mask for mask in (*own, overall) if mask is not None])
    size, span = max(map(size_of, given)), range(max(map(len, given)))
    alike = [take(resize(mask.cpu(), size), span) for mask in given]
    limit = 1 if overall is None else alike.pop()
    rest = (1 - torch.stack(alike).sum(0)).clamp_min(0)
    return [(rest if mask is None else alike.pop(0)) * limit for mask in own]


def stylizer_for(
    pfn: Model,
    style: Tensor | tuple[StyleChoice, ...],
    method: str = "auto",
    mask: Tensor | None = None,
    for_clip: bool = False,
    **controls: Any,
) -> tuple[Stylizer, list[Tensor]]:
    """With its masks. For a clip a batch of style pictures is so many styles, as frames do not pair with them."""
    if isinstance(style, Tensor) and for_clip:
        style = tuple(StyleChoice(picture, 1, None) for picture in from_host(style).split(1))
    sources: list[Tensor | Style]
    if isinstance(style, Tensor):
        sources, weights, own = [from_host(style)], None, []
    else:
        sources = [choice.style(pfn) for choice in style]
        weights, own = [choice.weight for choice in style], [choice.mask for choice in style]
    if not for_clip:
        controls.pop("morph", None)
    elif controls.get("morph"):
        # A morph has its own weights, and nothing to do with one style.
        weights, controls["morph"] = None, len(sources) > 1
    chosen = None if method == "auto" else method
    stylizer = Stylizer(pfn, sources, chosen, weights=weights, **controls)
    return stylizer, _regions(own, real_mask(mask))
