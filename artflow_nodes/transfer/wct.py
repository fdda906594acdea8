"""The whitening and colouring transform (Li et al., 2017; ArtFlow, section 4.3).

The content's latent z gets the style's mean and whole covariance:

    z' = Sigma_s^(1/2) Sigma_c^(-1/2) (z - mu_c) + mu_s
"""

from torch import Tensor

from ..controls import Controls
from .affine import AffineMap
from .latent import LatentMethod
from .method import StyleLike
from .moments import Moments
from .scene import Scene


class WCT(LatentMethod):
    def move(
        self, scene: Scene, content: Moments, counted: Tensor | None, style: StyleLike, controls: Controls
    ) -> AffineMap:
        return style.in_latent(scene.pfn, controls.stroke).target.map_from(content)


METHOD = WCT()
