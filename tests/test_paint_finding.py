"""Which parts of a painting are paint: not its frame, its mount or its writing."""

import io
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from artflow_nodes.transfer.brush.framing import inside_frame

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
