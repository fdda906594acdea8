"""A 3D colour table: applying one, and writing it as a .cube file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from PIL import ImageFilter
from torch import Tensor

from ...pictures import to_float, to_image, to_tensor

SIDE = 33
# The colour that each entry stands for, (entries, 3), with red changing fastest and blue slowest.
LATTICE = torch.cartesian_prod(*[torch.linspace(0, 1, SIDE)] * 3).flip(1)


@dataclass(frozen=True)
class Table:
    """`entries` are what becomes of the colours of `LATTICE`, in 0..1. Others are interpolated."""

    entries: Tensor

    @cached_property
    def _for_pillow(self) -> ImageFilter.Color3DLUT:
        return ImageFilter.Color3DLUT(SIDE, self.entries.contiguous().numpy())  # type: ignore[arg-type]

    def __call__(self, pixels: Tensor) -> Tensor:
        """(1, 3, H, W) pixels, as new floats."""
        if pixels.dtype == torch.uint8 and pixels.is_cpu:  # Several times faster than torch.
            return to_float(to_tensor(np.array(to_image(pixels).filter(self._for_pillow))))
        cube = self.entries.T.reshape(1, 3, SIDE, SIDE, SIDE).to(pixels.device)
        places = (to_float(pixels).clamp(0, 1) * 2 - 1).permute(0, 2, 3, 1)[:, None]
        return F.grid_sample(cube, places, align_corners=True)[:, :, 0]

    def as_cube(self) -> str:
        rows = (" ".join(f"{value:.6f}" for value in entry) for entry in self.entries.tolist())
        return "\n".join(['TITLE "ArtFlow"', f"LUT_3D_SIZE {SIDE}", *rows, ""])
