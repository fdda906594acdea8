"""Pixels with what belongs to them."""

from dataclasses import dataclass, field, replace

from torch import Tensor

from .metadata import Metadata


@dataclass(frozen=True, eq=False)
class Picture:
    """What reading a file gives, and writing one takes."""

    pixels: Tensor
    depth: int = 8
    metadata: Metadata | None = field(default_factory=Metadata)

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[1] == 4

    def with_pixels(self, pixels: Tensor) -> "Picture":
        """The same picture, repainted or resized."""
        return replace(self, pixels=pixels)

    def stripped(self) -> "Picture":
        """To be written as plain sRGB, with no metadata and no profile."""
        return replace(self, metadata=None)


@dataclass(frozen=True)
class Header:
    """What a file says of itself, found without decoding it."""

    format: str
    width: int
    height: int
    depth: int = 8
    has_alpha: bool = False
    pages: int = 1
    animated: bool = False
