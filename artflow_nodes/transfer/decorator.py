"""The style decorator (Sheng et al., 2018): each 3x3 patch becomes the style's most similar one.

Both sides are whitened first. Matching goes band by band, against a bounded number of patches.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..engine.layers import LAST, convolve
from .affine import AffineMap, Target
from .moments import Moments

_MOST_SCORES = 1 << 22
# This share of the content's own latent stays, without which faces fall apart.
_KEPT = 0.25


def swap_patches(content: Tensor, swatches: Tensor) -> Tensor:
    """`content` is (1, C, H, W), and `swatches` (K, C, s, s) are squares cut from the style."""
    patches = F.unfold(swatches, 3).mT.reshape(-1, content.shape[1], 3, 3)
    norms = patches.flatten(1).norm(dim=1).clamp_min(1e-6)
    directions = (patches / norms[:, None, None, None]).detach().contiguous(memory_format=LAST)
    taps = patches.permute(2, 3, 0, 1).contiguous()
    padded = F.pad(content, (1, 1, 1, 1), "replicate").contiguous(memory_format=LAST)
    height, width = content.shape[2:]
    total = content.new_zeros(height + 2, width + 2, content.shape[1])
    overlaps = content.new_zeros(height + 2, width + 2, 1)
    rows = max(1, _MOST_SCORES // (width * len(patches)))
    for top in range(0, height, rows):
        band = padded[:, :, top : top + rows + 2]
        best = convolve(band.detach(), directions, torch.zeros_like(norms))[0].permute(1, 2, 0).argmax(2)
        # A patch is never louder than the one it replaces, so flat areas stay flat.
        energy = F.avg_pool2d(band.square().sum(1, keepdim=True), 3, 1)[0, 0] * 9 + 1e-12
        loudness = (energy.sqrt() / norms[best]).clamp_max(1)[..., None]
        for y in range(3):
            for x in range(3):
                place = (slice(top + y, top + y + len(best)), slice(x, x + width))
                total[place].addcmul_(taps[y, x][best], loudness)
                overlaps[place] += 1
    return (total / overlaps)[None, 1:-1, 1:-1].permute(0, 3, 1, 2)


def decorate(moved: Tensor, target: Target, swatches: Tensor, weights: Tensor | None = None) -> Tensor:
    """`moved` is one picture's latent after WCT to `target`."""
    whiten = AffineMap.about(target.inverse_root, target.mean)
    swapped = whiten.inverse()(swap_patches(whiten(moved), whiten(swatches))).lerp(moved, _KEPT)
    # Averaging the overlaps loses contrast, which a second transfer gives back.
    return target.map_from(Moments.of(swapped, weights))(swapped)
