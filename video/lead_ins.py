"""What the two stretches at a join share: the later one's frames for the overlap, and its memory after them.

Both read one file, so they meet exactly even on machines that round differently.
"""

import io
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch
from torch import Tensor

from .bridge import ArtFlowError, blaming, replacing, resize, size_of, to_bytes, to_float

_MEMORY = "memory"
# Two sets of strokes look soft while they are mixed. So the frame turns in patches, this many to a side, each of which
# takes this share of the overlap.
_PATCHES, _PATCH_TIME = 5, 0.25


def _shares(share: float, pixels: Tensor) -> Tensor:
    """Each pixel's share of the later stretch, when that of the overlap has gone by."""
    order = torch.randperm(_PATCHES**2, generator=torch.Generator().manual_seed(0)).view(1, 1, _PATCHES, _PATCHES)
    starts = order.to(pixels.device) * ((1 - _PATCH_TIME) / (_PATCHES**2 - 1))
    return resize((share - starts) / _PATCH_TIME, size_of(pixels))[0].clamp_(0, 1)


class LeadIn:
    """A ZIP file, for its checksums and because it is read a frame at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def ensure(self, frames: Iterable[tuple[int, Tensor]], memory: Callable[[], dict[str, Any]]) -> None:
        """Whichever worker needs it first writes it. If both do, the first to finish wins, as that may be in use."""
        if self.path.exists():
            # What a garbled header raises depends on the field that was hit.
            with suppress(Exception), ZipFile(self.path) as archive:
                if archive.testzip() is None:
                    return
            self.path.unlink(missing_ok=True)
        try:
            with replacing(self.path, overwrite=False) as partial, ZipFile(partial, "w") as archive:
                for number, pixels in frames:
                    archive.writestr(str(number), _serialised(pixels))
                archive.writestr(_MEMORY, _serialised(memory()))
        except ArtFlowError:
            if not self.path.exists():
                raise

    def mixed_into(self, pixels: Tensor, number: int, share: float) -> Tensor:
        """Where the two agree, as outside a mask, the result is exactly that."""
        own, shares, mixed = self._read(str(number)), _shares(share, pixels), torch.empty_like(pixels)
        for channel in range(pixels.shape[1]):  # Floats for all of a large frame at once would set the job's peak.
            plane = to_float(pixels[:, channel]).lerp(to_float(own[:, channel].to(pixels.device)), shares)
            mixed[:, channel] = plane if pixels.is_floating_point() else to_bytes(plane)
        return mixed

    def memory(self) -> dict[str, Any]:
        return self._read(_MEMORY)

    def _read(self, name: str) -> Any:
        with blaming(self.path, "is damaged; run the command again", BadZipFile), ZipFile(self.path) as archive:
            return torch.load(io.BytesIO(archive.read(name)), "cpu", weights_only=True)


def _serialised(value: object) -> memoryview:
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return buffer.getbuffer()
