"""Made-up writing, and marks that only resemble it, as greyscale pictures of ink: 255 is ink and 0 is none."""

import string
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from ..disk import walk
from ..errors import ArtFlowError, blaming

# Everything is drawn with letters of this size, and scaled afterwards.
_EM = 40
_LETTER_SIZES = (8, 64)
_LATIN = "aaabcddeeeefghhiiijkllmmnnnooopqrrrsssttuuvwxyz"
_KANA = [chr(code) for code in range(0x3042, 0x3094)]
# The 2,965 common characters: rows 16 to 47 of JIS X 0208.
_KANJI = list(bytes(byte for place in range(2965) for byte in (0xB0 + place // 94, 0xA1 + place % 94)).decode("euc_jp"))
# No font has a glyph for this, so it draws the font's sign for a missing one.
_NO_GLYPH = "\uffff"


@dataclass(frozen=True)
class Stamp:
    """`area` is where the writing is, and is empty for other marks. A `panel` has a ground of its own."""

    ink: Image.Image
    area: Image.Image
    panel: bool = False


class Fonts:
    """Pillow's own font and those in a folder, sorted by the scripts that they can write."""

    def __init__(self, folder: Path | None) -> None:
        self.latin, self.japanese = [ImageFont.load_default(_EM)], []
        paths = [path for path in walk(folder) if path.suffix.lower() in (".ttf", ".otf")] if folder else []
        if folder and not paths:
            raise ArtFlowError(f"{folder}: holds no .ttf or .otf font")
        for path in paths:
            with blaming(path, "is not a font", OSError):
                font = ImageFont.truetype(path, _EM)
            if bytes(font.getmask(_KANJI[0])) != bytes(font.getmask(_NO_GLYPH)):
                self.japanese.append(font)
            else:
                self.latin.append(font)


def _sheet(width: float, height: float) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("L", (int(width * _EM), int(height * _EM)))
    return image, ImageDraw.Draw(image)


def _word(random: Generator) -> str:
    letters = "".join(random.choice(list(_LATIN), random.integers(2, 9)))
    initial = f"{random.choice(list(string.ascii_uppercase))}."
    forms = [letters, letters.title(), letters.upper(), initial + letters.title(), str(random.integers(1400, 2030))]
    return forms[random.choice(len(forms), p=[0.2, 0.3, 0.27, 0.1, 0.13])]


def _latin(fonts: Fonts, random: Generator) -> Image.Image:
    """Lines of words, either typeset or with each letter a little out of place."""
    image, draw = _sheet(12, 6)
    font = fonts.latin[random.integers(len(fonts.latin))]
    wobble, tracking = random.choice([0, 0.04, 0.08]) * _EM, random.choice([0, 0, 0, 0.1, 0.3]) * _EM
    bold = int(random.random() < 0.25)
    for line in range(random.choice([1, 1, 1, 1, 2, 2, 4])):
        x = random.uniform(0.2, 1.5) * _EM
        for letter in " ".join(_word(random) for _ in range(random.choice([1, 1, 2, 3]))):
            draw.text((x, (0.3 + 1.1 * line) * _EM + random.normal(0, wobble)), letter, 255, font, stroke_width=bold)
            x += font.getlength(letter) + tracking
    return image


def _japanese(fonts: Fonts, random: Generator) -> Image.Image:
    """Columns of characters."""
    image, draw = _sheet(5, 9)
    font = fonts.japanese[random.integers(len(fonts.japanese))]
    scripts = [_KANJI, _KANA] if random.random() < 0.5 else [_KANJI]
    pitch, gap = random.uniform(0.75, 1.1) * _EM, random.uniform(1, 1.5) * _EM
    for column in range(random.choice([1, 1, 2, 2, 3])):
        for row in range(random.integers(2, 8)):
            script = scripts[random.integers(len(scripts))]
            draw.text(
                (column * gap + random.normal(4, 2), row * pitch), script[random.integers(len(script))], 255, font
            )
    return image


def _scrawl(random: Generator) -> Image.Image:
    """An illegible signature: a pen that swings up and down, and to and fro, as it moves along."""
    image, draw = _sheet(10, 4)
    swings = int(random.integers(7, 20))
    time = np.linspace(0, swings, swings * 12)
    heights = random.choice([0.2, 0.3, 0.35, 0.4, 1, -0.6], swings + 1, p=[0.2, 0.25, 0.2, 0.1, 0.18, 0.07])
    heights[0] = 1.2
    loops = np.interp(time, np.arange(swings + 1), random.normal(0.08, 0.1, swings + 1))
    y = heights[time.astype(int)] * np.sin(np.pi * time) ** 2
    x = np.cumsum(random.uniform(0.15, 0.4, swings + 1)[time.astype(int)]) / 12 + loops * np.sin(2 * np.pi * time)
    points = np.stack([1 + x + random.uniform(0, 0.6) * y, 2 - y], 1) * _EM
    width = int(random.integers(2, 5))
    for stroke in np.split(points, np.sort(random.choice(np.arange(12, len(points) - 11, 12), 3, replace=False))):
        draw.line(stroke[3:].ravel().tolist(), 255, width, "curve")
    if random.random() < 0.3:
        draw.line([_EM, 2.4 * _EM, points[-1, 0], 2.2 * _EM], 255, width)
    return image


def _monogram(fonts: Fonts, random: Generator) -> Image.Image:
    image, draw = _sheet(4, 2)
    font = fonts.latin[random.integers(len(fonts.latin))]
    for place, letter in enumerate(random.choice(list(string.ascii_uppercase), random.integers(2, 4))):
        draw.text(((0.3 + place * random.uniform(0.35, 0.6)) * _EM, random.uniform(0, 0.3) * _EM), letter, 255, font)
    return image


def _boxed(ink: Image.Image, random: Generator) -> Image.Image:
    """A cartouche, or, with ink and ground swapped, a seal."""
    ink = ImageOps.expand(ink, int(random.integers(5, 16)))
    corner, width = int(random.choice([0, 0, 8, 30])), int(random.integers(1, 5))
    ImageDraw.Draw(ink).rounded_rectangle((0, 0, *np.subtract(ink.size, 1)), corner, None, 255, width)
    return ImageOps.invert(ink) if random.random() < 0.2 else ink


def _placed(ink: Image.Image, area: Image.Image, random: Generator, panel: bool = False) -> Stamp:
    """At a random size, width and angle. Most writing is small and level."""
    smallest, largest = _LETTER_SIZES
    scale = smallest * (largest / smallest) ** random.beta(1.4, 2.2) / _EM
    size = max(2, round(ink.width * scale * random.uniform(0.75, 1.25))), max(2, round(ink.height * scale))
    angle = random.choice(
        [0, random.normal(0, 5), random.normal(0, 20), random.choice([-90, 90])], p=[0.4, 0.35, 0.2, 0.05]
    )
    ink, area = (
        ImageOps.expand(each.resize(size, Image.Resampling.LANCZOS), 2).rotate(angle, Image.Resampling.BICUBIC, True)
        for each in (ink, area)
    )
    return Stamp(ink.filter(ImageFilter.GaussianBlur(random.uniform(0, 0.4 + 0.6 * scale))), area, panel)


def draw_writing(fonts: Fonts, random: Generator) -> Stamp:
    kind = random.random()
    in_columns = kind < 0.27 and bool(fonts.japanese)
    if in_columns:
        ink = _japanese(fonts, random)
    else:
        ink = _latin(fonts, random) if kind < 0.8 else _scrawl(random) if kind < 0.94 else _monogram(fonts, random)
    ink = ImageOps.expand(ink.crop(ink.getbbox()), 6)
    if random.random() < (0.35 if in_columns else 0.06):
        ink = _boxed(ink, random)
        return _placed(ink, Image.new("L", ink.size, 255), random, panel=random.random() < 0.7)
    # Smearing the ink fills the gaps between letters, but not the space after a short line.
    area = ink.filter(ImageFilter.BoxBlur(_EM // 5)).point([0] * 3 + [255] * 253)
    return _placed(ink, area, random)


def draw_decoy(random: Generator) -> Stamp:
    """Dashes, hatching, dots or long curves. Laid on as writing is, they show that not all added ink is writing."""
    image, draw = _sheet(random.uniform(3, 9), random.uniform(3, 9))
    length, count = [(0.05, 40), (0.5, 50), (1.2, 25), (5, 4)][random.integers(4)]
    heading, scatter, bend = random.uniform(0, np.pi), random.choice([0.05, 0.3, 2]), random.choice([0, 0.1, 0.3])
    width = int(random.integers(2, 8))
    for _ in range(random.integers(1, count + 1)):
        angles = random.normal(heading, scatter) + np.cumsum(random.normal(random.normal(0, bend), bend, 12))
        path = np.cumsum(np.stack([np.cos(angles), np.sin(angles)], 1), 0) * length * _EM / 12
        draw.line((path + random.uniform(0, image.size)).ravel().tolist(), 255, width, "curve")
    return _placed(image, Image.new("L", image.size), random)
