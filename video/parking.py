"""Finding cuts among frames that are too large to hold: those that are looked ahead to wait on disk."""

import tempfile
from collections import deque
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO

import torch

from .frames import Frames
from .steadying.shots import with_cuts
from .steadying.thumbnails import thumbnail


def with_cuts_parked(frames: Frames, folder: Path) -> Frames:
    """As `with_cuts`, for frames on the CPU. Its files have no names, so even a killed job leaves none."""
    parked: deque[tuple[IO[bytes], torch.Size, torch.dtype]] = deque()

    def thumbnails() -> Frames:
        for frame in frames:
            file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            parked.append((file, frame.pixels.shape, frame.pixels.dtype))
            file.write(frame.pixels.contiguous().numpy().data)
            frame = replace(frame, pixels=thumbnail(frame.pixels))
            yield frame

    def oldest() -> torch.Tensor:
        file, shape, dtype = parked.popleft()
        pixels = torch.empty(shape, dtype=dtype)
        with closing(file):
            file.seek(0)
            file.readinto(pixels.numpy().data)  # type: ignore[attr-defined]
        return pixels

    try:
        for frame in with_cuts(thumbnails()):
            yield replace(frame, pixels=oldest())
    finally:
        for file, *_ in parked:
            file.close()
