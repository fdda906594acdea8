"""What every method is: `fit` studies a scene at the working size, and the fit paints it, at that size or larger."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor

from ..controls import METHODS, Controls
from ..engine.model import Model
from ..errors import ArtFlowError, require_choice
from ..pictures import Size
from .affine import AffineMap, Target
from .enlarging import Bands, with_own_detail
from .moments import Moments
from .scene import Scene

if TYPE_CHECKING:
    from .latent import LatentStyle

# What a fit hands to the next frame's. Plain tensors, so that it can be saved for a resume.
Memory = dict[str, Tensor]
# Wherever the masks reach this much a scene is styled in full. The canvas fades the pixels afterwards.
_FULL_COVER = 0.125


class StyleLike(Protocol):
    """What a method may ask of a `styling.Style`."""

    paintings: tuple[Tensor, ...]
    stroke: float | None

    def scenes(self, pfn: Model, stroke: float) -> Iterable[Scene]: ...

    def in_latent(self, pfn: Model, stroke: float) -> LatentStyle: ...

    def cached[Found](self, key: Hashable, work_out: Callable[[], Found]) -> Found: ...


@dataclass(frozen=True)
class Past:
    """What a frame knows of the one before it.

    memory: that frame's `Fit.memory`.
    news: the weight, from 0 to 1, of this frame's moments against the remembered ones.
    flow: (1, 2, h, w) of any size, from each place to where it was, in (x, y) and halves of the picture's sides.
    trust: (1, 1, h, w) of any size, from 0 to 1: how far what the flow leads to may be kept.
    shared: what `Method.pooled` found in a whole set. It takes the place of this picture's own moments.
    """

    memory: Memory
    news: float
    flow: Tensor | None = None
    trust: Tensor | None = None
    shared: Memory | None = None

    def steadied(self, name: str, moments: Moments) -> Moments:
        """These moments, drawn toward the ones that `Moments.named(name)` put in the memory."""
        known = Moments.from_named(self.memory, name)
        if known is None:
            return moments
        # A region that was a sliver, as when a masked thing enters, says little about the whole.
        growth = 1 - float(known.count / moments.count.clamp_min(1e-6))
        return known.lerp(moments, max(self.news, growth)) if moments.count > 0 else known


class Fit(ABC):
    """What a method found for one scene.

    memory: what the next frame's fit gets, in its `Past`.
    shimmer: how much of the usual averaging over time a clip needs. Averaging softens strokes.
    """

    memory: Memory
    shimmer = 1.0

    @abstractmethod
    def apply(self, scene: Scene) -> None:
        """Paint the scene, at its working size."""

    def enlarged(self, scene: Scene, size: Size) -> Bands:
        """The painted scene at a larger size."""
        return with_own_detail(scene, size)


class Method(ABC):
    """To add one, write a module in this folder whose `METHOD` is an instance, and list it in `controls.METHODS`."""

    # The most pixels that it works on. A larger picture is painted with these, and the fit enlarges the result.
    most_pixels: float = torch.inf
    # Without the network there are no strokes, so nothing needs a size, or needs carrying from frame to frame.
    uses_network = True

    @abstractmethod
    def fit(self, scene: Scene, styles: Sequence[StyleLike], controls: Controls, past: Past | None) -> Fit:
        """`past` is for a frame that follows another. The scene is left as it is."""

    def study(self, scene: Scene) -> Memory:
        """What `fit` measures of the whole scene, so that a set of pictures can share it."""
        return Moments.of(scene.latent, scene.opacity(scene.latent)).named("latent")

    def pooled(self, studies: Sequence[Memory]) -> Memory:
        """The studies of a set as one, for `Past.shared`."""
        shared: Memory = {}
        for name in {key.rpartition(" ")[0] for key in studies[0]}:
            shared |= Moments.pooled([*filter(None, (Moments.from_named(each, name) for each in studies))]).named(name)
        return shared

    def as_cube(self, pfn: Model, shared: Memory, styles: Sequence[StyleLike], controls: Controls) -> str:
        """The look of a set, as the text of a .cube LUT."""
        raise ArtFlowError(f"a LUT can hold only the colour method's look, not {controls.method}'s")

    def undoing(self, styled: Moments, original: Moments) -> AffineMap:
        """The map of latents that comes nearest to undoing this method, for restore keys."""
        return Target(original).map_from(styled)


def method_named(name: str) -> Method:
    require_choice("method", name, METHODS)
    return import_module(f".{name}", __package__).METHOD


def local_shares(shares: Sequence[float], regions: Sequence[Tensor]) -> list[Tensor | float]:
    """Each style's share of each position. There is no region, one for all the styles, or one for each."""
    if not regions:
        return list(shares)
    claims = [regions[index % len(regions)] * share for index, share in enumerate(shares)]
    covered = torch.stack(list(regions)).sum(0).div_(_FULL_COVER).clamp_(max=1)
    scale = covered / torch.stack(claims).sum(0).clamp_min(1e-6)
    return [claim * scale for claim in claims]
