"""Keeping faces. A few wrong pixels lose a face, and a flat or pale painting may have no strokes to draw one with.

Wherever the photo is the colour of skin and has features, the result's finer shading is mostly the photo's. Skin of
every shade has about the same ratios of red to green and of green to blue (Fleck et al., 1996). Other things of that
colour are merely painted more closely.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...pictures import box_blur, luma, ramped, resize, size_of
from .guide import edges_of

# Natural logs of ratios: the least, the most, and the width of the soft edge inside each.
_RED_TO_GREEN, _GREEN_TO_BLUE = (0.08, 0.6, 0.06), (-0.1, 0.4, 0.08)
# Yellows, whose green exceeds their blue by more than their red exceeds their green, are not skin.
_REDNESS = (-0.02, 1.0, 0.06)
# Added before taking logs, so that the noise in shadows has no colour or features.
_FLOOR = 0.04
# The share of its surroundings that must be skin for a place to start to count, and to count in full.
_SURROUNDED = (0.3, 0.6)
# In a black-and-white photo anything may be skin, and counts this much. Colour starts at these mean log ratios.
_MAYBE_SKIN, _COLOURED = 0.4, (0.01, 0.04)
# The strength of edges, in log brightness, from which a place starts to have features, and has them in full.
_FEATURED = (0.015, 0.065)
# From log brightness to the result's, and the darkest and brightest that shading gets.
_CONTRAST, _SHADING_RANGE = 0.42, (-0.35, 0.1)
# The photo's share of the shading is this times `detail`, up to the most.
_PER_DETAIL, _MOST_SHARE = 1.4, 0.85


def _within(values: Tensor, low: float, high: float, softness: float) -> Tensor:
    return torch.minimum(values - low, high - values).div_(softness).clamp_(0, 1)


def skin(photo: Tensor) -> Tensor:
    """From 0 to 1, at an eighth of the size. Eyes and mouths count, as they have skin around them."""
    red, green, blue = F.avg_pool2d(photo, 4).clamp_min_(0).add_(_FLOOR).log_().split(1, 1)
    red_to_green, green_to_blue = red - green, green - blue
    coloured = _within(red_to_green, *_RED_TO_GREEN) * _within(green_to_blue, *_GREEN_TO_BLUE)
    coloured *= _within(red - 2 * green + blue, *_REDNESS)
    greyness = 1 - ramped((red_to_green.abs() + green_to_blue.abs()).mean(), *_COLOURED)
    return ramped(box_blur(box_blur(F.avg_pool2d(coloured, 2))), *_SURROUNDED).maximum(_MAYBE_SKIN * greyness)


def _shading(plane: Tensor) -> Tensor:
    """What is finer than about 24 pixels."""
    return plane - resize(box_blur(F.avg_pool2d(plane, 8)), size_of(plane))


def keep_faces(painted: Tensor, photo: Tensor, detail: float) -> None:
    """In place. Both are (1, 3, h, w), with sides that are multiples of 8."""
    # In logs, a face in shadow has the features that it would have in the sun.
    brightness = luma(photo).clamp_min_(0).add_(_FLOOR).log_()
    featured = ramped(box_blur(edges_of(brightness)[1]), *_FEATURED)
    share = featured.mul_(resize(skin(photo), size_of(featured))).mul_(min(_PER_DETAIL * detail, _MOST_SHARE))
    wanted = _shading(brightness).mul_(_CONTRAST).clamp_(*_SHADING_RANGE)
    painted.add_(wanted.sub_(_shading(luma(painted))).mul_(resize(share, size_of(painted))))
