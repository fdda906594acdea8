"""Make one style file from one or more pictures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..disk import DEFAULT_MODEL, STYLE_SUFFIX, guarded
from .common import add_model, add_output, notify_skipped


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("pictures", type=Path, nargs="+", metavar="PICTURE", help="pictures, or folders of them")
    add_output(parser, f"a name that ends in {STYLE_SUFFIX}", required=True)
    add_model(parser)
    parser.set_defaults(model=None)
    parser.epilog = "A style file serves every model. One is run only to pool pictures with a version 1 style file."


def run(arguments: Namespace) -> None:
    from .. import Style, load_pfn
    from ..jobs import files_in
    from ..styling import model_named_by

    paths = [path for each in arguments.pictures for path in files_in(each, notify_skipped)]
    with guarded(arguments.output, paths, arguments.overwrite) as partial:
        model = arguments.model or model_named_by(paths) or DEFAULT_MODEL
        pfn = load_pfn(model, arguments.device, arguments.precision)
        Style.pooled(Style.load(pfn, path) for path in paths).save(partial)
    print(arguments.output)
