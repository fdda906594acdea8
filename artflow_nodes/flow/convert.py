"""Reading the ArtFlow authors' `.pth` files, whose layout is inferred from keys and shapes."""

import re
from pathlib import Path

import torch
from torch import Tensor

from ..disk import MAX_PARAMETERS, require_file
from ..errors import ArtFlowError, blaming
from .architecture import Architecture
from .checkpoint import require_trained
from .mixing import compose_lu
from .pfn import PFN

_RENAMED = {
    "actnorm.loc": "actnorm.loc",
    "actnorm.scale": "actnorm.scale",
    "actnorm.initialised": "actnorm.initialized",
    "coupling.log_gain": "coupling.net.4.scale",
    **{
        f"coupling.{ours}.{part}": f"coupling.net.{theirs}.{part}"
        for ours, theirs in (("conv1", "0"), ("conv2", "2"), ("conv3", "4.conv"))
        for part in ("weight", "bias")
    },
}


def _architecture(state: dict[str, Tensor]) -> Architecture:
    steps = {
        tuple(map(int, match.groups())) for key in state if (match := re.match(r"blocks\.(\d+)\.flows\.(\d+)\.", key))
    }
    if not steps:
        raise ValueError("it has no flow steps")
    blocks = range(len({block for block, _ in steps}))
    return Architecture(
        flows=tuple(sum(block == index for block, _ in steps) for index in blocks),
        hidden=tuple(len(state[f"blocks.{index}.flows.0.coupling.net.0.weight"]) for index in blocks),
        coupling="affine" if len(state["blocks.0.flows.0.coupling.net.4.conv.weight"]) == 12 else "additive",
        # One file can hold both forms of the 1x1, so each becomes its plain matrix.
        mixing="plain",
    )


def _their_tensor(state: dict[str, Tensor], prefix: str, name: str) -> Tensor:
    if name != "mixing.weight":
        return state[prefix + _RENAMED[name]]
    if f"{prefix}invconv.weight" in state:
        return state[f"{prefix}invconv.weight"]
    return compose_lu(*(state[f"{prefix}invconv.{part}"].double() for part in ("w_p", "w_l", "w_u", "s_sign", "w_s")))


def read_authors_checkpoint(path: Path) -> PFN:
    require_file(path)
    if torch.__version__ < "2.6":
        raise ArtFlowError(
            f"{path}: converting needs torch 2.6 or later, as older ones can be made to run pickled code"
        )
    try:
        loaded = torch.load(path, "cpu", weights_only=True)
    except Exception:
        # torch's own message advises turning the safety off.
        raise ArtFlowError(f"{path}: is damaged, or holds more than tensors (pickled code is never run)") from None
    with blaming(path, "is not an ArtFlow checkpoint", ValueError, KeyError, TypeError, AttributeError, RuntimeError):
        state = {key.removeprefix("module."): value for key, value in loaded.get("state_dict", loaded).items()}
        architecture = _architecture(state)
        if architecture.parameters() > min(MAX_PARAMETERS, path.stat().st_size):
            raise ArtFlowError(f"{path}: claims more parameters than it holds, or than the limit of {MAX_PARAMETERS:,}")
        network = PFN(architecture)
        for key, tensor in network.state_dict().items():
            *step, name = key.split(".", 4)
            tensor.copy_(_their_tensor(state, ".".join(step) + ".", name).reshape(tensor.shape))
            if not tensor.isfinite().all():
                raise ArtFlowError(f"{path}: holds numbers that are not finite")
    require_trained(network, path)
    return network.eval()
