"""Whether a picture is already the painting.

Methods that rebuild a picture from a sample of the painting's patches cannot rebuild the painting itself exactly.
As the picture nears the painting they give way to WCT, under which it is unchanged.
"""

from torch import Tensor

from ..pictures import luma, resize, size_of, to_float
from .method import StyleLike
from .scene import Scene, ramp

_COMPARED_SIZE = (64, 64)
# Differences, as shares of the painting's contrast: resizing and JPEG stay under the first.
_SAME, _DIFFERENT = 0.08, 0.2


def _thumbnail(picture: Tensor) -> Tensor:
    step = max(1, min(size_of(picture)) // 512)
    return luma(to_float(resize(picture[:, :3, ::step, ::step], _COMPARED_SIZE))).cpu()


def novelty(scene: Scene, style: StyleLike, stroke: float) -> float:
    """0 if the scene shows one of the style's paintings, and 1 if it shows anything else."""
    paintings = style.cached(
        ("thumbnails", not stroke), lambda: [_thumbnail(each.source) for each in style.scenes(scene.pfn, stroke)]
    )
    picture = _thumbnail(scene.source)
    differences = [(picture - each).square().mean().sqrt() / (each.std() + 1e-6) for each in paintings]
    return ramp(float(min(differences, default=_DIFFERENT)), _SAME, _DIFFERENT)
