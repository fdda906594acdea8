"""A folder of pictures to train or to measure on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from numpy.random import Generator
from torch import Tensor

from ..disk import pictures_at
from ..errors import ArtFlowError
from ..pictures import read_picture, resize, size_of, to_float
from ..styling.canvas import working_size


def _problem(path: Path) -> str | None:
    try:
        read_picture(path)
    except ArtFlowError as error:
        return str(error)
    return None


class PictureSet:
    """The readable pictures in a folder, or one picture."""

    def __init__(self, source: Path, notify: Callable[[str], None]) -> None:
        found = pictures_at(source)
        with ThreadPoolExecutor() as pool:
            problems = list(pool.map(_problem, found))
        for problem in filter(None, problems):
            notify(f"skipped {problem}")
        self.paths = [path for path, problem in zip(found, problems, strict=True) if not problem]
        if not self.paths:
            raise ArtFlowError(f"{source}: holds no readable picture")

    def read(self, index: int) -> Tensor:
        return read_picture(self.paths[index])[:, :3]

    def draw(self, random: Generator) -> Tensor:
        """No larger than styling works at."""
        pixels = self.read(int(random.integers(len(self.paths))))
        return to_float(resize(pixels, working_size(size_of(pixels), 1)))
