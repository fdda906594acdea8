"""Drawing the photo into the strokes, which by themselves lose its edges and its small things.

    result = strokes + keeping (guide - strokes) + drawing edges

The guide is kept where the photo has detail. The photo's edges are drawn as boldly as the strokes around them can
hide, so a flat style stays flat and a rough one stays legible.
"""

from typing import NamedTuple

from torch import Tensor

from ...pictures import resize, size_of

# Both are multiplied by the control `detail`.
_KEEPING, _DRAWING = 0.9, 1.0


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
    size = size_of(layers.strokes)
    keeping = resize(_KEEPING * detail * layers.importance, size)
    drawing = resize(_DRAWING * detail * layers.roughness, size)
    return layers.strokes.lerp(layers.guide, keeping).add_(drawing.mul_(layers.edges))
