"""Make one style file from one or more pictures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..disk import STYLE_SUFFIX, check_outputs, pictures_at
from ..errors import ArtFlowError
from .common import add_model, add_output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("pictures", type=Path, nargs="+", metavar="PICTURE", help="pictures, or folders of them")
    add_output(parser, f"a name that ends in {STYLE_SUFFIX}", required=True)
    add_model(parser)


def run(arguments: Namespace) -> None:
    from .. import Style, load_pfn

    paths = [path for each in arguments.pictures for path in pictures_at(each)]
    if not paths:
        raise ArtFlowError(f"{arguments.pictures[0]}: holds no pictures")
    check_outputs([arguments.output], paths, arguments.overwrite)
    pfn = load_pfn(arguments.model, arguments.device, arguments.precision)
    Style.pooled(Style.load(pfn, path) for path in paths).save(arguments.output)
    print(arguments.output)
