"""High dynamic range (ITU-R BT.2100) brought into the range of an ordinary screen, for stills and video alike."""

import torch
from torch import Tensor

from .tensors import mixed

# Transfer functions and primaries, as ITU-T H.273 and FFmpeg number them.
LINEAR, PQ, HLG = 8, 16, 18
BT709, BT2020, DISPLAY_P3 = 1, 9, 12

# The constants of the two curves, under the standard's names.
_M1, _M2, _C1, _C2, _C3 = 0.1593017578125, 78.84375, 0.8359375, 18.8515625, 18.6875
_A, _B, _C = 0.17883277, 0.28466892, 0.55991073
_PQ_PEAK_NITS = 10_000
_HLG_PEAK_NITS = 1000
_HLG_SYSTEM_GAMMA = 1.2
_BT2020_LUMINANCE = ((0.2627, 0.6780, 0.0593),)
_BT2020_TO_BT709 = ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187))
_P3_TO_BT709 = ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0982))
WIDE_PRIMARIES = {BT2020: _BT2020_TO_BT709, DISPLAY_P3: _P3_TO_BT709}
# BT.2408's level for white paper, and the share of it above which highlights are compressed.
_DIFFUSE_WHITE_NITS = 203
_KNEE = 0.5
_SCREEN_GAMMA = 2.4


def tone_mapped(signal: Tensor, transfer: int, primaries: int = BT2020) -> Tensor:
    """A PQ or HLG signal, (N, 3, H, W) in 0..1, as ordinary pixels in 0..1.

    Primaries that we do not know, or that are not stated, are taken for BT.2020's.
    """
    nits = _pq_to_nits(signal) if transfer == PQ else _hlg_to_nits(signal)
    light = nits / _DIFFUSE_WHITE_NITS
    if primaries != BT709:
        light = mixed(WIDE_PRIMARIES.get(primaries, _BT2020_TO_BT709), light).clamp_(min=0)
    return _rolled_off(light).pow_(1 / _SCREEN_GAMMA)


def in_bt709(signal: Tensor, primaries: int) -> Tensor:
    """Video that has wide primaries but no high dynamic range. Colours beyond BT.709 are clipped."""
    return mixed(WIDE_PRIMARIES[primaries], signal**_SCREEN_GAMMA).clamp_(0, 1).pow_(1 / _SCREEN_GAMMA)


def _pq_to_nits(signal: Tensor) -> Tensor:
    power = signal ** (1 / _M2)
    return _PQ_PEAK_NITS * ((power - _C1).clamp_(min=0) / (_C2 - _C3 * power)) ** (1 / _M1)


def _hlg_to_nits(signal: Tensor) -> Tensor:
    scene = torch.where(signal <= 0.5, signal**2 / 3, (((signal - _C) / _A).exp() + _B) / 12)
    return _HLG_PEAK_NITS * scene * mixed(_BT2020_LUMINANCE, scene) ** (_HLG_SYSTEM_GAMMA - 1)


def _rolled_off(light: Tensor) -> Tensor:
    """Squeezes all that is above the knee in below white. One gain for the three channels keeps the hue."""
    peak = light.amax(1, keepdim=True).clamp_(min=_KNEE)
    excess = peak - _KNEE
    squeezed = _KNEE + excess / (1 + excess / (1 - _KNEE))
    return light.mul_(squeezed / peak)
