"""Undo `stylize --restorable`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..disk import check_outputs, require_file
from .common import add_device, add_output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN")
    add_output(parser, "default: IN_restored.png")
    parser.add_argument("--model", help="needed only if the picture was not made with a shipped model")
    add_device(parser)


def run(arguments: Namespace) -> None:
    from .. import load_pfn, restore, write_picture

    require_file(arguments.source)
    output = arguments.output or arguments.source.with_name(f"{arguments.source.stem}_restored.png")
    check_outputs([output], [arguments.source], arguments.overwrite)
    pfn = load_pfn(arguments.model, arguments.device) if arguments.model else None
    write_picture(output, restore(arguments.source, pfn, arguments.device))
    print(output)
