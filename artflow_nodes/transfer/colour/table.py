"""A 3D colour table: applying one, and writing it as a .cube file."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import av
import av.filter
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...pictures import Size, size_of, to_float

SIDE = 33
# The colour that each entry stands for, (entries, 3), with red changing fastest and blue slowest.
LATTICE = torch.cartesian_prod(*[torch.linspace(0, 1, SIDE)] * 3).flip(1)
# FFmpeg takes a table whose side is this squared, so ours fills one corner of it.
_HALD_LEVEL = 6
_WHITE = (SIDE - 1) / (_HALD_LEVEL**2 - 1)
# FFmpeg reads this many pixels at once, and crashes on a NaN. So rows are filled out, and never left with padding.
_RUN = 16


def _planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of its red, green and blue."""
    planes: Any = frame.planes
    green, blue, red = (np.frombuffer(plane, "<f4").reshape(frame.height, -1) for plane in planes)
    return [plane[:, : frame.width] for plane in (red, green, blue)]


def _frame_of(picture: Tensor, width: int, white: float) -> av.VideoFrame:
    """In floats, as FFmpeg takes the channels of a table of planar integers in the wrong order."""
    frame = av.VideoFrame(width, picture.shape[2], "gbrpf32le")
    frame.pts = 0
    for plane, channel in zip(map(torch.from_numpy, _planes(frame)), picture[0], strict=True):
        plane[:, channel.shape[1] :] = 0
        own = plane[:, : channel.shape[1]].copy_(channel)
        if channel.dtype == torch.uint8:
            own.mul_(white / 255)
        else:
            own.nan_to_num_().clamp_(0, 1).mul_(white)
    return frame


class _Lookup:
    """A table in FFmpeg's `haldclut` filter, for pictures of one size. On a CPU it is far faster than torch."""

    def __init__(self, cube: Tensor, size: Size) -> None:
        side, self.width = _HALD_LEVEL**3, size[1] + -size[1] % _RUN
        hald = _frame_of(F.pad(cube, (0, _HALD_LEVEL**2 - SIDE) * 3).reshape(1, 3, side, side), side, white=1)
        self.graph = av.filter.Graph()
        self.source, hald_source = (
            self.graph.add_buffer(width=width, height=height, format=hald.format, time_base=Fraction(1))
            for height, width in ((size[0], self.width), (side, side))
        )
        lookup = self.graph.add("haldclut", "clut=first")
        hald_source.link_to(lookup, 0, 1)
        self.graph.link_nodes(self.source, lookup, self.graph.add("buffersink")).configure()
        hald_source.push(hald)
        hald_source.push(None)

    def __call__(self, pixels: Tensor) -> Tensor:
        self.source.push(_frame_of(pixels, self.width, _WHITE))
        return torch.from_numpy(np.stack(_planes(self.graph.vpull())))[None, ..., : pixels.shape[3]]


@dataclass(frozen=True)
class Table:
    """`entries` are what becomes of the colours of `LATTICE`, in 0..1. Others are interpolated."""

    entries: Tensor
    _lookups: dict[Size, _Lookup] = field(default_factory=dict)

    def __call__(self, pixels: Tensor) -> Tensor:
        """(1, 3, H, W) pixels, as new floats."""
        cube, size = self.entries.T.reshape(1, 3, SIDE, SIDE, SIDE), size_of(pixels)
        if not pixels.is_cpu:
            places = (to_float(pixels).clamp(0, 1) * 2 - 1).permute(0, 2, 3, 1)[:, None]
            return F.grid_sample(cube.to(pixels.device), places, align_corners=True)[:, :, 0]
        if size not in self._lookups:
            self._lookups[size] = _Lookup(cube, size)
        return self._lookups[size](pixels)

    def as_cube(self) -> str:
        rows = (" ".join(f"{value:.6f}" for value in entry) for entry in self.entries.tolist())
        return "\n".join(['TITLE "ArtFlow"', f"LUT_3D_SIZE {SIDE}", *rows, ""])
