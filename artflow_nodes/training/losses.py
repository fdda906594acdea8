"""The terms of the training loss, one function each, unweighted. Pictures are (N, 3, H, W) in 0..1.

Distances are root mean squares, taken for each picture, so that no one bold style rules a batch.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..pictures import luma, ramped
from .batches import MAX_SHIFT
from .vgg import Statistics

# Keeps the root's gradient finite at 0.
_TINY = 1e-10
# A painting's covariance counts as at least this share of the batch's, so that a blank one does not rule.
_COVARIANCE_FLOOR = 0.3
_SSIM_WINDOW, _SSIM_C1, _SSIM_C2 = 7, 0.01**2, 0.03**2
# The border, in pixels, that a twin sees differently because it was cut elsewhere.
_TWIN_BORDER = 4
# The side, in latent positions, of the squares in which a grid is looked for.
_GRID_WINDOW = 8
_BUSY_WINDOW_WEIGHT = 0.15
# A photo is wholly plain where no nearby slope, in 0..1 a pixel, is over the first, and not at all from the second.
_PLAIN_SLOPE, _BUSY_SLOPE = 0.006, 0.012
_PLAIN_WINDOW = 5
# Pixels this far apart are compared: the nearest show a weave, and the farthest a halo.
_CALM_DISTANCES = (1, 3, 9)
_CALM_GAIN = 3
_LATENT_MEAN_SQUARE = 2
_UNIT_SAMPLE_STEP, _LEAST_UNIT_VARIANCE = 4, 1e-4


def rms(x: Tensor) -> Tensor:
    """The root mean square of each picture: (N,)."""
    return (x.float().square().flatten(1).mean(1) + _TINY).sqrt()


def distance(a: Tensor, b: Tensor) -> Tensor:
    """rms(a - b). Between the relu4_1 of a result and of its photo, this is ArtFlow's content loss."""
    return rms(a - b).mean()


def style(result: Statistics, painting: Statistics) -> Tensor:
    """AdaIN's style loss (Huang and Belongie, 2017): the sum over layers of rms(mu - mu') + rms(sigma - sigma')."""
    pairs = zip(result.means + result.deviations, painting.means + painting.deviations, strict=True)
    return torch.stack([distance(ours, theirs) for ours, theirs in pairs]).sum()


def covariance(result: Statistics, painting: Statistics) -> Tensor:
    """The Gram loss (Gatys et al., 2016), centred and relative: the sum over layers of rms(C - C') / rms(C')."""
    shares = []
    for ours, theirs in zip(result.covariances, painting.covariances, strict=True):
        scale = rms(theirs)
        shares.append((rms(ours - theirs) / (scale + _COVARIANCE_FLOOR * scale.mean())).mean())
    return torch.stack(shares).sum()


def structure(results: Tensor, photos: Tensor) -> Tensor:
    """1 - SSIM of brightness, over 7x7 windows with sample covariances (Wang et al., 2004).

    SSIM = (2 mu_x mu_y + c1) (2 sigma_xy + c2) / ((mu_x^2 + mu_y^2 + c1) (sigma_x^2 + sigma_y^2 + c2))
    """
    x, y = luma(results), luma(photos)
    means = F.avg_pool2d(torch.cat([x, y, x * x + y * y, x * y], 1), _SSIM_WINDOW, 1)
    mu_x, mu_y, mean_squares, mean_product = means.unbind(1)
    unbiased = _SSIM_WINDOW**2 / (_SSIM_WINDOW**2 - 1)
    variances = unbiased * (mean_squares - mu_x**2 - mu_y**2)
    sigma_xy = unbiased * (mean_product - mu_x * mu_y)
    brightness = (2 * mu_x * mu_y + _SSIM_C1) / (mu_x**2 + mu_y**2 + _SSIM_C1)
    return 1 - (brightness * (2 * sigma_xy + _SSIM_C2) / (variances + _SSIM_C2)).mean()


def steady(results: Tensor, twin_results: Tensor, shift: Tensor) -> Tensor:
    """rms(result[p + shift] - twin[p]): a moved, noisy copy should give the same result, moved. Against flicker."""
    shared = torch.arange(_TWIN_BORDER, results.shape[2] - MAX_SHIFT - _TWIN_BORDER, device=results.device)
    moved = results.index_select(2, shared + shift[0]).index_select(3, shared + shift[1])
    return distance(moved, twin_results.index_select(2, shared).index_select(3, shared))


def _ends(x: Tensor, axis: int, apart: int) -> tuple[Tensor, Tensor]:
    """Every pair of pixels that lie `apart` along an axis."""
    length = x.shape[axis] - apart
    return x.narrow(axis, 0, length), x.narrow(axis, apart, length)


def _difference(x: Tensor, axis: int, apart: int) -> Tensor:
    return torch.sub(*_ends(x, axis, apart)).abs()


def _smoothed(photos: Tensor) -> Tensor:
    return F.avg_pool2d(photos, 3, 1, 1, count_include_pad=False)


def _plainness(photos: Tensor) -> Tensor:
    """(N, 1, H, W): 1 in a clear sky, and 0 on edges and textures and within a few pixels of them."""
    smooth = _smoothed(photos)
    slopes = torch.maximum(F.pad(_difference(smooth, 2, 1), (0, 0, 0, 1)), F.pad(_difference(smooth, 3, 1), (0, 1)))
    steepest = F.max_pool2d(slopes.amax(1, keepdim=True), _PLAIN_WINDOW, 1, _PLAIN_WINDOW // 2)
    return ramped(steepest, _BUSY_SLOPE, _PLAIN_SLOPE)


def grid(results: Tensor, photos: Tensor, stride: int) -> Tensor:
    """Against weaves: the rms of the part of the result that repeats every `stride` pixels, in each small window.

    That part is what is left of the fine detail after averaging over latent positions. Plain windows count most.
    """
    half = stride // 2
    fine = results[..., half:-half, half:-half] - F.avg_pool2d(results, stride, 1)[..., 1:, 1:]
    places = F.avg_pool2d(F.pixel_unshuffle(fine, stride), _GRID_WINDOW, ceil_mode=True).unflatten(1, (3, -1))
    amplitudes = (places.var(2, correction=0).mean(1, keepdim=True) + _TINY).sqrt()
    weights = _BUSY_WINDOW_WEIGHT + F.adaptive_avg_pool2d(_plainness(photos), amplitudes.shape[2:])
    return (weights * amplitudes).sum() / weights.sum()


def calm(results: Tensor, photos: Tensor) -> Tensor:
    """Against weaves and halos: where the photo is plain, the result may vary only a few times as much as it does.

    The mean, over pairs p, q of plain pixels, of max(0, |result[p] - result[q]| - 3 |photo[p] - photo[q]|).
    """
    smooth, plain = _smoothed(photos), _plainness(photos)
    means = []
    for apart in _CALM_DISTANCES:
        for axis in (2, 3):
            allowed = _CALM_GAIN * _difference(smooth, axis, apart).amax(1, keepdim=True)
            excess = (_difference(results, axis, apart) - allowed).relu().mean(1, keepdim=True)
            both_plain = torch.mul(*_ends(plain, axis, apart))
            means.append((excess * both_plain).sum() / (both_plain.sum() + 1))
    return torch.stack(means).mean()


def out_of_range(results: Tensor) -> Tensor:
    """The mean of |result - clamp(result, 0, 1)|. What a file clips, no reverse transfer brings back."""
    return (results - results.clamp(0, 1)).abs().mean()


def size(latents: Tensor) -> Tensor:
    """log(mean(z^2) / 2)^2 + the mean over channels of mean(z)^2.

    Nothing else fixes the latent's scale or mean, and if they drift, half precision drowns its detail.
    """
    return (latents.square().mean() / _LATENT_MEAN_SQUARE).log().square() + latents.mean((0, 2, 3)).square().mean()


def dead(hidden_layers: list[Tensor]) -> Tensor:
    """The mean over hidden units of max(0, -mu / sigma - 1)^2, from a sample of each unit's input.

    A unit whose input is always below 0 gets no gradient, and is lost for good. Without this term, half of them go.
    """
    samples = [layer[:, :, ::_UNIT_SAMPLE_STEP, ::_UNIT_SAMPLE_STEP].float() for layer in hidden_layers]
    variances, means = map(torch.cat, zip(*(torch.var_mean(each, (0, 2, 3)) for each in samples), strict=True))
    return (-means / (variances + _LEAST_UNIT_VARIANCE).sqrt() - 1).relu().square().mean()


def skew(matrices: list[Tensor]) -> Tensor:
    """The mean of |W W^T - I|^2 / channels. A 1x1 that is nearly a rotation is safe to invert."""
    gaps = [each @ each.T - torch.eye(len(each), device=each.device) for each in matrices]
    return torch.stack([gap.square().sum(1).mean() for gap in gaps]).mean()
