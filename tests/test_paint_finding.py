"""Which parts of a painting are paint: not its frame, its mount or its writing."""

import io
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from artflow_nodes import Stylizer
from artflow_nodes.__main__ import main
from artflow_nodes.transfer.brush.framing import backdrop, inside_frame
from artflow_nodes.transfer.brush.lettering import CELL, find_writing, load_finder
from artflow_nodes.transfer.brush.paintings import _paint_in, pieces_of

EXAMPLES = Path(__file__).parents[1] / "examples"
PAINTINGS = ["van_gogh_starry_night", "kandinsky_composition_7", "monet_water_lily_pond", "klimt_kiss", "picabia_udnie"]
GOLD = (170, 130, 50)


def example(name):
    return Image.open(EXAMPLES / f"{name}.jpg").convert("RGB")


def as_saved(image, quality=70):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1)[None] / 255


def carving(size, width, random, ornate):
    """A gilt frame: ridges that run along each side, and with `ornate`, lumps all over them."""
    y, x = np.mgrid[: size[1], : size[0]]
    depth = np.minimum(np.minimum(x, size[0] - 1 - x), np.minimum(y, size[1] - 1 - y))
    light = 0.8 + 0.3 * np.sin(depth / width * random.uniform(8, 20)) - 0.15 * (x / size[0] + y / size[1] - 1)
    if ornate:
        lumps = Image.fromarray(random.normal(1, 0.3, (size[1] // 6, size[0] // 6)).astype(np.float32))
        light = light * np.array(lumps.resize(size, Image.BICUBIC))
    return Image.fromarray((light[..., None] * GOLD).clip(0, 255).astype(np.uint8))


def framed(painting, layers, random):
    """The painting inside each of `layers` in turn, and a picture that is white where the painting is."""
    where = Image.new("L", painting.size, 255)
    for layer in layers.split():
        width = int(random.integers(22, 60))
        if layer == "askew":
            angle = random.uniform(0.7, 2) * random.choice([-1, 1])
            painting = painting.rotate(angle, Image.BICUBIC, expand=True, fillcolor=(225, 225, 220))
            where = where.rotate(angle, expand=True)
            continue
        border, colour = {
            "mount": ((width, width, width, width + 25), (240, 235, 220)),
            "wide": ((260, 200, 240, 280), (250, 250, 250)),
            "pillars": ((width, 0), (0, 0, 0)),
            "bars": ((0, width), (255, 255, 255)),
            "scan": ((0, 0, 7, 0), (255, 255, 255)),
        }.get(layer, (width, (45, 25, 15)))
        outer, where = ImageOps.expand(painting, border, colour), ImageOps.expand(where, border)
        if layer in ("moulded", "ornate"):
            outer = carving(outer.size, width, random, layer == "ornate")
            outer.paste(painting, (width, width))
        if layer == "mount":
            place = (outer.width // 3, outer.height - width - 12)
            ImageDraw.Draw(outer).text(place, "Evening, 1889. Oil on canvas", "black", ImageFont.load_default(16))
        painting = outer
    return painting, np.array(where) > 0


FRAMES = ["mount", "wide", "plain", "moulded", "ornate", "pillars", "bars", "scan", "mount plain", "mount ornate"]
FRAMES += ["plain mount moulded", "plain askew", "mount moulded askew"]


@pytest.mark.parametrize("layers", FRAMES)
def test_frames_are_cut_off_and_the_painting_is_kept(layers):
    for seed, name in enumerate(PAINTINGS):
        if layers == "ornate" and name.startswith("kandinsky"):
            continue  # Carving as busy as the paint, and of its colour, shows no edge.
        painting = ImageOps.crop(example(name), 20).resize((480, 400))
        picture, where = framed(painting, layers, np.random.default_rng(seed))
        kept = where[inside_frame(as_saved(picture))]
        # A moulding's last ridge can outshine the edge beside it, and leave a sliver.
        assert kept.mean() > (0.99 if layers in ("moulded", "ornate") else 0.998), name
        assert kept.sum() > 0.8 * where.sum(), name


def shapes(ground, *boxes, blur=0):
    image = Image.new("RGB", (500, 400), ground)
    for box, colour in boxes:
        ImageDraw.Draw(image).rectangle(box, colour)
    return image.filter(ImageFilter.GaussianBlur(blur))


def between(sky, ground):
    image = shapes(sky, ((0, 300, 500, 400), ground))
    image.paste(example("monet_water_lily_pond").resize((500, 220)), (0, 90))
    return image


def drawing():
    image = shapes("ivory")
    ImageDraw.Draw(image).line(np.random.default_rng(0).uniform(90, 330, 60).tolist(), "black", 2)
    return image


GRID = [((x, 0, x + 9, 400), "black") for x in (60, 330, 440)] + [((0, y, 500, y + 9), "black") for y in (50, 250, 340)]
FIELDS = [((35, 30, 465, 190), "orange"), ((35, 215, 465, 370), "maroon")]
UNFRAMED = {
    "a sky and a ground": lambda: between("skyblue", "olive"),
    "a horizon": lambda: shapes("skyblue", ((0, 260, 500, 400), "navy")),
    "stripes": lambda: shapes("white", *(((0, y, 500, y + 39), "red") for y in range(40, 360, 80))),
    "pinstripes": lambda: shapes("white", *(((x, 0, x + 9, 400), "blue") for x in range(10, 490, 20))),
    "a grid": lambda: shapes("white", ((60, 50, 330, 250), "red"), ((440, 340, 500, 400), "blue"), *GRID),
    "soft colour fields": lambda: shapes("firebrick", *FIELDS, blur=5),
    "hard colour fields": lambda: shapes("firebrick", *FIELDS),
    "a black square": lambda: shapes("white", ((100, 60, 400, 340), "black")),
    "a drawing": drawing,
    "one colour": lambda: shapes("grey"),
    "starry night": lambda: ImageOps.crop(example("van_gogh_starry_night"), 12),
    "a wreck": lambda: example("turner_wreck_of_transport_ship"),
    "a composition": lambda: example("kandinsky_composition_7"),
}


@pytest.mark.parametrize("name", UNFRAMED)
def test_unframed_paintings_stay_whole(name):
    picture = as_saved(UNFRAMED[name]())
    assert inside_frame(picture) == (slice(0, picture.shape[2]), slice(0, picture.shape[3]))


def test_something_is_left_of_any_picture():
    random = np.random.default_rng(0)
    for size in [(1, 1), (1, 300), (31, 33), (32, 32), (40, 900), *random.integers(32, 120, (30, 2)).tolist()]:
        picture = torch.ones(1, 3, *size)
        top, left = (int(side * random.uniform(0, 0.5)) for side in size)
        middle = picture[..., top : size[0] - top, left : size[1] - left]
        middle.copy_(torch.from_numpy(random.random(middle.shape)))
        rows, columns = inside_frame(picture)
        assert picture[..., rows, columns].numel()


@pytest.mark.parametrize("ground", ["white", "black"])
def test_the_ground_around_an_oval_is_backdrop(ground):
    oval = Image.new("L", (500, 400))
    ImageDraw.Draw(oval).ellipse((4, 4, 495, 395), 255)
    picture = Image.composite(example("klimt_kiss").resize(oval.size), shapes(ground), oval)
    found, inside = backdrop(as_saved(picture))[0, 0].numpy(), np.array(oval) > 0
    assert found[~inside].mean() > 0.999 and found[inside].mean() < 0.08


def test_paper_and_shadow_are_not_backdrop():
    glow = ImageOps.invert(Image.radial_gradient("L")).point(lambda tone: max(0, tone - 60)).convert("RGB")
    for picture in (drawing(), glow, shapes("grey"), example("turner_wreck_of_transport_ship")):
        assert not backdrop(as_saved(picture)).any()


# Left, top, right and bottom, model-labelled.
WRITING = [
    ("hokusai_great_wave", (39, 34, 70, 148)),
    ("hokusai_great_wave", (15, 87, 30, 163)),
    ("durer_rhinoceros", (548, 35, 731, 60)),
    ("durer_rhinoceros", (608, 11, 648, 25)),
    ("durer_rhinoceros", (627, 65, 656, 98)),
]


@pytest.mark.parametrize(("name", "box"), WRITING)
def test_real_writing_is_found(name, box):
    left, top, right, bottom = box
    painting = as_saved(example(name), 95)
    assert _paint_in(painting, *inside_frame(painting), learned=True)[..., top:bottom, left:right].mean() < 0.05


def test_little_paint_is_taken_for_writing():
    shares = [find_writing(as_saved(example(name), 95)).float().mean() for name in PAINTINGS]
    assert np.mean(shares) < 0.05 and max(shares) < 0.1


@pytest.mark.parametrize("name", [*PAINTINGS, "munch_scream", "turner_wreck_of_transport_ship"])
def test_a_watermark_is_found(name):
    painting = example(name)
    ink = Image.new("L", painting.size)
    ImageDraw.Draw(ink).text((330, 120), "Museum Prints 2019", 255, ImageFont.load_default(24))
    painting.paste("white", mask=ink)
    assert find_writing(as_saved(painting))[0, 0][np.array(ink) > 0].float().mean() > 0.9


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (67, 45)])
def test_a_flat_picture_of_any_size_has_no_writing(size):
    found = find_writing(torch.full((1, 3, *size), 0.7, dtype=torch.float16))
    assert found.shape == (1, 1, *size) and found.dtype == torch.bool and not found.any()


def test_finding_writing_ignores_and_keeps_the_callers_state():
    picture = as_saved(example("hokusai_great_wave"))
    expected = find_writing(picture)
    load_finder.cache_clear()
    state = torch.get_rng_state()
    with torch.autocast("cpu"):
        assert torch.equal(find_writing(picture), expected)
    assert torch.equal(torch.get_rng_state(), state)


def test_the_brush_is_given_neither_frame_nor_writing_nor_backdrop(pfn):
    painting = example("monet_water_lily_pond").resize((400, 360))
    ImageDraw.Draw(painting).text((120, 290), "C. Monet 99", "red", ImageFont.load_default(26), stroke_width=1)
    oval = Image.new("L", painting.size)
    ImageDraw.Draw(oval).ellipse((0, 0, 399, 359), 255)
    plate = Image.composite(painting, Image.new("RGB", painting.size, "red"), oval)
    for picture in (plate, ImageOps.expand(painting, 30, "red")):
        style = Stylizer(pfn, as_saved(picture, 95), "brush").styles[0][0]
        (piece,) = pieces_of(style, pfn, picture.width * picture.height)
        red = (piece.original[0, 0] > 0.8 * 255) & (piece.original[0, 1] < 0.2 * 255)
        assert red.any() and not piece.paint[0, 0][red].any()
        assert piece.paint.mean() > 0.6


def test_the_command_trains_a_finder_that_scores_writing_above_paint(tmp_path):
    shapes("tan").save(tmp_path / "tan.png")
    assert main(["lettering", str(tmp_path), "--steps", "30", "-o", str(tmp_path / "finder.weights")]) == 0
    finder = load_finder(tmp_path / "finder.weights")
    page = shapes("tan").crop((0, 0, 256, 256))
    ImageDraw.Draw(page).text((40, 40), "Vincent 1889", "black", ImageFont.load_default(24))
    scores = finder(as_saved(page))[0, 0]
    assert scores[56 // CELL, 48 // CELL : 160 // CELL].mean() > scores[160 // CELL :].mean() + 1


def test_the_command_names_a_bad_font(tmp_path, capsys):
    (tmp_path / "bad.ttf").write_text("not a font")
    assert main(["lettering", str(EXAMPLES), "--fonts", str(tmp_path), "-o", str(tmp_path / "finder.weights")])
    assert "bad.ttf: is not a font" in capsys.readouterr().err


def test_the_command_keeps_a_file_that_appears_while_it_trains(artflow, tmp_path, monkeypatch):
    output = tmp_path / "finder.weights"

    def train(*_):
        output.write_text("mine")
        return load_finder()

    monkeypatch.setattr("artflow_nodes.training.lettering.train_finder", train)
    artflow("lettering", EXAMPLES, "-o", output, fails="appeared during the run")
    assert output.read_text() == "mine"
