"""Turn one of the ArtFlow authors' .pth files into a model file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..controls import METHODS
from ..disk import guarded
from .common import add_output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN")
    add_output(parser, "default: IN with the suffix .safetensors")
    parser.add_argument(
        "--method",
        choices=METHODS,
        default="adain",
        help="what it was trained for, which the file does not say (default adain)",
    )


def run(arguments: Namespace) -> None:
    from ..flow.checkpoint import save_network
    from ..flow.convert import read_authors_checkpoint

    output = arguments.output or arguments.source.with_suffix(".safetensors")
    with guarded(output, [arguments.source], arguments.overwrite) as partial:
        save_network(partial, read_authors_checkpoint(arguments.source), method=arguments.method)
    print(output)
