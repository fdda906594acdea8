"""Times what prints, edits and pipelines ask for, each beside its plain counterpart, and writes results/jobs.json.

Figures are milliseconds for the whole job, without the time to start Python. The first of each group is the plain one.
"""

import itertools
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from artflow_nodes import Picture, Stylizer, load_pfn, write_picture
from artflow_nodes.__main__ import main as artflow
from artflow_nodes.disk import DEFAULT_MODEL
from artflow_nodes.engine.hardware import choose_device
from artflow_nodes.pictures import Size, to_bytes, to_image
from video import Stream
from video.stylize import main as artflow_video

from .common import PAINTING, RESULTS, ROOT, machine, photo, race, record

REFERENCE, OTHER_PAINTING = ROOT / "examples/photo_rocket.jpg", ROOT / "examples/klimt_kiss.jpg"
COLOUR = ("--method", "colour")
# Pixels that the camera pans from one frame to the next.
_PAN = 2
Runner = Callable[[], object]
Groups = dict[str, dict[str, Runner]]


@dataclass
class Bench:
    """Makes inputs in a scratch folder, and commands that run on them."""

    folder: Path
    device: torch.device
    still_size: Size
    frame_size: Size
    frame_count: int
    _runs: "itertools.count[int]" = field(default_factory=itertools.count)

    def still(self, name: str, depth: int = 8, shift: int = 0) -> Path:
        write_picture(self.folder / name, Picture(photo(self.still_size).roll(shift, 3), depth))
        return self.folder / name

    def frames(self) -> list[Tensor]:
        height, width = self.frame_size
        wide = photo((height, width + _PAN * self.frame_count))
        return [wide[..., _PAN * number :][..., :width].contiguous() for number in range(self.frame_count)]

    def sequence(self, suffix: str, depth: int) -> Path:
        folder = self.folder / f"frames-{depth}-{suffix}"
        for number, frame in enumerate(self.frames()):
            write_picture(folder / f"{number}.{suffix}", Picture(frame, depth))
        return folder

    def clip(self, depth: int, codec: str = "h264") -> Path:
        path, frames = self.folder / f"{codec}-{depth}.mov", self.sequence("tif", depth)
        self._run(artflow_video, frames, REFERENCE, *COLOUR, "--strength", 0, "--codec", codec, "-o", path)
        return path

    def command(self, entry: Callable[[list[str]], int], *words: object, output: str) -> Runner:
        """Each run has a new output, or a folder's ledger would spare it the work."""
        return lambda: self._run(entry, *words, "-o", self.folder / f"run{next(self._runs)}" / output)

    def stylize(self, *words: object, output: str) -> Runner:
        return self.command(artflow, "stylize", *words, output=output)

    def video(self, *words: object, output: str) -> Runner:
        return self.command(artflow_video, *words, output=output)

    def _run(self, entry: Callable[[list[str]], int], *words: object) -> None:
        if entry([*map(str, words), "--device", str(self.device)]):
            raise SystemExit(f"this failed: {' '.join(map(str, words))}")


def prints(bench: Bench) -> Groups:
    jpeg, stylize = bench.still("photo.jpg"), bench.stylize
    lut = ("--lut", bench.folder / "look.cube", "--overwrite")
    shoot, *_ = [bench.still(f"shoot/{number}.jpg", shift=100 * number).parent for number in range(3)]
    return {
        "LUT": {
            "colour": stylize(jpeg, REFERENCE, *COLOUR, output="a.jpg"),
            "with --lut": stylize(jpeg, REFERENCE, *lut, output="a.jpg"),
        },
        "a set of 3": {
            "each alone": stylize(shoot, PAINTING, output="set"),
            "--one-look": stylize(shoot, PAINTING, "--one-look", output="set"),
        },
        "TIFF": {
            f"{depth} bits": stylize(bench.still(f"{depth}.tif", depth), PAINTING, output="a.tif") for depth in (8, 16)
        },
        "model": {name: stylize(jpeg, PAINTING, "--model", name, output="a.jpg") for name in (DEFAULT_MODEL, "plain")},
        "sheet": {
            "one picture": stylize(jpeg, PAINTING, output="a.jpg"),
            "five strengths": bench.command(artflow, "sheet", jpeg, PAINTING, "--vary", "strength", output="a.jpg"),
        },
    }


def edits(bench: Bench) -> Groups:
    """Depth is timed with the colour method, beside which reading and writing are not lost."""
    clip, video = bench.clip(8), bench.video
    both, keyframes = (PAINTING, OTHER_PAINTING), "strength 0=0.5 100%=1; weights 0=3,1 100%=1,3"
    masked = (clip, PAINTING, "--mask", REFERENCE)
    return {
        "clip": {
            "8-bit H.264": video(clip, REFERENCE, *COLOUR, output="a.mov"),
            "10-bit H.264": video(bench.clip(10), REFERENCE, *COLOUR, output="a.mov"),
            "10-bit ProRes": video(bench.clip(10, "prores"), REFERENCE, *COLOUR, output="a.mov"),
        },
        "sequence": {
            f"{depth}-bit {kind.upper()}": video(bench.sequence(kind, depth), REFERENCE, *COLOUR, output=f"%d.{kind}")
            for kind, depth in (("png", 8), ("png", 16), ("dpx", 10), ("exr", 16))
        },
        "two styles": {
            "fixed": video(clip, *both, output="a.mov"),
            "--keyframes": video(clip, *both, "--keyframes", keyframes, output="a.mov"),
        },
        "mask": {
            "as it is": video(*masked, output="a.mov"),
            "inverted and feathered": video(*masked, "--invert-mask", "--feather", 5, output="a.mov"),
        },
    }


def pipelines(bench: Bench) -> Groups:
    stylizer = Stylizer(load_pfn(DEFAULT_MODEL, bench.device), PAINTING)
    frames = [to_bytes(frame) for frame in bench.frames()]
    images = [to_image(frame) for frame in frames]
    arrays = [np.array(image) for image in images]
    return {
        "one frame": {
            "tensor": partial(stylizer, frames[0]),
            "numpy": partial(stylizer, arrays[0]),
            "Pillow": partial(stylizer, images[0]),
        },
        "every frame": {
            "each alone": lambda: list(map(stylizer, arrays)),
            "Stream.push": lambda: list(map(Stream(stylizer, fps=24).push, arrays)),
        },
    }


def size(text: str) -> Size:
    width, height = map(int, text.split("x"))
    return height, width


def main() -> None:
    sections = {each.__name__: each for each in (prints, edits, pipelines)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--still-size", type=size, default="4032x3024")
    parser.add_argument("--frame-size", type=size, default="1280x720")
    parser.add_argument("--frames", type=int, default=12)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", type=choose_device, default="auto")
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("-o", "--output", type=Path, default=RESULTS / "jobs.json")
    options = parser.parse_args()
    record(options.output, "machine", machine(options.device))
    inputs = {"still": options.still_size[::-1], "frame": options.frame_size[::-1], "frames": options.frames}
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder), options.device, options.still_size, options.frame_size, options.frames)
            figures = {group: race(runners, options.rounds) for group, runners in sections[name](bench).items()}
        record(options.output, name, {"inputs": inputs, **figures})


if __name__ == "__main__":
    main()
