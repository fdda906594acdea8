"""Glow's claim that a learned 1x1 beats a fixed reversal or shuffle, in bits a dimension on held-out pictures."""

import tempfile
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import torch

from artflow_nodes.flow.checkpoint import load_glow
from artflow_nodes.pictures import cover
from artflow_nodes.training.data import PictureSet
from artflow_nodes.training.recipes import RECIPES
from artflow_nodes.training.trainer import Run, train

from .common import RESULTS, record


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("training", type=Path)
    parser.add_argument("held_out", type=Path)
    options = parser.parse_args()
    held_out = PictureSet(options.held_out, print)
    pixels = torch.cat([cover(held_out.read(index), (16, 16)) for index in range(len(held_out.paths))])
    for mixing in ("lu", "reverse", "shuffle"):
        bits = []
        for seed in (0, 1):
            architecture = replace(RECIPES["glow"].architecture, flows=(4, 4), hidden=(32, 32), mixing=mixing)
            recipe = replace(RECIPES["glow"], architecture=architecture, crop=16, steps=1200, rate=4e-3, seed=seed)
            with tempfile.TemporaryDirectory() as folder:
                train(Run(recipe, options.training, None, Path(folder), save_every=recipe.steps), print)
                glow = load_glow(Path(folder, "model.safetensors")).requires_grad_(False)
            bits.append(round(float(glow.bits_per_dimension(pixels, torch.Generator().manual_seed(0)).mean()), 3))
        record(RESULTS / "mixing.json", mixing, bits)


if __name__ == "__main__":
    main()
