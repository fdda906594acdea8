"""One picture file for each frame."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ..bridge import Picture, write_picture
from ..reading import Source, Trim, numbered
from .segments import Encoded


def _numbers(source: Source, trim: Trim, count: int) -> Sequence[int]:
    """A sequence keeps its own, so that the result can take its place in an edit."""
    return source.frame_numbers[trim.skipped :][:count] if source.frame_numbers else range(1, count + 1)


def write_numbered(
    pattern: Path, encoded: Encoded, source: Source, trim: Trim, quality: int | None
) -> dict[Path, Path]:
    """Writes into the work folder, and gives each file with the name that it is to have."""
    names, depth = {}, encoded.encoding.depth
    for number, frame in zip(_numbers(source, trim, encoded.segments[-1].stop), encoded.pictures(), strict=True):
        array = frame.to_ndarray()
        rows = torch.from_numpy(array if depth == 8 else array.astype("float32") / (2**depth - 1))
        staged = encoded.work.path / f"frame{number}{pattern.suffix}"
        write_picture(staged, Picture(rows.permute(2, 0, 1)[None], min(depth, source.depth)), quality=quality)
        names[staged] = numbered(pattern, number)
    return names
