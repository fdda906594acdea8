"""Many pictures laid out as one."""

import math
from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from .colours import to_image, to_pixels
from .picture import Picture
from .resample import resize, size_of


def within(pixels: Tensor, longest: int | None) -> Tensor:
    """Shrunk, if need be, until no side is over `longest`."""
    if longest is None or max(size_of(pixels)) <= longest:
        return pixels
    height, width = (max(1, round(side * longest / max(size_of(pixels)))) for side in size_of(pixels))
    return resize(pixels, (height, width))


def side_by_side(picture: Picture, repainted: Tensor) -> Picture:
    """The picture on the left, and its repainting on the right. What rides along for each pixel serves both."""
    gamut, headroom = picture.gamut, picture.headroom
    if gamut is not None:
        gamut = replace(gamut, original=np.hstack([gamut.original] * 2), clipped=np.hstack([gamut.clipped] * 2))
    if headroom is not None:
        headroom = torch.cat([headroom] * 2, -1)
    return replace(picture, pixels=torch.cat([picture.pixels, repainted], -1), gamut=gamut, headroom=headroom)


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
