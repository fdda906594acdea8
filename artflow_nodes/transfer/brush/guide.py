"""What the search follows: the photo in the painting's colours, where it matters, and which way strokes should run."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...engine.layers import LAST
from ...pictures import box_blur, luma, resize, size_of
from ..moments import Moments
from ..scene import Scene
from .descriptors import directions, structure_tensor
from .palette import Palette
from .search import GRANULE

# Detail counts in full from this strength, and not at all below a quarter of it, in deviations of the whole photo.
_FULL_DETAIL = 0.2
# Edges fainter than this, in the same unit, are not amplified, as they may be noise.
_NOISE = 0.1
# A paler or flatter painting still shows the photo with this deviation of brightness.
_LEAST_CONTRAST = 0.11
# A fainter photo is not amplified any further.
_FAINTEST_PHOTO = 0.04
_FLOW_LEVELS = 4
_FLOW_FAINT = 0.08


def padded(picture: Tensor) -> Tensor:
    height, width = size_of(picture)
    padding = (0, -width % GRANULE, 0, -height % GRANULE)
    return F.pad(picture, padding, "replicate") if any(padding) else picture


def sketch(scene: Scene, palette: Palette, latent_moments: Moments, colour_moments: Moments) -> tuple[Tensor, Tensor]:
    """The guide and the tone, padded. The guide is the mean of WCT and of a plain match of colours."""
    photo = scene.pixels
    by_wct = scene.reversed(palette.latent_target.map_from(latent_moments)(scene.latent))
    guide = palette.colour_target.map_from(colour_moments)(photo).clamp_(0, 1).lerp_(by_wct.clamp_(0, 1), 0.5)
    weights = luma(torch.eye(3, dtype=torch.float64)[:, :, None, None]).flatten()
    mean, variance = colour_moments.mean[0] @ weights, weights @ colour_moments.covariance[0] @ weights
    deviation = max(float(variance), 0) ** 0.5
    tone = luma(photo).sub_(float(mean)).div_(max(deviation, _FAINTEST_PHOTO))
    if (missing := min(deviation, _LEAST_CONTRAST) - palette.contrast) > 0:
        # Toward the middle, since a pale painting has no room to be brighter.
        room = 2 * missing * (0.5 - float(palette.colour_target.mean.mean()))
        guide.add_(tone, alpha=missing).add_(room).clamp_(0, 1)
    return padded(guide).contiguous(memory_format=LAST), padded(tone)


def _blurred(plane: Tensor, shrink: int) -> Tensor:
    return resize(box_blur(F.avg_pool2d(plane, shrink, ceil_mode=True)), size_of(plane))


def local_contrast(tone: Tensor) -> tuple[Tensor, Tensor]:
    """`tone` is the photo's brightness, with mean 0 and deviation 1.

    Gives its edges with faint and bold ones made alike, and their importance from 0 to 1 at a quarter of the size.
    """
    edges = tone - _blurred(tone, 4)
    energy = box_blur(F.avg_pool2d(F.avg_pool2d(edges, 2, ceil_mode=True).square_(), 2, ceil_mode=True)).sqrt_()
    importance = (energy / _FULL_DETAIL - 0.25).clamp_(0, 1)
    return edges.div_(resize(energy + _NOISE, size_of(tone))), importance


def stroke_directions(tone: Tensor) -> Tensor:
    """Along the photo's contours. Where it is plain, as in a sky, along the nearest ones, so that strokes flow."""
    levels = [structure_tensor(F.avg_pool2d(tone, 2, ceil_mode=True).expand(-1, 3, -1, -1))]
    for _ in range(_FLOW_LEVELS):
        levels.append(box_blur(F.avg_pool2d(levels[-1], 2, ceil_mode=True)))
    # With no contour anywhere near, strokes lie level.
    ways = torch.tensor([-0.5, 0.0], device=tone.device).view(1, 2, 1, 1)
    for tensor in reversed(levels):
        doubt = _FLOW_FAINT**2 / (tensor[:, 2:] + _FLOW_FAINT**2)
        ways = directions(tensor, _FLOW_FAINT) + doubt * resize(ways, size_of(tensor))
    return ways
