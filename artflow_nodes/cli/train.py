"""Train or fine-tune a model. Run it again to resume."""

import os
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ..disk import locked
from ..errors import require_range
from ..training.recipes import RECIPES, TRAINED_METHODS, WEIGHTED_TERMS
from .common import add_device, add_output, notify
from .devices import name_device


def whole_numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def add_vgg(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--vgg", help=f"a file of VGG weights, or vgg16 or vgg19 for torchvision to download (default {default})"
    )


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("contents", type=Path, metavar="CONTENT", help="a folder of photos")
    parser.add_argument(
        "styles", type=Path, nargs="?", metavar="STYLE", help="a folder of paintings, or one; none for glow"
    )
    add_output(parser, "the run's folder", required=True)
    parser.add_argument("--recipe", choices=RECIPES, default="default")
    parser.add_argument("--init", metavar="MODEL", help="fine-tune this model: fast, rich or a file")
    parser.add_argument("--minutes", type=float, help="a time budget; with --steps too, the first to run out counts")
    parser.add_argument("--save-every", type=int, default=250, metavar="STEPS")
    add_vgg(parser, "vgg16; vgg19 for the paper's recipe")
    add_device(parser)
    add = parser.add_argument_group("changes to the recipe").add_argument
    add("--method", choices=TRAINED_METHODS)
    for name in ("steps", "batch", "crop", "reuse", "seed"):
        add(f"--{name}", type=int)
    for name in ("rate", *(f"{term}-weight" for term in WEIGHTED_TERMS)):
        add(f"--{name}", type=float, metavar="X")
    for name in ("flows", "hidden", "dilations"):
        add(f"--{name}", type=whole_numbers, metavar="A,B")
    add("--coupling", choices=("additive", "affine"))
    add("--mixing", choices=("lu", "plain", "reverse", "shuffle"))


def _given(settings: Any, arguments: Namespace) -> dict[str, Any]:
    return {each.name: value for each in fields(settings) if (value := getattr(arguments, each.name, None)) is not None}


def run(arguments: Namespace) -> None:
    from ..flow.checkpoint import load_checkpoint, load_glow
    from ..training.trainer import Run, train

    require_range("--save-every", arguments.save_every, 1, 1e9)
    recipe = RECIPES[arguments.recipe]
    if arguments.minutes is not None:
        require_range("--minutes", arguments.minutes, 1e-3, 1e7)
        recipe = replace(recipe, steps=10**9)
    if arguments.init:
        start = (
            load_glow(Path(arguments.init)) if recipe.objective == "glow" else load_checkpoint(arguments.init).network
        )
        recipe = replace(recipe, architecture=start.architecture)
    architecture = replace(recipe.architecture, **_given(recipe.architecture, arguments))
    recipe = replace(recipe, architecture=architecture, **_given(recipe, arguments))
    vgg = arguments.vgg or ("vgg19" if recipe.objective == "paper" else "vgg16")
    name_device(arguments.device)
    training = Run(
        recipe, arguments.contents, arguments.styles, arguments.output, vgg, arguments.init,
        arguments.minutes, arguments.save_every, arguments.device, arguments.overwrite,
    )  # fmt: skip
    # Under torchrun every process comes here, and only the first writes.
    with locked(arguments.output, is_folder=True) if os.environ.get("RANK", "0") == "0" else nullcontext():
        train(training, notify)
    print(arguments.output / "model.safetensors")
