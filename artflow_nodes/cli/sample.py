"""Draw pictures from a Glow model, or interpolate between two."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..disk import guarded
from ..errors import require_range
from .common import add_device, add_output
from .devices import name_device

if TYPE_CHECKING:
    from torch import Tensor


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="made by `train --recipe glow`")
    add_output(parser, "a picture", required=True)
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--temperature", type=float, default=0.7, help="scales the noise (default 0.7)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--between", type=Path, nargs=2, metavar="PICTURE", default=[], help="interpolate, in place of sampling"
    )
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..pictures import grid, write_picture

    require_range("--count", arguments.count, 1, 1024)
    require_range("--temperature", arguments.temperature, 0, 4)
    require_range("--seed", arguments.seed, 0, 2**31)
    with guarded(arguments.output, [arguments.model, *arguments.between], arguments.overwrite) as partial:
        write_picture(partial, grid(_drawn(arguments)))
    name_device(arguments.device)
    print(arguments.output)


def _drawn(arguments: Namespace) -> "Tensor":
    import torch

    from ..engine.hardware import choose_device
    from ..flow.checkpoint import load_glow
    from ..pictures import cover, read_picture, to_float

    device = choose_device(arguments.device)
    glow = load_glow(arguments.model).requires_grad_(False).to(device)
    if arguments.between:
        pair = [to_float(cover(read_picture(path)[:, :3], (glow.side, glow.side))) for path in arguments.between]
        return glow.interpolate(torch.cat(pair).to(device), arguments.count)
    return glow.sample(arguments.count, arguments.temperature, torch.Generator().manual_seed(arguments.seed))
