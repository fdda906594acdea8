"""A sheet of pictures, each with a caption and with its paintings beside that."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

from .colours import to_image, to_pixels
from .resample import Size

# A neutral dark ground does not tint the colours that are being judged.
_GROUND, _INK = (32, 32, 32), (235, 235, 235)
_SHEET_ASPECT = 1.5
_MOST_PAINTINGS = 3


@dataclass(frozen=True)
class Cell:
    label: str
    pixels: Tensor | None = None
    paintings: Sequence[Tensor] = ()


class SheetLayout:
    """For `count` pictures of one `size`. `side` is the most that a side could be, and scales the captions."""

    def __init__(self, size: Size, side: int, count: int, columns: int | None = None) -> None:
        self.gap, self.caption_height, self.font_size = max(4, side // 40), max(16, side // 8), max(10, side // 26)
        self.picture_height, self.cell_width = size[0], max(size[1], side * 2 // 3)
        self.step = self.cell_width + self.gap, self.picture_height + self.caption_height + 2 * self.gap
        ideal_rows = math.sqrt(count * self.step[0] / self.step[1] / _SHEET_ASPECT)
        self.columns = columns or math.ceil(count / max(1, round(ideal_rows)))
        rows = math.ceil(count / self.columns)
        self.sheet_size = self.gap + self.columns * self.step[0], self.gap + rows * self.step[1]  # Width first.

    def corner(self, index: int) -> tuple[int, int]:
        row, column = divmod(index, self.columns)
        return self.gap + column * self.step[0], self.gap + row * self.step[1]


def labelled_sheet(cells: Sequence[Cell], layout: SheetLayout) -> Tensor:
    sheet = Image.new("RGB", layout.sheet_size, _GROUND)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(layout.font_size)
    for index, cell in enumerate(cells):
        left, top = layout.corner(index)
        if cell.pixels is not None:
            _paste(sheet, to_image(cell.pixels), left, top)
        right, top = left + layout.cell_width, top + layout.picture_height + layout.gap // 2
        for painting in cell.paintings[:_MOST_PAINTINGS]:
            _paste(sheet, ImageOps.fit(to_image(painting), (layout.caption_height,) * 2), left, top)
            left += layout.caption_height + layout.gap // 2
        caption = _shortened(_drawable(cell.label), font, right - left)
        pen.text((left, top + layout.caption_height // 2), caption, _INK, font, anchor="lm")
    return to_pixels(sheet)


def _paste(sheet: Image.Image, image: Image.Image, left: int, top: int) -> None:
    sheet.paste(image, (left, top), image if image.has_transparency_data else None)


def _drawable(label: str) -> str:
    """Pillow's own font has only ASCII letters. Where a name has others, the painting beside it still tells."""
    bare = (each for each in unicodedata.normalize("NFKD", label) if not unicodedata.combining(each))
    return "".join(each if " " <= each <= "~" else "?" for each in bare)


def _shortened(text: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont, width: int) -> str:
    """Cut in the middle, as the end holds a control's value."""
    shown, kept = text, len(text)
    while kept and font.getlength(shown) > width:
        kept -= 1
        shown = f"{text[: kept // 2]}...{text[len(text) - (kept + 1) // 2 :]}"
    return shown
