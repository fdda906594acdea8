"""Every patch of a painting at one size, ready to be searched."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ...engine.layers import LAST, convolve
from ...pictures import resize, size_of
from .descriptors import MEAN_FILTERS, cosine_filters, directions, structure_tensor
from .field import PATCH, overhung, per_cell

# The price of a patch that must not be used. Distances between descriptors are about 1.
FORBIDDEN = 1e4
_DIRECTION_WEIGHT = 0.5
_SAMPLED_PATCHES = 512
# A field may point between pixels, to the nearest of so many places along each axis.
PHASES = 4
# Pixels on each side that a shifted sheet's pixel is made from.
_REACH = 4


class Library:
    """A patch is numbered as its top left pixel is, counting along the rows of the painting.

    sheet: (H, W, 3), the painting.
    keys: (H W, D), each patch's descriptor.
    prices: (H W,), FORBIDDEN for patches that hold anything but paint or run off the sheet, and else 0.
    sample: the numbers of a few usable patches from all over.
    """

    def __init__(self, painting: Tensor, unusable: Tensor) -> None:
        """`painting` is (1, 3, H, W), and `unusable` (1, 1, H, W) is 1 where it is not paint."""
        self.height, self.width = size_of(painting)
        painting = painting.contiguous(memory_format=LAST)
        self.sheet = painting[0].permute(1, 2, 0)
        forbidden = _touching(unusable)
        if forbidden.all():
            forbidden = _touching(torch.zeros_like(unusable))
        self.prices = forbidden * FORBIDDEN
        self.usable = (forbidden == 0).nonzero()[:, 0]
        picks = torch.randint(len(self.usable), (_SAMPLED_PATCHES,), generator=torch.Generator().manual_seed(0))
        self.sample = self.usable[picks.to(self.usable.device)]
        self.filters = self._half_whitened_filters()
        cosines = self._convolved(F.pad(painting, (0, PATCH - 1, 0, PATCH - 1), "replicate"), stride=1)
        # A patch's direction is the one at its centre.
        ways = resize(directions(structure_tensor(painting)), (self.height, self.width))
        self.keys = cosines
        self.keys[:, -2:] = _DIRECTION_WEIGHT * ways[0].roll((-PATCH // 2, -PATCH // 2), (1, 2)).flatten(1).T
        self.lengths = torch.linalg.vector_norm(self.keys, dim=1).square_()
        self.spread = self.keys[self.sample].std(0)
        # These rows are orthogonal, so the inverse is their transpose, rescaled.
        to_keys = self.filters[MEAN_FILTERS].sum((2, 3))
        self._means = (to_keys.T / to_keys.square().sum(1)) @ self.keys.T[MEAN_FILTERS]

    def _half_whitened_filters(self) -> Tensor:
        """Weak frequencies count for more than their size, or fine texture would be ignored. Two spare come last."""
        filters = cosine_filters().to(self.sheet)
        patches = self.sheet.unfold(0, PATCH, 1).unfold(1, PATCH, 1)[
            self.sample // self.width, self.sample % self.width
        ]
        deviations = (patches.flatten(1) @ filters.flatten(1).T).std(0).clamp_min(1e-2)
        # Scaled so that the descriptors' variances sum to 1.
        weights = (deviations * deviations.sum()).rsqrt()
        return F.pad(filters * weights[:, None, None, None], (0, 0) * 3 + (0, 2)).contiguous(memory_format=LAST)

    def _convolved(self, picture: Tensor, stride: int) -> Tensor:
        bias = self.filters.new_zeros(len(self.filters))
        described = convolve(picture.contiguous(memory_format=LAST), self.filters, bias, stride=stride)
        return described[0].permute(1, 2, 0).flatten(0, 1)

    def describe(self, picture: Tensor, step: int, ways: Tensor | None = None) -> Tensor:
        """(cells, D) descriptors of a picture's patches. `ways` are `directions` to use in place of its own."""
        descriptors = self._convolved(overhung(picture, step), step)
        ways = directions(structure_tensor(picture)) if ways is None else ways
        descriptors[:, -2:] = _DIRECTION_WEIGHT * per_cell(ways, size_of(picture), step).flatten(1).T
        return descriptors

    def mean_colours(self, numbers: Tensor) -> Tensor:
        """(3, ...), of these patches."""
        return self._means.index_select(1, numbers.flatten()).unflatten(1, numbers.shape)

    def misfit(self, numbers: Tensor, wanted: Tensor) -> Tensor:
        """How far these patches are from the `wanted` descriptors in mean value, which the first cosine holds."""
        return (self.keys[:, 0][numbers] - wanted[:, 0].view_as(numbers)).abs_() / self.filters[0].sum()

    def numbers(self, places: Tensor) -> Tensor:
        """Of the patches nearest to (2, ...) places."""
        y, x = places.round().long()
        return y.clamp_(0, self.height - PATCH) * self.width + x.clamp_(0, self.width - PATCH)

    def places(self, numbers: Tensor) -> Tensor:
        return torch.stack([numbers // self.width, numbers % self.width]).float()

    def shifted_numbers(self, places: Tensor) -> Tensor:
        """As `numbers`, but in `shifted_sheets`."""
        fine = (places * PHASES).round_().long().add_(PHASES // 2)
        down, right = fine % PHASES
        return (down * PHASES + right) * len(self.keys) + self.numbers((fine // PHASES).float())

    @cached_property
    def shifted_sheets(self) -> Tensor:
        """(PHASES^2 H, W, 3): the sheet moved by each fraction of a pixel, from -1/2 on, for smooth motion in clips."""
        # By Lanczos's kernel, as a bicubic one visibly softens fine strokes.
        distances = torch.arange(-_REACH, _REACH + 1) - (torch.arange(PHASES)[:, None] / PHASES - 0.5)
        kernels = torch.sinc(distances) * torch.sinc(distances / (_REACH + 0.5))
        kernels = (kernels / kernels.sum(1, keepdim=True)).to(self.sheet)
        planes = F.pad(self.sheet.permute(2, 0, 1)[:, None], (_REACH,) * 4, "replicate")
        moved_down = F.conv2d(planes, kernels[:, None, :, None].contiguous()).flatten(0, 1)[:, None]
        moved = F.conv2d(moved_down, kernels[:, None, None].contiguous()).unflatten(0, (3, PHASES))
        return moved.permute(1, 2, 3, 4, 0).reshape(-1, self.width, 3)


def _touching(unusable: Tensor) -> Tensor:
    """(H W,): 1 for the patches that hold an unusable pixel or run off the sheet."""
    marked = F.pad(unusable[0, 0], (0, PATCH - 1, 0, PATCH - 1), value=1.0)
    reach = 1
    while reach < PATCH:
        marked = marked[:-reach].maximum(marked[reach:])
        marked = marked[:, :-reach].maximum(marked[:, reach:])
        reach *= 2
    return marked.flatten()
