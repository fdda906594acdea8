"""Model files. docs/formats.md describes them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from ..controls import METHODS
from ..disk import MAX_PARAMETERS, resolve_model
from ..disk.stored import MALFORMED, Document, load_document
from ..errors import ArtFlowError, blaming, require_choice, require_range
from .actnorm import ActNorm
from .architecture import Architecture
from .glow import Glow
from .pfn import PFN

MAX_GLOW_SIDE = 1024
_INT8_VERSION = 2


@dataclass(frozen=True)
class Checkpoint:
    network: PFN
    method: str
    identity: str


def save_network(path: Path, network: PFN | Glow, **fields: Any) -> None:
    """A PFN needs the field `method`."""
    require_trained(network, path)
    fields["architecture"] = asdict(network.architecture)
    if not network.architecture.int8:
        del fields["architecture"]["int8"]  # So that releases from before it can read the file.
    if isinstance(network, Glow):
        fields["side"] = network.side
    tensors = {name: tensor.detach().cpu() for name, tensor in network.state_dict().items()}
    version = _INT8_VERSION if network.architecture.int8 else 1
    Document("glow" if isinstance(network, Glow) else "pfn", fields, tensors, version).save(path)


def require_trained(network: torch.nn.Module, subject: object) -> None:
    if not all(layer.initialised for layer in network.modules() if isinstance(layer, ActNorm)):
        raise ArtFlowError(f"{subject}: was never trained (its actnorm layers are not initialised)")


def _architecture(document: Document, path: Path) -> Architecture:
    try:
        architecture = Architecture(**document.fields["architecture"])
    except ArtFlowError as error:
        raise ArtFlowError(f"{path}: {error}") from None
    if architecture.parameters(document.kind == "glow") > sum(map(torch.numel, document.tensors.values())):
        raise ArtFlowError(f"{path}: claims a larger network than it holds")
    return architecture


def _fill(network: torch.nn.Module, document: Document, path: Path) -> None:
    network.load_state_dict(document.tensors)
    require_trained(network.eval(), path)


def load_checkpoint(model: str | Path) -> Checkpoint:
    """`model` is a shipped model's name, or a file."""
    path = resolve_model(model)
    if path.suffix.lower() in (".pth", ".pt") and path.is_file():
        raise ArtFlowError(f"{path}: convert it first, with `python -m artflow_nodes convert`")
    document = load_document(path, "pfn", 4 * MAX_PARAMETERS)
    # Building a network draws random numbers, which are the caller's.
    with blaming(path, "is damaged", *MALFORMED), torch.random.fork_rng([]):
        require_choice(f"{path}: its method", document.fields["method"], METHODS)
        network = PFN(_architecture(document, path))
        _fill(network, document, path)
        return Checkpoint(network, document.fields["method"], document.checksum())


def load_glow(path: Path) -> Glow:
    document = load_document(path, "glow", 4 * MAX_PARAMETERS)
    with blaming(path, "is damaged", *MALFORMED):
        require_range(f"{path}: its side", document.fields["side"], 2, MAX_GLOW_SIDE)
        network = Glow(_architecture(document, path), document.fields["side"])
        _fill(network, document, path)
        return network
