"""Scores the shipped models and MicroAST on the same pairs, as `evaluate` does."""

from argparse import ArgumentParser
from pathlib import Path

import torch
from torch import Tensor

from artflow_nodes import load_pfn
from artflow_nodes.pictures import to_bytes, to_float
from artflow_nodes.training.data import PictureSet
from artflow_nodes.training.evaluation import evaluate, mean_of, measure, pairs_of, table
from artflow_nodes.training.judge import Judge
from artflow_nodes.training.vgg import LossNetwork

from . import peers
from .common import RESULTS, record

_ROWS = ["atelier:brush", "atelier:wct", "studio:wct", "fast:wct", "fast:adain", "rich:decorator"]
_PAIRS, _SIDE, _ROUNDS = 24, 512, 20


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name in ("contents", "styles", "--microast"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--vgg", default="vgg16")
    parser.add_argument("--judge", type=Path)
    parser.add_argument("--rows", nargs="*", default=_ROWS, metavar="MODEL:METHOD")
    options = parser.parse_args()
    photos, vgg = PictureSet(options.contents, print), LossNetwork.load(options.vgg)
    vgg.calibrate(photos)
    judge = Judge.load(options.judge)
    pairs, rows = list(pairs_of(photos, PictureSet(options.styles, print), _PAIRS, _SIDE)), {}
    for row in options.rows:
        model, _, method = row.rpartition(":")
        rows[row] = evaluate(load_pfn(model), method, pairs, vgg, _ROUNDS, judge)[0]["mean"]

    def peer_scores(content: Tensor, style: Tensor) -> dict[str, float]:
        peer = peers.microast(options.microast, to_float(style).contiguous())
        return measure(lambda x: to_bytes(peer(to_float(x).contiguous())), content, style, vgg, _ROUNDS, judge)[0]

    if options.microast:
        with torch.no_grad():
            rows["microast"] = mean_of([peer_scores(*pair) for pair in pairs])
    for name, scores in rows.items():
        record(RESULTS / "quality.json", name, {key: round(value, 3) for key, value in scores.items() if key != "ms"})
    print(table(rows))


if __name__ == "__main__":
    main()
