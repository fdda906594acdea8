"""Choosing a look: the sheet and the gallery."""

import base64
import io
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import pytest
import torch
from media import difference, scene, write_clip

from artflow_nodes import read_picture, write_picture
from artflow_nodes.pictures import Cell, SheetLayout, labelled_sheet, within

FAST = ("--model", "fast")
SIDE, SIZE = 96, (64, 96)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_picture("photo.png", scene(128, 192))
    for name, level in (("dark", 0), ("light", 0.6)):
        write_picture(f"styles/{name}.png", scene(32, 32, 1) * 0.4 + level)


@pytest.fixture
def sheet(artflow):
    """Gives the pictures in a sheet's cells."""

    def run(source, *words, count, columns=None, fails=None):
        artflow("sheet", source, *words, *FAST, "--cell", SIDE, "-o", "sheet.png", "--overwrite", fails=fails)
        pixels, layout = read_picture("sheet.png"), SheetLayout(SIZE, SIDE, count, columns)
        assert pixels.shape[2:] == layout.sheet_size[::-1]
        return [pixels[..., y : y + SIZE[0], x : x + SIZE[1]] for x, y in map(layout.corner, range(count))]

    return run


@pytest.fixture
def alone(artflow):
    def run(*words):
        artflow("stylize", "photo.png", *words, *FAST, "-o", "alone.png", "--overwrite")
        return within(read_picture("alone.png"), SIDE)

    return run


def test_each_cell_is_what_stylize_gives(sheet, alone):
    cells = sheet("photo.png", "styles", "--vary", "strength=0.5,1.5", "--keep-colour", count=6, columns=3)
    expected = []
    for style in ("styles/dark.png", "styles/light.png"):
        expected += [alone(style, "--keep-colour", "--strength", strength) for strength in (0, 0.5, 1.5)]
    assert all(map(torch.equal, cells, expected))


def test_a_whole_range(sheet, alone):
    cells = sheet("photo.png", "styles/dark.png", "--vary", "strength", count=6)
    assert cells[1].equal(cells[0])
    assert cells[5].equal(alone("styles/dark.png", "--strength", 2))


def test_a_frame_of_a_clip(sheet):
    frames = [scene(*SIZE, seed) for seed in range(4)]
    write_clip("c.mp4", frames, rate=1)
    original, dark, light = sheet("c.mp4", "styles", "--start", 2, count=3)
    assert difference(original, frames[2]) < 5
    assert dark.float().mean() < 80 < 180 < light.float().mean()


def test_a_bad_style_leaves_a_gap_and_is_named(sheet):
    Path("styles/empty.png").touch()
    cells = sheet("photo.png", "styles", count=4, fails="empty.png")
    assert [bool(cell.float().std()) for cell in cells] == [True, True, False, True]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--vary", "steadiness"], "must be one of"),
        (["--vary", "strength=a..b"], "wants numbers"),
        (["--vary", "strength=0..1..2"], "wants numbers"),
        (["--vary", "strength=1..9"], "from 0 to 2"),
        (["--vary", "method=oil"], "must be one of"),
        (["--vary", "strength", "--strength", 0.5], "do not go together"),
        (["--start", 1], "only clips"),
        (["-o", "photo.png", "--overwrite"], "is an input"),
    ],
)
def test_mistakes(artflow, words, cause):
    artflow("sheet", "photo.png", "styles", *FAST, *words, fails=cause)


def test_captions_are_drawn_and_keep_to_their_cell():
    def drawn(label):
        return labelled_sheet([Cell(label), Cell("")], SheetLayout(SIZE, SIDE, 2, 2)).chunk(2, 3)

    assert drawn("Cézanne")[0].equal(drawn("Cezanne")[0])
    first, second = drawn("long name " * 20 + "strength 1"), drawn("long name " * 20 + "strength 2")
    assert not first[0].equal(second[0])
    assert first[1].equal(drawn("")[1])


def test_the_gallery_shows_original_painting_and_result(artflow):
    write_picture("in/a b.tif", scene(*SIZE, 3))
    artflow("style", "styles/light.png", *FAST, "-o", "styles/saved.artstyle")
    artflow("stylize", "in", "styles", *FAST, "-o", "out", "--gallery", "pages/index.html")
    sources, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: sources.append(dict(attributes)["src"]) if tag == "img" else None
    parser.feed(Path("pages/index.html").read_text("utf-8"))

    def shown(source):
        kind, _, data = source.partition(";base64,")
        assert not kind.endswith(".tif"), "browsers cannot show it"
        return read_picture(io.BytesIO(base64.b64decode(data)) if data else Path("pages", unquote(source)))

    expected = []
    for painting, folder in (("dark", "dark"), ("light", "light"), ("light", "saved")):
        expected += ["in/a b.tif", f"styles/{painting}.png", f"out/{folder}/a b.tif"]
    assert all(difference(shown(a), read_picture(b)) < 5 for a, b in zip(sources, expected, strict=True))
