"""What reading and writing share about a video frame's planes: views of them, and the matrices from RGB."""

from typing import Any

import numpy as np
import torch
from av.video.reformatter import Interpolation
from torch import Tensor

# FFmpeg's numbers, from ITU-T H.273. BT709 and UNSPECIFIED serve for matrices, primaries and transfers alike.
BT709, UNSPECIFIED, BT601, YCGCO, BT2020 = 1, 2, 5, 8, 9
LIMITED_RANGE, FULL_RANGE = 1, 2

_SWS_FULL_CHR_H_INT, _SWS_ACCURATE_RND = 0x2000, 0x40000
# Without these two flags, FFmpeg's conversions come out a level too dark.
ACCURATE: Any = int(Interpolation.BICUBIC) | _SWS_FULL_CHR_H_INT | _SWS_ACCURATE_RND

# The shares of red and blue in brightness (Kr and Kb), by the matrix's number.
LUMA_SHARES = {
    BT709: (0.2126, 0.0722),
    4: (0.30, 0.11),  # FCC
    BT601: (0.299, 0.114),
    6: (0.299, 0.114),  # SMPTE 170M
    7: (0.212, 0.087),  # SMPTE 240M
    BT2020: (0.2627, 0.0593),
}


def rgb_to_ycbcr(matrix: int) -> Tensor:
    """The 3x3 map from RGB in 0..1 to luma in 0..1 and two chromas in -0.5..0.5."""
    if matrix == YCGCO:
        return torch.tensor([[0.25, 0.5, 0.25], [-0.25, 0.5, -0.25], [0.5, 0, -0.5]])
    red_share, blue_share = LUMA_SHARES[matrix]
    red, _, blue = torch.eye(3)
    luma = torch.tensor([red_share, 1 - red_share - blue_share, blue_share])
    return torch.stack([luma, (blue - luma) / (2 - 2 * blue_share), (red - luma) / (2 - 2 * red_share)])


def code_levels(bits: int, colour_range: int) -> tuple[Tensor, Tensor]:
    """The scale and offset, each (3, 1, 1), that turn luma and chromas into stored integers."""
    step, top = 2 ** (bits - 8), 2**bits - 1
    if colour_range == FULL_RANGE:
        scale, offset = [top, top, top], [0, 128 * step, 128 * step]
    else:
        scale, offset = [219 * step, 224 * step, 224 * step], [16 * step, 128 * step, 128 * step]
    return torch.tensor(scale).view(3, 1, 1), torch.tensor(offset).view(3, 1, 1)


def samples(plane: Any, bits: int = 8) -> np.ndarray:
    """A view, less the rows' padding. A decoder predicts later frames from its own planes, so never write to those."""
    return np.frombuffer(plane, np.uint8 if bits == 8 else "<u2").reshape(plane.height, -1)[:, : plane.width]
