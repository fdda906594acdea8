"""Carrying a wide-gamut photo's colours past styling, which works in sRGB.

Styling in the photo's own space would change the painting's colours. So the styled sRGB is converted back to that
space, and a colour that sRGB clipped gets back what it lost, as far as the style has left that colour alone:

    result = own(styled) + survival * (original - own(clipped))

At strength 0 or outside a mask that is the original. Where a red rose is painted grey, it is that grey.
"""

from dataclasses import dataclass

import numpy as np

from .profiles import SRGB, converted
from .resample import resize
from .samples import Samples, bands, quantised, to_samples, to_tensor, white_of

_LEAST_CHROMA = 1e-3


@dataclass(frozen=True, eq=False)
class WideGamut:
    """An ICC profile, the colours that a file stored in it, and where sRGB may have clipped them."""

    profile: bytes
    original: Samples
    clipped: Samples

    @classmethod
    def of(cls, profile: bytes, original: Samples, srgb: Samples) -> "WideGamut":
        clipped = np.empty(srgb.shape[:2], bool)
        for rows in bands(srgb):
            at_limit = (srgb[rows] == 0) | (srgb[rows] == white_of(srgb))
            clipped[rows] = at_limit[..., 0] | at_limit[..., 1] | at_limit[..., 2]
        return cls(profile, original, clipped)

    def widened(self, styled: Samples) -> Samples:
        """sRGB colours, in the profile's space."""
        original, clipped = self.original, self.clipped
        height, width = styled.shape[:2]
        if clipped.shape != (height, width):
            original = to_samples(resize(to_tensor(original), (height, width)), deep=original.dtype != np.uint8)
            clipped = np.ones((height, width), bool)
        result = converted(styled, SRGB, self.profile)
        for rows in bands(result):
            where = np.flatnonzero(clipped[rows])
            if where.size:
                before, after, plain = (each[rows].reshape(-1, 3).take(where, 0) for each in (original, styled, result))
                mended = quantised(_unit(plain) + self._regained(before, after), result.dtype)
                result[rows].reshape(-1, 3)[where] = mended
        return result

    def _regained(self, original: Samples, styled: Samples) -> Samples:
        """For lists of colours, (N, 3): the second term of the formula above."""
        clipped = converted(original[None], self.profile)
        lost = _unit(original) - _unit(converted(clipped, SRGB, self.profile)[0])
        before, after = _chroma(clipped[0]), _chroma(styled)
        survival = 1 - _length(after - before) / _length(before).clip(min=_LEAST_CHROMA)
        return survival.clip(min=0)[:, None] * lost


def _unit(colours: Samples) -> Samples:
    return colours / np.float32(white_of(colours))


def _chroma(colours: Samples) -> Samples:
    """Each colour less its grey."""
    return _unit(colours) @ (np.eye(3, dtype=np.float32) - 1 / 3)


def _length(vectors: Samples) -> Samples:
    return np.sqrt(np.einsum("nc,nc->n", vectors, vectors))
