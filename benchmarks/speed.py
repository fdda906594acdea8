"""Times each interface beside the peers, and writes results/speed.json."""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import torch

from artflow_nodes import Blend, Direction, Stylizer, load_pfn, read_picture, write_picture
from artflow_nodes.__main__ import main as artflow
from artflow_nodes.controls import METHODS, ClipOptions
from artflow_nodes.disk import DEFAULT_MODEL
from artflow_nodes.engine.hardware import choose_device
from artflow_nodes.styling.undo import make_key
from video.reading import VideoFile
from video.stream import Stream
from video.stylize import main as artflow_video
from video.writing import Output, choose_encoding

from . import peers
from .common import PAINTING, PHOTO, RESULTS, ROOT, Timing, machine, photo, race, record
from .interfaces import folders, nodes

SIZES = {
    "512x512": (512, 512),
    "640x480": (480, 640),
    "1366x768": (768, 1366),
    "1920x1080": (1080, 1920),
    "3840x2160": (2160, 3840),
}
_CLIP_METHODS = ("colour", "wct", "brush")
_STREAMED = 31
Figures = dict[str, Any]


def _painting(device: torch.device) -> torch.Tensor:
    return photo((512, 512), PAINTING).to(device)


def library(options: Namespace, _: Path) -> Figures:
    """`stroke=0` is like for like: every pixel goes through the network."""
    device, style = options.device, _painting(options.device)
    pfn = load_pfn(DEFAULT_MODEL, device)
    runners = {
        "microast": peers.microast(options.microast, style),
        "microast, tuned": peers.microast(options.microast, style, tuned=True),
        "wct, every pixel": Stylizer(pfn, style, "wct", stroke=0),
        "wct": Stylizer(pfn, style, "wct"),
        "brush": Stylizer(pfn, style),
    }
    figures = {}
    for name in options.sizes:
        size = SIZES[name]
        picture = photo(size).to(device)
        figures[name] = race({key: partial(run, picture) for key, run in runners.items()}, 7 if size[0] < 1000 else 3)
    return figures


def prints(options: Namespace, folder: Path) -> Figures:
    """A 12-megapixel JPEG, beside reading and writing it. A first picture also pays for preparing the style."""
    pfn, source, output = load_pfn(DEFAULT_MODEL, options.device), folder / "large.jpg", folder / "out.jpg"
    write_picture(source, photo((3024, 4032)))
    small, painting = photo(SIZES["640x480"]), read_picture(PAINTING)
    stylizer = Stylizer(pfn, painting)
    runners: dict[str, Callable[[], object]] = {
        "12 MP, read and write": lambda: write_picture(output, read_picture(source)),
        "12 MP, next picture": lambda: write_picture(output, stylizer(read_picture(source))),
        "12 MP, first picture": lambda: write_picture(output, Stylizer(pfn, painting)(read_picture(source))),
        "640x480, next picture": lambda: stylizer(small),
        "640x480, first picture": lambda: Stylizer(pfn, painting)(small),
    }
    return race(runners, 3)


def paper(options: Namespace, folder: Path) -> Figures:
    figures, style = {}, photo((256, 256), PAINTING).to(options.device)
    for method, side in (("wct", 256), ("adain", 512)):
        network, picture = (
            peers.authors_network(options.artflow, method, options.device),
            photo((side, side)).to(options.device),
        )
        torch.save({"state_dict": network.state_dict()}, folder / f"{method}.pth")
        artflow(["convert", str(folder / f"{method}.pth"), "--method", method])
        runners = {"authors": peers.authors(network, style)}
        for precision in ("auto", "fp32"):
            runners[precision] = Stylizer(
                load_pfn(folder / f"{method}.safetensors", options.device, precision), style, stroke=0
            )
        error = float((runners["authors"](picture).clamp(0, 1) - runners["fp32"](picture)).abs().max())
        times = race({key: partial(run, picture) for key, run in runners.items()}, 3, warm=False)
        figures[f"{side}x{side} {method}"] = {**times, "largest difference": error}
    return figures


def controls(options: Namespace, folder: Path) -> Figures:
    pfn, figures = load_pfn(DEFAULT_MODEL, options.device), {}
    style, other = photo((512, 512), PAINTING), photo((512, 512), ROOT / "examples/klimt_kiss.jpg")
    make = partial(Stylizer, pfn)
    make(style).styles[0][0].save(folder / "a.artstyle")
    for name in ("512x512", "1920x1080"):
        picture, plain = photo(SIZES[name]), make(style)
        mask, styled = torch.linspace(-1, 2, picture.shape[3]).expand(picture.shape[2], -1).clamp(0, 1), plain(picture)
        runners: dict[str, Callable[[], object]] = {
            "plain": partial(plain, picture),
            **{method: partial(make(style, method), picture) for method in METHODS if method != pfn.method},
            "two styles": partial(make([style, other]), picture),
            "style file": partial(make(folder / "a.artstyle"), picture),
            "mask": partial(plain, picture, mask),
            "two regions": partial(make([style, other]), picture, [mask, 1 - mask]),
            "alpha": partial(plain, torch.cat([picture, mask[None, None]], 1)),
            "keep colour": partial(make(style, keep_colour=True), picture),
            "stroke 2": partial(make(style, stroke=2), picture),
            "blend": partial(make(style, edits=[Blend(other)]), picture),
            "direction": partial(make(style, edits=[Direction([other], [style])]), picture),
            "restore key": partial(make_key, pfn, picture, styled),
        }
        figures[name] = race(runners, 3)
    return figures


def _transcode(source: Path, output: Path) -> None:
    with av.open(str(source)) as reading, av.open(str(output), "w") as writing:
        original: Any = reading.streams.video[0].codec_context
        encoding = choose_encoding(Output(output), VideoFile(source), ClipOptions(), on_cuda=True)
        stream: Any = writing.add_stream(
            encoding.encoder, 30, dict(encoding.options), width=original.width, height=original.height
        )
        original.thread_type = stream.codec_context.thread_type = "AUTO"
        for number, frame in enumerate(reading.decode(video=0)):
            frame.pts, frame.time_base, frame.pict_type = (
                number,
                1 / stream.codec_context.framerate,
                av.video.frame.PictureType.NONE,
            )
            writing.mux(stream.encode(frame))
        writing.mux(stream.encode(None))


def video(options: Namespace, folder: Path) -> Figures:
    """Milliseconds for the whole clip, without the time to start Python."""
    figures = {}
    for clip in options.clips:
        command = [
            str(clip),
            str(PAINTING),
            "-o",
            str(folder / "out.mp4"),
            "--overwrite",
            "--device",
            str(options.device),
        ]
        runners: dict[str, Callable[[], object]] = {
            "transcode": partial(_transcode, clip, folder / "plain.mp4"),
            **{method: partial(artflow_video, [*command, "--method", method]) for method in _CLIP_METHODS},
        }
        source = VideoFile(clip)
        name = f"{sum(1 for _ in source.frames())} frames of {source.size[1]}x{source.size[0]}"
        figures[name] = race(runners, 2, warm=False)
    return figures


def streams(options: Namespace, _: Path) -> Figures:
    """Milliseconds for a frame of the first clip, already on the device: no decoding and no encoding."""
    pfn, source = load_pfn(DEFAULT_MODEL, options.device), VideoFile(options.clips[0])
    frames = [frame.pixels for frame in islice(source.frames(device=str(pfn.pixel_device)), _STREAMED)]
    there_and_back = frames + frames[-2:0:-1]  # So that no round starts with a cut.

    def play(stream: Stream) -> None:
        for frame in there_and_back:
            stream.push(frame)

    timings = race({method: partial(play, Stream(Stylizer(pfn, PAINTING, method))) for method in _CLIP_METHODS}, 5)
    by_frame = {name: Timing.of([time / len(there_and_back) for time in each]) for name, each in timings.items()}
    return {f"{source.size[1]}x{source.size[0]}": by_frame}


def start(_: Namespace, folder: Path) -> Figures:
    def python(*arguments: object) -> Callable[[], object]:
        return partial(
            subprocess.run, [sys.executable, *map(str, arguments)], cwd=ROOT, check=True, capture_output=True
        )

    runners = {
        "import torch": python("-c", "import torch"),
        "first picture": python(
            "-m", "artflow_nodes", "stylize", PHOTO, PAINTING, "-o", folder / "a.jpg", "--overwrite"
        ),
        "--help": python("-m", "artflow_nodes", "--help"),
    }
    return race(runners, 5)


def main() -> None:
    sections = {
        each.__name__: each for each in (library, prints, paper, controls, video, streams, folders, nodes, start)
    }
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--microast", type=Path, required=True, help="a checkout of EndyWon/MicroAST")
    parser.add_argument("--artflow", type=Path, help="a checkout of pkuanjie/ArtFlow")
    parser.add_argument("--comfyui", type=Path, help="a checkout of ComfyUI")
    parser.add_argument("--clips", type=Path, nargs="+", default=[ROOT / "examples/demo.mp4"])
    parser.add_argument("--device", type=choose_device, default="auto")
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES), help="for the library")
    parser.add_argument("-o", "--output", type=Path, default=RESULTS / "speed.json")
    options = parser.parse_args()
    record(options.output, "machine", machine(options.device))
    for name in options.only:
        if {"paper": options.artflow, "nodes": options.comfyui}.get(name, True):
            with tempfile.TemporaryDirectory() as folder:
                record(options.output, name, sections[name](options, Path(folder)))


if __name__ == "__main__":
    main()
