"""What every format's reader gives and its writer takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np

from ..metadata import Metadata
from ..samples import Samples


@dataclass(frozen=True)
class Header:
    """What a file says of itself, found without decoding it. The size is the first page's, before any turning."""

    format: str
    width: int
    height: int
    depth: int = 8
    has_alpha: bool = False
    pages: int = 1
    animated: bool = False
    timecode: str = ""


@dataclass(frozen=True, eq=False)
class Raster:
    """One upright page, in the file's own colours.

    Attributes:
        samples: The channels of `model`, and then alpha if there is any. Colours are not multiplied by alpha.
        model: rgb, gray, cmyk or lab, in uint8 or uint16; or light, which is linear RGB in float32.
        depth: The bits that a channel has in the file. `samples` fill the range of their type regardless.
        profile: An ICC profile.
        cicp: Primaries and transfer function, as ITU-T H.273 numbers them.
    """

    samples: Samples
    model: str = "rgb"
    depth: int = 8
    metadata: Metadata = field(default_factory=Metadata)
    profile: bytes | None = None
    cicp: tuple[int, int] | None = None
    restore_key: bytes | None = None

    def split(self) -> tuple[Samples, Samples | None]:
        """Colours and alpha."""
        count = colour_channels(self.model)
        return self.samples[..., :count], self.samples[..., count:] if self.samples.shape[2] > count else None


def colour_channels(model: str) -> int:
    return {"gray": 1, "cmyk": 4}.get(model, 3)


def joined(colours: Samples, alpha: Samples | None) -> Samples:
    return colours if alpha is None else np.dstack([colours, alpha])


class Reader:
    """Making one reads the header only, so that a file over the limits is refused before it is decoded."""

    header: Header

    def __init__(self, file: IO[bytes], name: str, format: str) -> None:
        self.file, self.name = file, name

    def pages(self) -> Iterator[Raster]:
        raise NotImplementedError

    def contents(self) -> bytes:
        self.file.seek(0)
        return self.file.read()


# Takes the path, the pages, and a quality from 1 to 100 or None for the format's default.
Writer = Callable[[Path, Iterator[Raster], int | None], None]
