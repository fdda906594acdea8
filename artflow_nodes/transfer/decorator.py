"""The style decorator (Sheng et al., 2018): each 3x3 patch becomes the style's most similar one.

Both sides are whitened first. Matching goes band by band, against a bounded number of patches.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..engine.layers import LAST, convolve

_MOST_SCORES = 1 << 24


def swap_patches(content: Tensor, swatches: Tensor) -> Tensor:
    """`content` is (1, C, H, W), and `swatches` (K, C, s, s) are squares cut from the style."""
    patches = F.unfold(swatches, 3).mT.reshape(-1, content.shape[1], 3, 3)
    norms = patches.flatten(1).norm(dim=1).clamp_min(1e-6)
    directions = (patches / norms[:, None, None, None]).contiguous(memory_format=LAST)
    taps = patches.permute(2, 3, 0, 1).contiguous()
    padded = F.pad(content, (1, 1, 1, 1), "replicate").contiguous(memory_format=LAST)
    height, width = content.shape[2:]
    total = content.new_zeros(height + 2, width + 2, content.shape[1])
    overlaps = content.new_zeros(height + 2, width + 2, 1)
    rows = max(1, _MOST_SCORES // (width * len(patches)))
    for top in range(0, height, rows):
        band = padded[:, :, top : top + rows + 2]
        best = convolve(band, directions, torch.zeros_like(norms))[0].permute(1, 2, 0).argmax(2)
        # A patch is never louder than the one it replaces, so flat areas stay flat.
        energy = F.avg_pool2d(band.square().sum(1, keepdim=True), 3, 1)[0, 0] * 9
        loudness = (energy.sqrt() / norms[best]).clamp_max(1)[..., None]
        for y in range(3):
            for x in range(3):
                place = (slice(top + y, top + y + len(best)), slice(x, x + width))
                total[place].addcmul_(taps[y, x][best], loudness)
                overlaps[place] += 1
    return total.div_(overlaps)[None, 1:-1, 1:-1].permute(0, 3, 1, 2)
