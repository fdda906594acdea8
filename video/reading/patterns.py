"""Names of numbered frames, such as `frames/%04d.png`."""

import re
from pathlib import Path

from ..bridge import is_picture, natural_order

# In "100%done", the "%d" only starts a word.
_PLACEHOLDER = re.compile(r"%0\dd|%d(?![a-z])")
_LAST_NUMBER = re.compile(r"(\d+)\D*$")


def has_placeholder(name: str) -> bool:
    return len(_PLACEHOLDER.findall(name)) == 1


def is_pattern(path: Path) -> bool:
    return is_picture(path) and has_placeholder(path.name) and not path.exists()


def is_sequence(path: Path) -> bool:
    return path.is_dir() or is_pattern(path)


def numbered(pattern: Path, number: int) -> Path:
    return pattern.with_name(_PLACEHOLDER.sub(lambda match: match[0] % number, pattern.name))


def _shape_of(pattern: Path) -> re.Pattern[str]:
    before, after = map(re.escape, _PLACEHOLDER.split(pattern.name))
    return re.compile(rf"^{before}(\d+){after}$")


def members(path: Path) -> list[Path]:
    """The pictures of a folder, or those that fit a pattern, in natural order."""
    if path.is_dir():
        found = [each for each in path.iterdir() if is_picture(each) and each.name[0] != "."]
    else:
        shape = _shape_of(path)
        found = [each for each in path.parent.glob("*") if shape.match(each.name)]
    return sorted(found, key=lambda each: natural_order(each.name))


def frame_numbers(path: Path, files: list[Path]) -> list[int] | None:
    """The numbers in the names of a folder's or a pattern's files, if each has one and they rise."""
    if path.is_dir():
        matches = [_LAST_NUMBER.search(each.stem) for each in files]
    else:
        matches = [_shape_of(path).match(each.name) for each in files]
    numbers = [int(match[1]) for match in matches if match]
    return numbers if len(numbers) == len(files) and numbers == sorted(set(numbers)) else None
