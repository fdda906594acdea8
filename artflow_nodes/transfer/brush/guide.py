"""What the search follows: the photo in the painting's colours, where it matters, and which way strokes should run."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...engine.layers import LAST
from ...pictures import box_blur, luma, resize, size_of
from ..method import Memory, Past
from ..moments import Moments
from ..scene import Scene
from .descriptors import directions, structure_tensor
from .palette import Palette
from .search import GRANULE
from .tones import LEAST_CONTRAST, shift_to_fit, tones_of, with_tones

# Detail counts in full from this strength, and not at all below a quarter of it, in deviations of the whole photo.
_FULL_DETAIL = 0.1
# Edges fainter than this, in the same unit, are not amplified, as they may be noise.
_NOISE = 0.1
# Edges over this, as of a caption or a star on a plain ground, are more important still, by up to the bonus.
_STARK, _STARK_BONUS = 1.0, 0.5
# A fainter photo is not amplified any further.
_FAINTEST_PHOTO = 0.04
_WCT_SHARE = 0.5
_FLOW_LEVELS = 4
_FLOW_FAINT = 0.08


def padded(picture: Tensor, granule: int = GRANULE) -> Tensor:
    height, width = size_of(picture)
    padding = (0, -width % granule, 0, -height % granule)
    return F.pad(picture, padding, "replicate") if any(padding) else picture


class Subject(NamedTuple):
    """The part of a scene that one style paints: the moments of its latent and colours, and its pixels' weights."""

    latent: Moments
    colours: Moments
    counted: Tensor | None


def sampled(picture: Tensor) -> Tensor:
    """Enough of its pixels for statistics."""
    return picture[:, :, ::4, ::4]


def _brightness(colours: Moments) -> tuple[float, float]:
    """Its mean and deviation."""
    weights = luma(torch.eye(3, dtype=torch.float64)[:, :, None, None]).flatten()
    return float(colours.mean[0] @ weights), max(float(weights @ colours.covariance[0] @ weights), 0) ** 0.5


def _tone(photo: Tensor, colours: Moments) -> Tensor:
    """The photo's brightness, with mean 0 and deviation 1."""
    mean, deviation = _brightness(colours)
    return luma(photo).sub_(mean).div_(max(deviation, _FAINTEST_PHOTO))


def sketch(
    scene: Scene, palette: Palette, subject: Subject, past: Past | None, name: str
) -> tuple[Tensor, Tensor, Memory]:
    """The guide and the photo's tone, padded, and what the next frame needs under `name`.

    The guide is the mean of WCT and of a plain match of colours, with the painting's spread of tones.
    """
    photo = scene.pixels
    by_wct = scene.reversed(palette.latent_target.map_from(subject.latent)(scene.latent))
    guide = palette.colour_target.map_from(subject.colours)(photo).clamp_(0, 1).lerp_(by_wct.clamp_(0, 1), _WCT_SHARE)
    memory = {}
    # The curve depends on what else is in the picture, so one look across a set goes without it.
    if not (past and past.shared):
        tones = tones_of(sampled(guide), subject.counted)
        if past and f"{name} tones" in past.memory:
            tones = past.memory[f"{name} tones"].to(tones.device).lerp(tones, past.news)
        guide = with_tones(guide, tones, palette.tones)
        memory[f"{name} tones"] = tones
    return padded(guide).contiguous(memory_format=LAST), padded(_tone(photo, subject.colours)), memory


def lent_contrast(palette: Palette, subject: Subject, tone: Tensor) -> Tensor | None:
    """A painting of one colour has no contrast to raise, so the photo brings its own. This is what to add."""
    missing = min(_brightness(subject.colours)[1], LEAST_CONTRAST) - palette.contrast
    if missing <= 0:
        return None
    mean = float(palette.colour_target.mean.mean())
    return missing * tone + shift_to_fit(mean - 1.5 * missing, mean + 1.5 * missing)


def edges_of(plane: Tensor) -> tuple[Tensor, Tensor]:
    """What is finer than about 12 pixels, and its local strength at a quarter of the size."""
    edges = plane - resize(box_blur(F.avg_pool2d(plane, 4)), size_of(plane))
    return edges, box_blur(F.avg_pool2d(F.avg_pool2d(edges, 2).square_(), 2)).sqrt_()


def local_contrast(tone: Tensor) -> tuple[Tensor, Tensor]:
    """The photo's edges with faint and bold ones made alike, and their importance at a quarter size."""
    edges, strength = edges_of(tone)
    importance = (strength / _FULL_DETAIL - 0.25).clamp_(0, 1) + (strength / _STARK - 1).clamp_(0, _STARK_BONUS)
    return edges.div_(resize(strength + _NOISE, size_of(tone))), importance


def stroke_directions(tone: Tensor) -> Tensor:
    """Along the photo's contours. Where it is plain, as in a sky, along the nearest ones, so that strokes flow."""
    levels = [structure_tensor(F.avg_pool2d(tone, 2, ceil_mode=True).expand(-1, 3, -1, -1))]
    for _ in range(_FLOW_LEVELS):
        levels.append(box_blur(F.avg_pool2d(levels[-1], 2, ceil_mode=True)))
    # With no contour anywhere near, strokes lie level.
    ways = tone.new_zeros(1, 2, 1, 1)
    ways[:, 0].fill_(-0.5)
    for tensor in reversed(levels):
        doubt = _FLOW_FAINT**2 / (tensor[:, 2:] + _FLOW_FAINT**2)
        ways = directions(tensor, _FLOW_FAINT) + doubt * resize(ways, size_of(tensor))
    return ways
