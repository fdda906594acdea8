"""Adaptive instance normalisation (Huang and Belongie, 2017; ArtFlow, section 4.3).

Each channel of the content's latent z gets the style's mean and deviation:

    z' = sigma_s (z - mu_c) / sigma_c + mu_s
"""

from torch import Tensor

from ..controls import Controls
from .affine import AffineMap, Target
from .latent import LatentMethod
from .method import StyleLike
from .moments import Moments
from .scene import Scene


class AdaIN(LatentMethod):
    def move(
        self, scene: Scene, content: Moments, counted: Tensor | None, style: StyleLike, controls: Controls
    ) -> AffineMap:
        return style.in_latent(scene.pfn, controls.stroke).diagonal_target.map_from(content)

    def undoing(self, styled: Moments, original: Moments) -> AffineMap:
        return Target(original, diagonal=True).map_from(styled)


METHOD = AdaIN()
