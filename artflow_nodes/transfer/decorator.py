"""The style decorator (Sheng et al., 2018): each 3x3 patch of the latent becomes the style's most similar one.

As in the paper, both latents are whitened, patches are matched by normalised cross-correlation, overlaps are
averaged, and the result is coloured again. docs/architecture.md lists where ours differs.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..controls import Controls
from ..engine.layers import LAST, convolve
from .affine import AffineMap, Target
from .latent import LatentMethod
from .method import StyleLike
from .moments import Moments
from .novelty import novelty
from .scene import Scene

_PATCH = 3
# Matching goes band by band, with at most this many scores in memory.
_MOST_SCORES = 1 << 22
# This share of the content's own latent stays, without which faces fall apart.
_KEPT = 0.25


def swap_patches(content: Tensor, swatches: Tensor) -> Tensor:
    """`content` is (1, C, H, W), and `swatches` (K, C, s, s) are squares cut from the style."""
    channels, height, width = content.shape[1:]
    patches = F.unfold(swatches, _PATCH).mT.reshape(-1, channels, _PATCH, _PATCH)
    norms = patches.flatten(1).norm(dim=1).clamp_min(1e-6)
    directions = (patches / norms[:, None, None, None]).detach().contiguous(memory_format=LAST)
    taps = patches.permute(2, 3, 0, 1).contiguous()
    padded = F.pad(content, (1, 1, 1, 1), "replicate").contiguous(memory_format=LAST)
    total = content.new_zeros(height + 2, width + 2, channels)
    overlaps = content.new_zeros(height + 2, width + 2, 1)
    rows = max(1, _MOST_SCORES // (width * len(patches)))
    for top in range(0, height, rows):
        band = padded[:, :, top : top + rows + 2]
        best = convolve(band.detach(), directions, torch.zeros_like(norms))[0].permute(1, 2, 0).argmax(2)
        # A patch is never louder than the one it replaces, so flat areas stay flat.
        energy = F.avg_pool2d(band.square().sum(1, keepdim=True), _PATCH, 1)[0, 0] * _PATCH**2 + 1e-12
        loudness = (energy.sqrt() / norms[best]).clamp_max(1)[..., None]
        for y in range(_PATCH):
            for x in range(_PATCH):
                place = (slice(top + y, top + y + len(best)), slice(x, x + width))
                total[place].addcmul_(taps[y, x][best], loudness)
                overlaps[place] += 1
    return (total / overlaps)[None, 1:-1, 1:-1].permute(0, 3, 1, 2)


def decorate(
    moved: Tensor, target: Target, swatches: Tensor, weights: Tensor | None = None, in_set: bool = False
) -> Tensor:
    """`moved` is one picture's latent after WCT to `target`. `in_set`: only its whole set has those moments."""
    whiten = AffineMap.about(target.inverse_root, target.mean)
    swapped = whiten.inverse()(swap_patches(whiten(moved), whiten(swatches))).lerp(moved, _KEPT)
    # Averaging the overlaps loses contrast, which a second transfer gives back.
    wanted = Target(Moments.of(moved, weights)) if in_set else target
    return wanted.map_from(Moments.of(swapped, weights))(swapped)


class Decorator(LatentMethod):
    def move(
        self, scene: Scene, content: Moments, counted: Tensor | None, style: StyleLike, controls: Controls
    ) -> Tensor:
        seen = style.in_latent(scene.pfn, controls.stroke)
        moved = seen.target.map_from(content)(scene.latent)
        decorated = decorate(moved, seen.target, seen.swatches.to(moved), counted, controls.one_look)
        return moved.lerp_(decorated, novelty(scene, style, controls.stroke))


METHOD = Decorator()
