"""One picture file for each frame."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from ..bridge import ClipOptions, Metadata, Picture, load_picture, to_tensor, write_picture
from ..reading import PictureFiles, Source, Trim, numbered
from ..reading.timecode import Timecode
from .segments import Encoded

# A picture's header has no room for the frame counts of a faster clip.
_MOST_LABELS = 30


def _numbers(source: Source, trim: Trim, count: int) -> Sequence[int]:
    """A sequence keeps its own, so that the result can take its place in an edit."""
    return source.frame_numbers[trim.skipped :][:count] if source.frame_numbers else range(1, count + 1)


def _timecode(source: Source, trim: Trim, index: int) -> str:
    if not trim.timecode or round(source.rate) > _MOST_LABELS:
        return ""
    return str(Timecode.parse(trim.timecode, source.rate).after(index - trim.skipped))


def _picture(pixels: Tensor, source: Source, trim: Trim, index: int, options: ClipOptions) -> Picture:
    """A frame that came from a picture file is written as that picture would be: with its metadata and gamut, and
    with the highlights that an EXR holds above white."""
    if isinstance(source, PictureFiles) and not options.compare:
        picture = load_picture(source.paths[index]).with_pixels(pixels)
    else:
        picture = Picture(pixels, source.depth, Metadata(timecode=_timecode(source, trim, index)))
    return picture.stripped() if options.strip else picture


def write_numbered(
    pattern: Path, encoded: Encoded, source: Source, trim: Trim, options: ClipOptions
) -> dict[Path, Path]:
    """Writes into the work folder, and gives each file with the name that it is to have."""
    names, numbers = {}, _numbers(source, trim, encoded.segments[-1].stop)
    for index, (number, frame) in enumerate(zip(numbers, encoded.pictures(), strict=True), trim.skipped):
        staged = encoded.work.path / f"frame{number}{pattern.suffix}"
        picture = _picture(to_tensor(frame.to_ndarray()), source, trim, index, options)
        write_picture(staged, picture, quality=options.quality)
        names[staged] = numbered(pattern, number)
    return names
