"""Pixels with what belongs to them."""

from dataclasses import dataclass, field, replace

from torch import Tensor

from .gamut import WideGamut
from .metadata import Metadata


@dataclass(frozen=True, eq=False)
class Picture:
    """What reading a file gives, and writing one takes.

    Only `pixels` is styled. The rest rides along, so that the output is as good a file as the input.

    Attributes:
        pixels: Upright sRGB, (1, 3, H, W) or (1, 4, H, W) with alpha. Reading gives uint8, or float32 in 0..1
            if `depth` is over 8.
        depth: Bits a channel. Writing comes as near to it as the format allows.
        metadata: Resolution, author, copyright, capture date and timecode. With None, not even a profile is written.
        gamut: The file's own colour space and colours, if they reach beyond sRGB. Writing goes back to them.
        headroom: For an EXR, how many times brighter than white each value was. Writing an EXR puts that back.

    >>> from artflow_nodes import load_picture
    >>> photo = load_picture("examples/photo_coffee.jpg")
    >>> negative = photo.with_pixels(255 - photo.pixels)
    >>> tuple(negative.pixels.shape), negative.depth
    ((1, 3, 400, 600), 8)
    """

    pixels: Tensor = field(repr=False)
    depth: int = 8
    metadata: Metadata | None = field(default_factory=Metadata)
    gamut: WideGamut | None = field(default=None, repr=False)
    headroom: Tensor | None = field(default=None, repr=False)

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[1] == 4

    def with_pixels(self, pixels: Tensor) -> "Picture":
        """The same picture, repainted or resized."""
        return replace(self, pixels=pixels)

    def stripped(self) -> "Picture":
        """With no metadata and no profile. Viewers take such a file for sRGB, so it is written as sRGB."""
        return replace(self, metadata=None, gamut=None)
