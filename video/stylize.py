"""Repaint a clip in the look of a picture, keeping its timing and sound."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from artflow_nodes.cli import common


def stylize_clip(*arguments: Any, **options: Any) -> None:
    """`clips.stylize_file`, imported on first use so that pictures and `--help` do not wait for it."""
    from video.clips import stylize_file

    stylize_file(*arguments, **options)


def clip_suffix(source: Path, codec: str | None = None) -> str:
    from video import writing

    return writing.clip_suffix(source, codec)


def _run(arguments: Namespace) -> None:
    look, source = common.look_of(arguments), arguments.source
    suffix = clip_suffix(source, arguments.codec)
    is_pattern = "%" in source.name and not source.exists()
    output = common.single_output(arguments, source.parent if is_pattern else source, suffix)
    common.run_clip(stylize_clip, arguments, look, output)
    print(output)


def main(argv: list[str] | None = None) -> int:
    parser = ArgumentParser("artflow-video", description=__doc__)
    parser.add_argument(
        "source", type=Path, metavar="IN", help="a clip, an animation, a folder of frames, or frames/%%04d.png"
    )
    parser.add_argument("styles", type=Path, nargs="+", metavar="STYLE", help="pictures or style files")
    common.add_output(
        parser, ".mp4, .mov, .mkv, .webm, .gif or frames/%%04d.png; default: beside IN, named after the style"
    )
    common.add_styling(parser)
    parser.set_defaults(run=_run)
    return common.run(parser, argv)


if __name__ == "__main__":
    sys.exit(main())
