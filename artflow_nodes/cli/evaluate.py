"""Measure a model on pairs of content and style pictures."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..disk import check_outputs, guarded, write_text
from ..errors import ArtFlowError, require_range
from .common import add_method, add_model, add_output, notify
from .devices import name_device
from .train import add_vgg


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("contents", type=Path, metavar="CONTENT", help="a folder of photos")
    parser.add_argument(
        "styles", type=Path, metavar="STYLE", help="a folder of paintings, paired with them in order, or one"
    )
    add_output(parser, "a folder for scores.json and sheet.jpg", required=True)
    add_model(parser)
    add_method(parser)
    add_vgg(parser, "vgg16")
    parser.add_argument(
        "--judge", type=Path, metavar="FILE", help="ResNet-50 weights, for hand and likeness (default: download them)"
    )
    parser.add_argument("--pairs", type=int, default=24, help="at most this many (default 24)")
    parser.add_argument("--size", type=int, default=512, help="the side of the squares that are scored (default 512)")
    parser.add_argument("--rounds", type=int, default=20, help="of the content-leak test (default 20)")


def run(arguments: Namespace) -> None:
    from .. import load_pfn, write_picture
    from ..training.data import PictureSet
    from ..training.evaluation import evaluate, pairs_of, table
    from ..training.judge import Judge
    from ..training.vgg import LossNetwork

    for name, low, high in (("pairs", 1, 1e6), ("size", 32, 4096), ("rounds", 2, 1000)):
        require_range(f"--{name}", getattr(arguments, name), low, high)
    photos, styles = PictureSet(arguments.contents, notify), PictureSet(arguments.styles, notify)
    scores_path, sheet_path = arguments.output / "scores.json", arguments.output / "sheet.jpg"
    check_outputs([scores_path, sheet_path], photos.paths + styles.paths, arguments.overwrite)
    pfn, vgg = (
        load_pfn(arguments.model, arguments.device, arguments.precision),
        LossNetwork.load(arguments.vgg or "vgg16"),
    )
    name_device(arguments.device)
    vgg.calibrate(photos)
    try:
        judge = Judge.load(arguments.judge)
    except ArtFlowError as error:
        if arguments.judge:
            raise
        # The other scores can be had offline.
        judge = None
        notify(f"hand and likeness are left out: {error}")
    pairs = pairs_of(photos, styles, arguments.pairs, arguments.size)
    method = arguments.method or pfn.method
    scores, sheet = evaluate(pfn, method, pairs, vgg.to(pfn.engine.place), arguments.rounds, judge)
    with guarded(sheet_path, [], arguments.overwrite) as partial:
        write_picture(partial, sheet)
        write_text(scores_path, json.dumps(scores, indent=1) + "\n", arguments.overwrite)
    print(table({arguments.model: scores["mean"]}))
