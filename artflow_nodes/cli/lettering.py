"""Train the network that keeps the brush from copying writing."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..disk import guarded, pictures_at
from ..errors import require_range
from .common import add_output, notify


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paintings", type=Path, metavar="PAINTINGS", help="a folder of paintings with little writing")
    add_output(parser, "a file of weights", required=True)
    parser.add_argument("--fonts", type=Path, metavar="FOLDER", help="Latin and Japanese .ttf or .otf fonts")
    parser.add_argument("--init", type=Path, metavar="FILE", help="train these weights further")
    parser.add_argument("--steps", type=int, default=8000, help="(default %(default)s)")
    parser.add_argument("--seed", type=int, default=0)


def run(arguments: Namespace) -> None:
    from ..training.lettering import train_finder
    from ..transfer.brush.lettering import save_finder

    require_range("--steps", arguments.steps, 1, 1e9)
    require_range("--seed", arguments.seed, 0, 2**31)
    paintings, start = arguments.paintings, arguments.init
    with guarded(arguments.output, [*pictures_at(paintings), *filter(None, [start])], arguments.overwrite) as partial:
        save_finder(train_finder(paintings, arguments.fonts, start, arguments.steps, arguments.seed, notify), partial)
    print(arguments.output)
