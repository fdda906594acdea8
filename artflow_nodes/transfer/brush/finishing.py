"""Drawing the photo into the strokes, which by themselves lose its edges and its small things.

    result = strokes + keeping (guide - strokes) + drawing edges + sharpening (the strokes' finest grain)

The guide is kept where the photo has detail. It is kept, and the photo's edges are drawn, only as far as the strokes
there are rough enough to hide them, or the photo would show through flat paint like a ghost.
"""

from typing import NamedTuple

from torch import Tensor

from ...pictures import box_blur, luma, resize, size_of

# Both are multiplied by the control `detail`.
_KEEPING, _DRAWING = 1.15, 0.1
# At detail 0, strokes this rough hide half of the guide. At detail 1, all strokes hide all of it.
_HIDING_ROUGHNESS = 0.026
# From detail 1/2 to 1, the guide comes to be kept this much where the photo is plain too.
_MOST_KEPT_EVERYWHERE = 0.5
# A mix of two textures is softer than either, most of all when it is even.
_SHARPENING = 1.5


class Layers(NamedTuple):
    """What finishing combines. The first three are of one size, and the last two a quarter of that.

    strokes, guide: (1, 3, h, w).
    edges, importance: the photo's, as `guide.local_contrast` finds them.
    roughness: the local strength of the strokes.
    """

    strokes: Tensor
    guide: Tensor
    edges: Tensor
    importance: Tensor
    roughness: Tensor


def finish(layers: Layers, detail: float) -> Tensor:
    hidden = layers.roughness / (layers.roughness + _HIDING_ROUGHNESS * (1 - detail) + 1e-6)
    everywhere = _MOST_KEPT_EVERYWHERE * max(0, 2 * detail - 1)
    keeping = (_KEEPING * detail * layers.importance * hidden).clamp_(everywhere, 1)
    drawing = _DRAWING * detail * layers.roughness
    sharpening = _SHARPENING * keeping * (1 - keeping)
    keeping, drawing, sharpening = (resize(each, size_of(layers.strokes)) for each in (keeping, drawing, sharpening))
    brightness = luma(layers.strokes)
    added = drawing.mul_(layers.edges).addcmul_(sharpening, brightness - box_blur(brightness))
    return layers.strokes.lerp(layers.guide, keeping).add_(added)
