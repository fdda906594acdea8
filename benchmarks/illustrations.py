"""Makes the manual's pictures, in docs/images, from the files in examples/."""

import tempfile
from pathlib import Path

import av
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from artflow_nodes import Blend, Direction, Style, Stylizer, load_pfn, read_picture, restore, save_restorable
from artflow_nodes.controls import METHODS
from artflow_nodes.disk import DEFAULT_MODEL
from artflow_nodes.pictures import Size, cover, resize_sharply, to_image
from video.stylize import main as artflow_video

from .common import ROOT

IMAGES, PFN = ROOT / "docs" / "images", load_pfn(DEFAULT_MODEL)
_GAP, _CAPTION = 4, 24
GALLERY = {
    "rocket": "van_gogh",
    "astronaut": "delaunay",
    "coffee": "hokusai",
    "chelsea": "kandinsky",
    "cameraman": "munch",
}


def path_of(word: str) -> Path:
    return next((ROOT / "examples").glob(f"*{word}*.jpg"))


def example(word: str, size: Size = (480, 640)) -> Tensor:
    return cover(read_picture(path_of(word)), size)


def painted(photo: str, painting: str, **controls: object) -> Tensor:
    return Stylizer(PFN, path_of(painting))(example(photo), **controls)


def save_row(name: str, cells: dict[str, Tensor], size: Size = (288, 384)) -> None:
    height, width = size
    sheet = Image.new("RGB", (len(cells) * (width + _GAP) - _GAP, height + _CAPTION), "white")
    for index, (caption, pixels) in enumerate(cells.items()):
        left = index * (width + _GAP)
        sheet.paste(to_image(cover(pixels.expand(-1, 3, -1, -1), size)), (left, 0))
        ImageDraw.Draw(sheet).text((left + _GAP, height + _GAP), caption, "black", ImageFont.load_default(14))
    sheet.save(IMAGES / f"{name}.jpg", quality=85)


def gallery() -> None:
    """Each result, with its photo and its painting small beneath it."""
    pairs, (height, width) = [*GALLERY.items(), ("chelsea", "monet")], (420, 560)
    inset = (height // 4, width // 4)
    sheet = Image.new("RGB", (3 * (width + _GAP) - _GAP, 2 * (height + inset[0] + 3 * _GAP)), "white")
    for index, (photo, painting) in enumerate(pairs):
        left, top = index % 3 * (width + _GAP), index // 3 * (height + inset[0] + 3 * _GAP)
        sheet.paste(to_image(resize_sharply(painted(photo, painting), (height, width))), (left, top))
        for place, word in enumerate((photo, painting)):
            sheet.paste(to_image(example(word, inset)), (left + place * (inset[1] + _GAP), top + height + _GAP))
    sheet.save(IMAGES / "gallery.jpg", quality=86)


def controls() -> None:
    first = {"Photo": example("rocket"), "Painting": example("gogh"), "Result": painted("rocket", "gogh")}
    save_row("tutorial_first", first, (360, 480))
    save_row("methods", {name: painted("chelsea", "gogh", method=name) for name in METHODS})
    save_row("detail", {f"detail {x}": painted("astronaut", "delaunay", detail=x) for x in (0, 0.25, 0.5, 1)})
    save_row("stroke", {f"stroke {x}": painted("coffee", "gogh", stroke=x) for x in (0.5, 1, 2, 3)})
    both = Stylizer(PFN, [path_of("hokusai"), path_of("munch")])
    shares = ((1, 0), (2, 1), (1, 2), (0, 1))
    save_row("weights", {f"weights {a},{b}": both(example("coffee"), weights=(a, b)) for a, b in shares})
    inputs = {"Photo": example("astronaut"), "Painting": example("gogh")}
    results = {"Result": painted("astronaut", "gogh"), "keep_colour": painted("astronaut", "gogh", keep_colour=True)}
    save_row("keep_colour", inputs | results)


def colour() -> None:
    photo, references = example("astronaut"), ("rocket", "coffee", "chelsea", "cameraman")
    graded = {f"Toward {word}": Stylizer(PFN, path_of(word), "colour")(photo) for word in references}
    save_row("colour", {"Photo": photo} | graded)


def plain() -> None:
    cells = {}
    for photo, painting in (("rocket", "gogh"), ("cameraman", "munch")):
        for model in (DEFAULT_MODEL, "plain"):
            cells[f"{model}, {photo}"] = Stylizer(load_pfn(model), path_of(painting))(example(photo))
    save_row("plain", cells)


def masks() -> None:
    photo, munch = example("cameraman"), Stylizer(PFN, path_of("munch"))
    ramp = torch.linspace(-1, 2, 640).clamp(0, 1).expand(480, -1)
    half = (ramp > 0.5).float()
    regions = Stylizer(PFN, [path_of("munch"), path_of("gogh")])(photo, [half, 1 - half])
    cells = {"The photo as its mask": photo, "Result": munch(photo, photo[:, :1]), "A soft mask": munch(photo, ramp)}
    save_row("masks", cells | {"Two regions": regions})


def edits_files_and_undo() -> None:
    cat, coffee, rocket = map(example, ("chelsea", "coffee", "rocket"))
    edits = {"blend 0.3": Blend(coffee, 0.3), **{f"direction {x}": Direction(rocket, coffee, x) for x in (0.5, -0.5)}}
    edited = {name: Stylizer(PFN, path_of("klimt"), strength=0, edits=[edit])(cat) for name, edit in edits.items()}
    save_row("edits", {"Photo": cat} | edited)
    pooled = Stylizer(PFN, Style.pooled(Style.load(PFN, path_of(word)) for word in ("munch", "gogh")))
    paintings = {"One painting": example("munch"), "Another": example("gogh")}
    save_row("style_file", paintings | {"Pooled": pooled(rocket), "Pooled, on another photo": pooled(cat)})
    with tempfile.TemporaryDirectory() as folder:
        styled, path = painted("chelsea", "klimt"), Path(folder, "a.png")
        save_restorable(path, PFN, cat, styled)
        save_row("undo", {"Original": cat, "Restorable": styled, "Restored": restore(path)})


def large_print() -> None:
    result = Stylizer(PFN, path_of("gogh"))(example("rocket", (4000, 6000)))
    corners = ((1000, 1400), (1150, 2750), (3300, 1150))
    parts = {f"100%, at {x}, {y}": result[:, :, y : y + 288, x : x + 384] for y, x in corners}
    save_row("print", {"6000 x 4000": result} | parts)


def clip() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.mp4")
        artflow_video([str(ROOT / "examples" / "demo.mp4"), str(path_of("gogh")), "--duration", "2", "-o", str(path)])
        with av.open(str(path)) as container:
            first, *rest = [frame.to_image() for frame in container.decode(video=0)][::2]
            milliseconds = round(2000 / container.streams.video[0].average_rate)
    first.save(IMAGES / "clip.webp", save_all=True, append_images=rest, duration=milliseconds, loop=0, quality=55)


if __name__ == "__main__":
    for make in (gallery, controls, colour, plain, masks, edits_files_and_undo, large_print, clip):
        make()
