"""`python -m artflow_nodes`, also installed as `artflow`."""

import sys
from argparse import ArgumentParser

from video.stylize import clip_tools

from .cli import common, convert, doctor, evaluate, lettering, restore, sample, sheet, style, stylize, train


def main(argv: list[str] | None = None) -> int:
    parser = ArgumentParser("artflow", description="Reversible style transfer for pictures, clips and folders.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (stylize, sheet, style, restore, convert, train, evaluate, sample, lettering, doctor):
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        module.configure(command)
        command.set_defaults(run=module.run, clip_tools=clip_tools)
    return common.run(parser, argv)


if __name__ == "__main__":
    sys.exit(main())
