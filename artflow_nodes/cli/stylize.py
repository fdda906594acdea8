"""Repaint a picture, a clip or a folder of them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .common import add_output
from .options import add_clips, add_look, add_writing, make_paths_absolute
from .pipes import path_or_pipe


def configure(parser: ArgumentParser, clips_only: bool = False) -> None:
    """With `clips_only` this is `artflow-video`, for which a folder is a clip's frames."""
    clips = "a clip, an animation, frames/%%04d.png"
    kinds = f"{clips}, or a folder of frames" if clips_only else f"a picture, {clips}, or a folder of files"
    parser.add_argument("source", type=path_or_pipe, metavar="IN", help=f"{kinds}; - reads a clip from a pipe")
    styles = "pictures or style files to blend, or a folder to try each of"
    parser.add_argument("styles", type=Path, nargs="+", metavar="STYLE", help=styles)
    add_output(parser, "a file, a folder, frames/%%04d.png, or - for a pipe; default: beside IN, named after the style")
    parser.set_defaults(clips_only=clips_only, restorable=False)
    if not clips_only:
        undo = "write PNGs that `restore` can undo; they reveal the original"
        parser.add_argument("--restorable", action="store_true", help=undo)
    add_look(parser, "; several with commas, or all")
    parser.add_argument("--ray", nargs="?", const="auto", metavar="ADDRESS", help="spread the work over a Ray cluster")
    lut = "also write the look as a LUT; implies --method colour and --one-look"
    parser.add_argument("--lut", type=Path, metavar="FILE.cube", help=lut)
    add_writing(parser)
    add_clips(parser)
    add = parser.add_argument_group("folders").add_argument
    add("--report", type=Path, metavar="FILE.json", help="write what happened to each file")
    add("--gallery", type=Path, metavar="FILE.html", help="write a page of the results, originals and paintings")


def run(arguments: Namespace) -> int:
    from .stylizing import Stylizing

    if arguments.ray is not None:
        make_paths_absolute(arguments)
    if arguments.lut:
        arguments.method, arguments.one_look = arguments.method or "colour", True
    return Stylizing(arguments).run()
