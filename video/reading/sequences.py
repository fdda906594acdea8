"""Clips made of pictures: numbered files, animations, and batches of tensors."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import torch.nn.functional as F
from PIL import ImageSequence
from torch import Tensor

from ..bridge import (
    MAX_FRAME_PIXELS,
    ArtFlowError,
    Size,
    check_size,
    is_picture,
    natural_order,
    open_picture,
    read_header,
    read_picture,
    resize,
    size_of,
    to_bytes,
    to_pixels,
)
from ..frames import Frame, Frames, Source, Survey, Window, fitted

_NUMBER = re.compile(r"%(0\d)?d")


def is_pattern(path: Path) -> bool:
    return len(_NUMBER.findall(path.name)) == 1 and not path.exists()


def numbered(pattern: Path, number: int) -> Path:
    return pattern.with_name(_NUMBER.sub(lambda match: match[0] % number, pattern.name))


def members(path: Path) -> list[Path]:
    """The pictures of a folder, or those that fit a pattern such as `frames/%04d.png`, in natural order."""
    if path.is_dir():
        found = [each for each in path.iterdir() if is_picture(each) and each.name[0] != "."]
    else:
        before, _, after = _NUMBER.split(path.name)
        shape = re.compile(rf"{re.escape(before)}\d+{re.escape(after)}")
        found = [each for each in path.parent.glob("*") if shape.fullmatch(each.name)]
    return sorted(found, key=lambda each: natural_order(each.name))


class _Pictures(Source):
    def __init__(self, name: str, size: Size, alpha: bool, lengths: list[Fraction], max_size: int | None) -> None:
        check_size(name, size[1], size[0], MAX_FRAME_PIXELS)
        self.name, self.size, self.has_alpha = name, fitted(size, max_size), alpha
        self.times = list(accumulate(lengths, initial=Fraction(0)))
        self.rate = (len(lengths) / self.times[-1]).limit_denominator(1001)
        self.tick = Fraction(1, lengths[0].denominator if len(set(lengths)) == 1 else 1000)

    def _pictures(self, first: int) -> Iterator[Tensor]:
        raise NotImplementedError

    def survey(self, window: Window) -> Survey:
        stop = len(self.times) - 1
        before = min(stop, bisect_right(self.times, window.start) - 1)
        stop = stop if window.end is None else min(stop, bisect_left(self.times, window.end))
        return Survey(before, stop - before, self.times[stop])

    def frames(self, start: Fraction = Fraction(0), device: str = "cpu") -> Frames:
        first = max(0, bisect_right(self.times, start) - 1)
        for index, pixels in enumerate(self._pictures(first), first):
            pixels = F.pad(pixels, (0, 0, 0, 0, 0, 3 + self.has_alpha - pixels.shape[1]), value=255)
            yield Frame(resize(pixels, self.size).to(device), self.times[index], self.times[index + 1])


def _evenly(count: int, fps: float | Fraction) -> list[Fraction]:
    return [1 / Fraction(fps).limit_denominator(1001)] * count


class NumberedFiles(_Pictures):
    def __init__(self, path: Path, fps: float, max_size: int | None = None) -> None:
        self.paths = members(path)
        if not self.paths:
            raise ArtFlowError(f"{path}: holds no pictures")
        first = read_picture(self.paths[0])
        # A render's first frame may be opaque when later ones are not.
        alpha = read_header(self.paths[0]).has_alpha
        super().__init__(str(path), size_of(first), alpha, _evenly(len(self.paths), fps), max_size)

    def _pictures(self, first: int) -> Iterator[Tensor]:
        return map(read_picture, self.paths[first:])


class Animation(_Pictures):
    """GIF, WebP, APNG or AVIF, or a still picture as one frame."""

    def __init__(self, path: Path, max_size: int | None = None) -> None:
        self.path, delays, alpha = path, [], False
        with open_picture(path) as image:
            check_size(path, *image.size, MAX_FRAME_PIXELS)
            for frame in ImageSequence.Iterator(image):
                alpha |= to_pixels(frame).shape[1] == 4
                delays.append(round(frame.info.get("duration", 0)))
            size = image.height, image.width
        # As browsers do, take a delay of 10 ms or less for 100.
        super().__init__(str(path), size, alpha, [Fraction(d if d > 10 else 100, 1000) for d in delays], max_size)

    def _pictures(self, first: int) -> Iterator[Tensor]:
        with open_picture(self.path) as image:
            for index in range(first, len(self.times) - 1):
                image.seek(index)
                yield to_pixels(image)


class Batch(_Pictures):
    def __init__(self, pictures: Tensor, fps: float | Fraction) -> None:
        self.pictures = pictures
        super().__init__("the batch", size_of(pictures), pictures.shape[1] == 4, _evenly(len(pictures), fps), None)

    def _pictures(self, first: int) -> Iterator[Tensor]:
        return (to_bytes(self.pictures[index, None]) for index in range(first, len(self.pictures)))
