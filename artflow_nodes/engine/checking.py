"""Whether a device computes what the CPU does. Some cards and drivers give black or wrong pictures, silently."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import describe, is_out_of_memory
from ..flow.pfn import PFN
from .engine import Engine
from .hardware import exact_float32

_LEAST_SIDE = 64
# As a share of the right answer's deviation. bfloat16, the coarsest type, errs by under a fifth of this.
_MOST_ERROR = 0.05


def made_up_picture(side: int, seed: int = 0) -> Tensor:
    """(1, 3, side, side) noise with shapes of every size, as a photo has."""
    generator, picture = torch.Generator().manual_seed(seed), torch.full((1, 3, side, side), 0.5)
    for cell, contrast in ((32, 0.6), (8, 0.3), (2, 0.1)):
        noise = torch.rand(1, 3, side // cell + 1, side // cell + 1, generator=generator) - 0.5
        picture += contrast * F.interpolate(noise, (side, side), mode="bilinear")
    return picture


def fault_of(engine: Engine, network: PFN) -> str | None:
    """What goes wrong when `engine` projects and reverses a tiny picture, judged by `network` on the CPU."""
    picture = made_up_picture(max(_LEAST_SIDE, 2 * engine.stride))
    with exact_float32(picture.device):
        latent = network(picture)
    try:
        results = engine.project(picture).cpu(), engine.reverse_in_place(latent.to(engine.place, copy=True)).cpu()
    except (RuntimeError, TypeError) as error:
        if is_out_of_memory(error):
            raise
        return f"fails ({describe(error)})"
    pairs = zip(results, (latent, picture), strict=True)
    # Asked this way round so that NaN counts as wrong.
    agrees = all((found - right).square().mean().sqrt() <= _MOST_ERROR * right.std() for found, right in pairs)
    return None if agrees else "gives wrong results"
