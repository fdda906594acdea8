"""Finding a smooth map of colours that takes a picture's histogram toward a reference's.

It starts from the linear Monge-Kantorovich map A (MKL; Pitie and Kokaram, 2007), which matches mean and covariance:

    A = Sigma_c^(-1/2) (Sigma_c^(1/2) Sigma_r Sigma_c^(1/2))^(1/2) Sigma_c^(-1/2)

It then bends that with a few broad bumps. With T the map, J its Jacobian and n a photo's noise, each round solves

    minimise    E |T(x) - goal(x)|^2 + stiffness E |(J - A) n|^2 + smoothness E |T''(x)|^2
    subject to  E |J n|^2 <= |A n|^2                  for hue: no more noise than MKL
                E |(J - I) n|^2 <= |(A - I) n|^2      for tone: no more change to local contrast
                |J(x) grey| <= max |A grey|           in red, green and blue, at every x: no more banding

where a colour's goal is where sliced transport pulls it. Tone and hue are solved apart.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..spectral import floored_power
from . import skin
from .basis import AFFINE_TERMS, Basis, Terms
from .histogram import Histogram
from .slices import Slices
from .solving import SlopeLimit, Solver, mean_square, product
from .space import TO_RGB, TO_YUV

_ROUNDS, _STEPS_A_ROUND = 4, 3
# The sliced pull is a mean over directions that disagree, so it falls short.
_OVERSHOOT = 1.8
# No contrast is stretched by more than this, and a variance below the next is taken for noise.
_MOST_GAIN, _LEAST_VARIANCE = 4.0, (1.5 / 255) ** 2
# How a photo's noise, and its detail, are shared between Y, U and V. Most of each is in its brightness.
_NOISE, _DETAIL = torch.tensor([[1.1, 0.37, 0.37], [1.1, 0.25, 0.25]], dtype=torch.float64)
# Bending tones flattens faces and costs detail, so it is mostly the hues that bend.
_TONE_STIFFNESS, _HUE_STIFFNESS = 0.03, 5e-3
# A table joins its entries with straight lines, so a sharp bend across hues comes out as a ripple along the greys.
_SMOOTHNESS = 1e-4
# Holds the bumps down where the picture has no colours to say what they should be.
_RIDGE = 2e-4
# MKL lets hue shift brightness, which costs detail too. Only this share of that is kept.
_HUE_IN_TONE = 0.5
# Clipping hides some of MKL's faults, so each limit is this much lower, for any move longer than `_SMALL_MOVE`.
_NOISE_MARGIN, _CONTRAST_MARGIN, _SLOPE_MARGIN, _SMALL_MOVE = 0.09, 0.16, 0.09, 0.02
# Hues may always keep this share of the picture's own noise, or skin could not be told from what is around it.
_LEAST_HUE_GAIN = 0.6
# Tones may always change local contrast by this share.
_LEAST_CONTRAST_CHANGE = 0.04
# Skin counts this many times its share, up to so many whole pictures: a face is protected, but a desert takes the look.
_SKIN_WEIGHT, _MOST_SKIN = 60.0, 1.5


def _linear_map(content: Histogram, reference: Histogram) -> Tensor:
    """A, for rows of sRGB colours."""
    own, wanted = (each.covariance + _LEAST_VARIANCE * torch.eye(3) for each in (content, reference))
    root, inverse_root = (floored_power(own[None], power, _LEAST_VARIANCE)[0] for power in (0.5, -0.5))
    middle = floored_power((root @ wanted @ root)[None], 0.5, 0)[0]
    gains, axes = torch.linalg.eigh(inverse_root @ middle @ inverse_root)
    return axes * gains.clamp(max=_MOST_GAIN) @ axes.T


class _Limits(NamedTuple):
    """The right-hand sides of the three constraints."""

    noise: Tensor
    contrast: Tensor
    slope: float

    @classmethod
    def of(cls, mkl: Tensor, move: float) -> "_Limits":
        """`mkl` is in YUV, and `move` is how far it takes a typical colour."""
        far = min(move / _SMALL_MOVE, 1)
        noise = (_NOISE[:, None] * mkl[:, 1:]).square().sum() * (1 - _NOISE_MARGIN * far)
        contrast = (_DETAIL * (mkl - torch.eye(3))[:, 0]).square().sum() * (1 - _CONTRAST_MARGIN * far)
        slope = float((mkl[0] @ TO_RGB).abs().max()) * (1 - _SLOPE_MARGIN * far)
        least_noise = (_LEAST_HUE_GAIN * _NOISE[1:]).square().sum()
        contrast += _LEAST_CONTRAST_CHANGE**2
        # Tones cannot be flatter than this. A limit that they cannot meet would be met by tinting them.
        least_slope = 1 - float(contrast.sqrt() / _DETAIL[0])
        return cls(noise.maximum(least_noise), contrast, max(slope, least_slope))


class _Bender:
    """Finds weights that take the colours toward their goals, near the `linear` ones and within the limits.

    In tone each colour counts by its share, and in hue by `hue_counts`.
    """

    def __init__(self, terms: Terms, shares: Tensor, hue_counts: Tensor, linear: Tensor, limits: _Limits) -> None:
        self._values, self._counts = terms.values, torch.stack([shares, hue_counts, hue_counts], 1)
        steepness = torch.stack([mean_square(each, shares) for each in terms.slopes], 2)
        self._slope_limit = SlopeLimit(terms.slopes[0], shares, steepness[..., 0], limits.slope)
        noise, detail = steepness @ _NOISE**2, steepness @ _DETAIL**2
        tone_prior, hue_prior = _TONE_STIFFNESS * detail, _HUE_STIFFNESS * noise
        self._toward_linear = torch.cat([tone_prior @ linear[:, :1], hue_prior @ linear[:, 1:]], 1)

        common = self._slope_limit.form + _SMOOTHNESS * sum(mean_square(each, shares) for each in terms.bends)
        common.diagonal()[AFFINE_TERMS:] += _RIDGE
        tone_form = common + tone_prior + mean_square(terms.values, shares)
        hue_form = common + hue_prior + mean_square(terms.values, hue_counts)
        same_tones, no_hues = torch.eye(len(linear), 1, dtype=torch.float64), torch.zeros_like(linear[:, 1:])
        self._tones = Solver(tone_form, detail, same_tones, limits.contrast)
        self._hues = Solver(hue_form, noise, no_hues, limits.noise)

    def toward(self, goals: Tensor, weights: Tensor) -> Tensor:
        """A few steps on from `weights`."""
        to_goals = self._toward_linear + self._values.T @ (self._counts * goals)
        for _ in range(_STEPS_A_ROUND):
            pull = to_goals + self._slope_limit.pull(weights)
            weights = torch.cat([self._tones.weights_for(pull[:, :1]), self._hues.weights_for(pull[:, 1:])], 1)
        return weights


def graded(content: Histogram, reference: Histogram, probes: Tensor) -> Tensor:
    """Where the map takes `probes`, which are (N, 3) sRGB colours. They may land outside 0..1."""
    colours, shares, basis = content.colours @ TO_YUV, content.shares, Basis(content)
    terms, slices = basis.at(colours), Slices(reference.colours @ TO_YUV, reference.shares)
    weights = torch.zeros(terms.values.shape[1], 3, dtype=torch.float64)
    weights[:3], weights[3] = TO_RGB @ _linear_map(content, reference) @ TO_YUV, reference.mean @ TO_YUV
    limits = _Limits.of(weights[:3], float(shares @ (product(terms.values, weights) - colours).norm(dim=1)))
    weights[1:3, 0] *= _HUE_IN_TONE

    likeness, usual_chroma = skin.likeness(colours), reference.shares @ (reference.colours @ TO_YUV[:, 1:]).norm(dim=1)
    as_skin = likeness / (1 / _SKIN_WEIGHT + (shares @ likeness) / _MOST_SKIN)
    bender = _Bender(terms, shares, shares * (1 + as_skin), weights, limits)
    for _ in range(_ROUNDS):
        moved = product(terms.values, weights)
        shown = (moved @ TO_RGB).clamp(0, 1) @ TO_YUV
        goals = moved + _OVERSHOOT * slices.pull(shown, shares)
        goals = goals.lerp(skin.believable(colours, goals, usual_chroma), (as_skin / (1 + as_skin))[:, None])
        weights = bender.toward(goals, weights)
    return basis.summed(probes @ TO_YUV.to(probes), weights @ TO_RGB)
