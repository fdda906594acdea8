"""A field: for each cell of a grid over the picture, the place in the painting whose patch it shows.

Cells are `step` pixels apart, and their patches overlap. The grid overhangs the picture, so that every pixel is
under the same number of patches. A field is stored as (2, rows, columns) offsets in (y, x): a cell shows the patch
whose corner is its own corner plus its offset. Neighbours with equal offsets show one unbroken piece of painting.
"""

from functools import lru_cache, reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from ...pictures import Size

PATCH = 8


@lru_cache(32)
def corners(size: Size, step: int, device: torch.device) -> Tensor:
    """(2, rows, columns): the top left corner of each cell's patch. `size` is a multiple of `step`."""
    axes = [torch.arange(step - PATCH, side, step, device=device) for side in size]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"))


def overhung(picture: Tensor, step: int) -> Tensor:
    """The picture with its border repeated out to the edge of the grid."""
    return F.pad(picture, (PATCH - step,) * 4, "replicate")


def per_cell(planes: Tensor, size: Size, step: int) -> Tensor:
    """(C, rows, columns): the values at the cells' centres, of (1, C, h, w) planes that cover the picture."""
    centres = corners(size, step, planes.device) + PATCH / 2
    grid = torch.stack([centres[1] * (2 / size[1]) - 1, centres[0] * (2 / size[0]) - 1], 2)
    return F.grid_sample(planes, grid[None], "bilinear", "border", align_corners=False)[0]


def nearest_cells(values: Tensor, step: int, places: Tensor) -> Tensor:
    """Of (C, rows, columns) values, those of the cells whose corners are nearest to (2, h, w) places."""
    row, column = ((places + (PATCH - step)) / step + 0.5).floor_().long()
    return values[:, row.clamp_(0, values.shape[1] - 1), column.clamp_(0, values.shape[2] - 1)]


def doubled(offsets: Tensor, step: int, new_size: Size, new_step: int) -> Tensor:
    """The same field, for a picture and a painting that are twice as large."""
    centres = corners(new_size, new_step, offsets.device) + PATCH / 2
    return 2 * nearest_cells(offsets, step, centres / 2 - PATCH / 2)


def neighbours(values: Tensor, distance: int = 1) -> Tensor:
    """(4, ...): each cell's values from the cells so far above, below, left and right. They wrap at the border."""
    return torch.stack([values.roll(way * distance, axis) for axis in (-2, -1) for way in (1, -1)])


@lru_cache(16)
def _window(patch: int, step: int, channels: int, device: torch.device) -> Tensor:
    """(patch, channels patch) weights. Overlapping windows sum to 1, and are narrow, to keep strokes sharp."""
    profile = torch.sin(torch.pi * (torch.arange(patch) + 1) / (patch + 1)).pow(4).view(-1, step)
    profile = (profile / profile.sum(0)).flatten()
    return torch.outer(profile, profile.repeat_interleave(channels)).to(device)


def render(starts: Tensor, sheet: Tensor, step: int, factor: int = 1) -> Tensor:
    """Blend the overlapping patches, which are `factor` times the usual size, into a (1, C, h, w) picture.

    `sheet` is (H, W, C), and `starts` (rows, columns) numbers the pixel of it at which each cell's patch starts.
    """
    patch, (width, channels) = PATCH * factor, sheet.shape[1:]
    overlap = patch // step
    rows, columns = (count - overlap + 1 for count in starts.shape)
    # Row k of this view is the `patch` pixels that follow pixel k, so one lookup fetches a whole line of a patch.
    runs = sheet.flatten().unfold(0, channels * patch, channels)
    window = _window(patch, step, channels, sheet.device)
    lines = width * torch.arange(step, device=sheet.device)[:, None]
    # Patches are first blended with those below them, and then with those to their right.
    blended = sheet.new_zeros(rows, step, starts.shape[1], channels * patch)
    for down in range(overlap):
        top = patch - step * (down + 1)
        first = starts[down : down + rows, None] + (lines + top * width)
        blended.addcmul_(runs.index_select(0, first.flatten()).view_as(blended), window[top : top + step, None])
    parts = blended.unflatten(3, (overlap, -1))
    total = reduce(torch.add, (parts[:, :, right : right + columns, -1 - right] for right in range(overlap)))
    return total.reshape(1, rows * step, columns * step, channels).permute(0, 3, 1, 2)


def render_flat(colours: Tensor, step: int) -> Tensor:
    """As `render`, for patches that are each of one colour: (C, rows, columns)."""
    overlap = PATCH // step
    # A kernel for each pixel of a cell. A transposed convolution does the same, and takes cuDNN 4 ms.
    window = _window(PATCH, step, 1, colours.device).view(overlap, step, overlap, step)
    kernels = window.flip(0, 2).permute(1, 3, 0, 2).reshape(-1, 1, overlap, overlap)
    return F.pixel_shuffle(F.conv2d(colours[:, None], kernels), step).transpose(0, 1)
