"""Many pictures laid out as one."""

import math

from PIL import Image, ImageOps
from torch import Tensor

from .colours import to_image, to_pixels


def contact_sheet(rows: list[list[Tensor]], side: int = 384) -> Tensor:
    """Rows of (1, 3, H, W) pictures, each fitted into a square."""
    sheet = Image.new("RGB", (side * max(map(len, rows)), side * len(rows)), "white")
    for y, row in enumerate(rows):
        for x, pixels in enumerate(row):
            sheet.paste(ImageOps.pad(to_image(pixels), (side, side), color="white"), (x * side, y * side))
    return to_pixels(sheet)


def grid(pictures: Tensor) -> Tensor:
    cells = list(pictures.split(1))
    columns = math.ceil(len(cells) ** 0.5)
    return contact_sheet([cells[start : start + columns] for start in range(0, len(cells), columns)], pictures.shape[3])
