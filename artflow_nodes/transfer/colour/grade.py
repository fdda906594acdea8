"""Finding a smooth map of colours that takes a picture's histogram toward a reference's.

It starts from the linear Monge-Kantorovich map A (MKL; Pitie and Kokaram, 2007), which matches mean and covariance:

    A = Sigma_c^(-1/2) (Sigma_c^(1/2) Sigma_r Sigma_c^(1/2))^(1/2) Sigma_c^(-1/2)

It then bends that with a few broad bumps. With T the map, J its Jacobian and n a photo's noise, each round solves

    minimise  E |T(x) - goal(x)|^2 + stiffness E |(J - A) n|^2    subject to  E |J n|^2 <= |A n|^2

where a colour's goal is where sliced transport pulls it. Tone and hue are solved apart.
"""

import torch
from torch import Tensor

from ..spectral import floored_power
from . import skin
from .histogram import Histogram
from .slices import Slices
from .space import TO_RGB, TO_YUV

_ROUNDS = 4
# No contrast is stretched by more than this, and a variance below the next is taken for noise.
_MOST_GAIN, _LEAST_VARIANCE = 4.0, (1.5 / 255) ** 2
# The bumps' centres, in deviations of the picture's Y, U and V, and their widths.
_TONES, _HUES = torch.linspace(-2.1, 2.1, 7), torch.linspace(-1.6, 1.6, 3)
_WIDTHS = torch.tensor([0.7, 1.4, 1.4], dtype=torch.float64)
_CENTRES = torch.cartesian_prod(_TONES, _HUES, _HUES).double() / _WIDTHS
# A picture's deviations are taken as at least these, or the bumps would be too narrow for a colour table.
_LEAST_DEVIATIONS = torch.tensor([0.08, 0.03, 0.03], dtype=torch.float64)
# Independent kinds of noise, one a row, in YUV. Most of a photo's noise, and all its banding, is in its brightness.
_NOISE = torch.tensor([1.1, 0.37, 0.37], dtype=torch.float64).diag()
# Bending tones flattens faces and costs detail, so it is mostly the hues that bend.
_TONE_STIFFNESS, _HUE_STIFFNESS = 0.1, 5e-3
# MKL lets hue shift brightness, which costs detail too. Only this share of that is kept.
_HUE_IN_TONE = 0.5
# Clipping hides some of MKL's noise, so the limit is this much lower, for any move longer than the second.
_NOISE_MARGIN, _SMALL_MOVE = 0.09, 0.02
# Hues may always keep this share of the picture's own noise, or skin could not be told from what is around it.
_LEAST_HUE_GAIN = 0.6
# Holds the bumps down where the picture has no colours to say what they should be.
_RIDGE = 2e-4
# The Lagrange multipliers that are tried for the constraint.
_MULTIPLIERS = torch.cat([torch.zeros(1), torch.logspace(-5, 0, 41)]).double()
# Skin counts this many times its share, up to a limit: a face is protected, but a desert still takes the look.
_SKIN_WEIGHT, _MOST_SKIN = 30.0, 0.6


def _linear_map(content: Histogram, reference: Histogram) -> Tensor:
    """A, for rows of sRGB colours."""
    own, wanted = (each.covariance + _LEAST_VARIANCE * torch.eye(3) for each in (content, reference))
    root, inverse_root = (floored_power(own[None], power, _LEAST_VARIANCE)[0] for power in (0.5, -0.5))
    middle = floored_power((root @ wanted @ root)[None], 0.5, 0)[0]
    gains, axes = torch.linalg.eigh(inverse_root @ middle @ inverse_root)
    return axes * gains.clamp(max=_MOST_GAIN) @ axes.T


class _Features:
    """What the map is a weighted sum of, for YUV colours: the colour less the picture's mean, 1, and each bump."""

    def __init__(self, content: Histogram) -> None:
        self.mean = content.mean @ TO_YUV
        deviations = (TO_YUV.T @ content.covariance @ TO_YUV).diagonal().clamp_min(0).sqrt()
        self.scale = 1 / (deviations.maximum(_LEAST_DEVIATIONS) * _WIDTHS)

    def at(self, colours: Tensor) -> Tensor:
        """(N, features), in the type of `colours`."""
        centred = colours - self.mean.to(colours)
        distances = torch.cdist(centred * self.scale.to(colours), _CENTRES.to(colours))
        return torch.cat([centred, torch.ones_like(centred[:, :1]), distances.square_().mul_(-0.5).exp_()], 1)

    def noise_form(self, colours: Tensor, features: Tensor, shares: Tensor) -> Tensor:
        """The matrix R for which a map with weights W has E |J n|^2 = trace(W^T R W)."""
        place, form = (colours - self.mean) * self.scale, torch.tensor(0.0)
        for noise in _NOISE:
            step = noise * self.scale
            of_bumps = features[:, 4:] * (_CENTRES @ step - (place @ step)[:, None])
            slopes = torch.cat([noise.expand(len(colours), 3), torch.zeros_like(colours[:, :1]), of_bumps], 1)
            form = form + slopes.T * shares @ slopes
        return form


class _Solver:
    """Weighted least squares under the limit on noise. One eigendecomposition serves every multiplier and round."""

    def __init__(self, features: Tensor, weights: Tensor, noise: Tensor, linear: Tensor, stiffness: float) -> None:
        ridge = torch.full((len(noise),), _RIDGE, dtype=torch.float64)
        ridge[:4] = 0
        prior = stiffness * noise + ridge.diag()
        self.weighted, self.from_prior = features.T * weights, prior @ linear
        whitening = torch.linalg.cholesky(self.weighted @ features + prior).inverse()
        self.noisiness, modes = torch.linalg.eigh(whitening @ noise @ whitening.T)
        self.modes = whitening.T @ modes

    def weights_for(self, goals: Tensor, limit: Tensor) -> Tensor:
        amounts = self.modes.T @ (self.weighted @ goals + self.from_prior)
        kept = 1 / (1 + _MULTIPLIERS[:, None] * self.noisiness)
        noise = kept.square() @ (self.noisiness * amounts.square().sum(1))
        # Between the last multiplier that is too small and the next, so that the map never jumps.
        first = min(int((noise > limit).sum()), len(noise) - 1)
        before = max(first - 1, 0)
        share = ((noise[before] - limit) / (noise[before] - noise[first]).clamp_min(1e-30)).clamp(0, 1)
        return self.modes @ (kept[before].lerp(kept[first], share)[:, None] * amounts)


def _noise_limits(linear: Tensor, noise: Tensor, move: Tensor) -> tuple[Tensor, Tensor]:
    """For tone and for hue. `move` is how far MKL moves a typical colour."""
    of_mkl = (linear.T @ noise @ linear).diagonal() * (1 - _NOISE_MARGIN * (move / _SMALL_MOVE).clamp(max=1))
    return of_mkl[0], of_mkl[1:].sum().maximum((_LEAST_HUE_GAIN * _NOISE[:, 1:]).square().sum())


def graded(content: Histogram, reference: Histogram, probes: Tensor) -> Tensor:
    """Where the map takes `probes`, which are (N, 3) sRGB colours. They may land outside 0..1."""
    colours, shares, basis = content.colours @ TO_YUV, content.shares, _Features(content)
    features, slices = basis.at(colours), Slices(reference.colours @ TO_YUV, reference.shares)
    linear = torch.zeros(features.shape[1], 3, dtype=torch.float64)
    linear[:3], linear[3] = TO_RGB @ _linear_map(content, reference) @ TO_YUV, reference.mean @ TO_YUV
    linear[1:3, 0] *= _HUE_IN_TONE
    noise = basis.noise_form(colours, features, shares)
    tone_limit, hue_limit = _noise_limits(linear, noise, shares @ (features @ linear - colours).norm(dim=1))

    likeness, usual_chroma = skin.likeness(colours), reference.shares @ (reference.colours @ TO_YUV[:, 1:]).norm(dim=1)
    as_skin = likeness / (1 / _SKIN_WEIGHT + (shares @ likeness) / _MOST_SKIN)
    tones = _Solver(features, shares, noise, linear[:, :1], _TONE_STIFFNESS)
    hues = _Solver(features, shares * (1 + as_skin), noise, linear[:, 1:], _HUE_STIFFNESS)
    weights = linear
    for _ in range(_ROUNDS):
        moved = features @ weights
        goals = moved + slices.pull(moved, shares)
        goals = goals.lerp(skin.believable(colours, goals, usual_chroma), (as_skin / (1 + as_skin))[:, None])
        weights = torch.cat([tones.weights_for(goals[:, :1], tone_limit), hues.weights_for(goals[:, 1:], hue_limit)], 1)
    return basis.at(probes @ TO_YUV.to(probes)) @ (weights @ TO_RGB).to(probes)
