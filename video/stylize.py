"""Repaint a clip in the look of a picture, keeping its timing and sound."""

import sys
from argparse import ArgumentParser
from typing import TYPE_CHECKING

from artflow_nodes.cli import common, stylize

if TYPE_CHECKING:
    from artflow_nodes.jobs import ClipTools


def clip_tools() -> "ClipTools":
    """Imported only now, so that `--help` does not wait for torch."""
    from artflow_nodes.jobs import ClipTools
    from video.clips import first_frame, sampled_frames, stylize_file
    from video.reading import files_of, is_sequence
    from video.writing import clip_suffix

    return ClipTools(stylize_file, clip_suffix, is_sequence, files_of, first_frame, sampled_frames)


def main(argv: list[str] | None = None) -> int:
    parser = ArgumentParser("artflow-video", description=__doc__)
    stylize.configure(parser, clips_only=True)
    parser.set_defaults(run=stylize.run, clip_tools=clip_tools)
    return common.run(parser, argv)


if __name__ == "__main__":
    sys.exit(main())
