"""What a STYLES socket carries, and the Stylizer that it makes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ..engine.model import Model
from ..errors import ArtFlowError
from ..styling import Style, Stylizer, model_named_by
from . import masks, models
from .host import from_host
from .sockets import control_values

_made = WeakIdKeyDictionary()


def kept_with[Made](value: object, key: Hashable, make: Callable[[], Made]) -> Made:
    """What `make` gives, kept for as long as the host caches `value`, an earlier node's output.

    A `Style` keeps what was worked out from it, so a new photo or strength does not prepare the painting again.
    """
    made = _made.setdefault(value, {})
    if key not in made:
        made[key] = make()
    return made[key]


def each_of(pfn: Model, image: Tensor) -> list[Style]:
    return kept_with(image, "each", lambda: Style.of_each(pfn, from_host(image)))


@dataclass(frozen=True)
class StyleChoice:
    """`source` is a style file, or the host's pictures, which are pooled into one look."""

    source: Path | Tensor
    weight: float = 1.0
    mask: Tensor | None = None

    @cached_property
    def model_needed(self) -> str | None:
        """A version 1 style file serves only the model that made it."""
        return model_named_by([self.source]) if isinstance(self.source, Path) else None

    def style(self, pfn: Model) -> Style:
        source = self.source
        if isinstance(source, Path):
            return kept_with(self, pfn.identity, lambda: Style.load(pfn, source))
        return kept_with(source, "pooled", lambda: Style.pooled(Style.of_each(pfn, from_host(source))))


Choices = tuple[StyleChoice, ...]


def _default_model(style: Tensor | Choices) -> models.HostedModel:
    choices = () if isinstance(style, Tensor) else style
    return models.shipped(next(filter(None, (choice.model_needed for choice in choices)), None))


def stylizer_for(
    style: Tensor | Choices,
    pfn: models.HostedModel | None = None,
    mask: Tensor | None = None,
    for_clip: bool = False,
    **widgets: Any,
) -> tuple[Stylizer, list[Tensor]]:
    """With its masks. For a clip a batch of style pictures is so many styles, as frames do not pair with them."""
    controls, overall = control_values(widgets), masks.painted(mask)
    model = (pfn or _default_model(style)).ready()
    sources: list[Any]
    if isinstance(style, Tensor):
        sources, weights, own = each_of(model, style) if for_clip else [each_of(model, style)], None, []
    else:
        sources = [choice.style(model) for choice in style]
        weights, own = [choice.weight for choice in style], [choice.mask for choice in style]
    controls["morph"] = for_clip and controls.get("morph", False) and len(sources) > 1
    if controls.get("keyframes") and not for_clip:
        raise ArtFlowError("keyframes need a clip; turn as_clip on, or clear them")
    if controls["morph"]:
        weights = None  # A morph has its own.
    elif weights and not any(weights):
        weights, controls["strength"] = None, 0
    return Stylizer(model, sources, weights=weights, **controls), masks.regions(own, overall)
