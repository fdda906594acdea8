"""The weights that the default recipe starts from."""

import torch
from torch import Tensor, nn

from ..errors import ArtFlowError
from ..flow.architecture import Architecture
from ..flow.mixing import PlainMixing
from ..flow.pfn import PFN, Step
from ..pictures import OPPONENT_COLOURS

_PIXEL_MEAN, _PIXEL_DEVIATION = 0.45, 0.25
_HAAR = torch.tensor([[1.0, 1], [1, -1]]) / 2**0.5


@torch.no_grad()
def _make_product(steps: list[Step], product: Tensor) -> None:
    """Make fresh steps amount to the matrix `product`. Each still sees its own random rotation."""
    for step in steps:
        if not isinstance(step.mixing, PlainMixing) or step.coupling.affine:
            raise ArtFlowError("the default recipe builds additive couplings with plain mixing only")
        step.actnorm.initialised.fill_(True)
        nn.init.kaiming_normal_(step.coupling.conv1.weight)
        nn.init.kaiming_normal_(step.coupling.conv2.weight)
        if step is steps[-1]:
            step.mixing.weight.copy_(product)
        product = product @ step.mixing.weight.T


@torch.no_grad()
def wavelet_network(architecture: Architecture) -> PFN:
    """A Haar transform in opponent colours, so that even untrained it transfers palette and grain."""
    network = PFN(architecture)
    for index, block in enumerate(network.levels):
        colours = torch.eye(3 * 4**index) if index else OPPONENT_COLOURS
        _make_product(block.steps, torch.kron(colours, torch.kron(_HAAR, _HAAR)))
    first = network.levels[0].steps[0].actnorm
    first.loc.fill_(-_PIXEL_MEAN)
    first.scale.fill_(1 / _PIXEL_DEVIATION)
    return network
