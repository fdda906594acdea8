"""Undo `stylize --restorable`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..disk import guarded, require_file
from .common import add_device, add_output
from .devices import name_device


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN")
    add_output(parser, "default: IN_restored.png")
    parser.add_argument("--model", help="needed only if the picture was not made with a shipped model")
    add_device(parser)


def run(arguments: Namespace) -> None:
    from .. import load_pfn, write_picture
    from ..jobs import sibling
    from ..styling import restored_picture

    source = arguments.source
    require_file(source)
    output = arguments.output or sibling(source, "_restored.png")
    with guarded(output, [source], arguments.overwrite) as partial:
        pfn = load_pfn(arguments.model, arguments.device) if arguments.model else None
        write_picture(partial, restored_picture(source, pfn, arguments.device))
    name_device(arguments.device)
    print(output)
