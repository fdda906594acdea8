import math

import pytest
import torch
from media import disturbed, random_pfn, scene

from artflow_nodes.errors import ArtFlowError
from artflow_nodes.flow.architecture import Architecture
from artflow_nodes.flow.coupling import Coupling
from artflow_nodes.flow.glow import Glow
from artflow_nodes.flow.pfn import PFN


@pytest.mark.parametrize("coupling", ["additive", "affine"])
@pytest.mark.parametrize("mixing", ["lu", "plain", "reverse", "shuffle"])
@pytest.mark.parametrize("padding", ["glow", "edge"])
def test_reverse_undoes_forward(coupling, mixing, padding):
    network, picture = random_pfn(coupling=coupling, mixing=mixing, padding=padding, dilations=(1, 3)), scene(16, 24)
    assert network(picture).shape == (1, 48, 4, 6)
    assert (network.reverse(network(picture)) - picture).abs().max() < 1e-4


def test_the_papers_network_reverses():
    torch.manual_seed(0)
    network, picture = disturbed(PFN(Architecture()), amount=0.002), scene(16, 16)
    assert (network.reverse(network(picture)) - picture).abs().max() < 1e-4


def test_actnorm_is_set_by_the_first_training_batch_only():
    network, batch = PFN(Architecture((1,), (4,))), scene(count=4)
    actnorm = network.levels[0].steps[0].actnorm
    network.eval()(batch)
    assert not actnorm.initialised
    network.train()(batch)
    network(batch * 3)
    normal = (torch.pixel_unshuffle(batch, 2).movedim(1, -1) + actnorm.loc) * actnorm.scale
    assert normal.mean((0, 1, 2)).abs().max() < 1e-4
    assert (normal.std((0, 1, 2)) - 1).abs().max() < 1e-3


@pytest.mark.parametrize(("coupling", "mixing"), [("affine", "lu"), ("additive", "plain"), ("affine", "shuffle")])
def test_glows_log_determinant_is_the_jacobians(coupling, mixing):
    glow = disturbed(Glow(Architecture((2, 2), (6, 6), coupling, mixing), 4)).double()
    picture = scene(4, 4).double()
    jacobian = torch.autograd.functional.jacobian(lambda x: torch.cat([c.flatten() for c in glow(x)[0]]), picture)
    assert glow(picture)[1].item() == pytest.approx(jacobian.reshape(48, 48).slogdet()[1].item(), abs=1e-6)
    assert torch.allclose(glow.reverse(glow(picture)[0]), picture)


def test_bits_per_dimension_of_a_plain_gaussian():
    glow = Glow(Architecture((1, 1), (4, 4), mixing="reverse"), 8).eval()
    bits = glow.bits_per_dimension(torch.full((1, 3, 8, 8), 128, dtype=torch.uint8), torch.Generator())
    assert bits.item() == pytest.approx(8 + math.log2(2 * math.pi) / 2, abs=1e-4)


def test_dilated_gradients_are_right_in_bfloat16():
    torch.manual_seed(0)
    coupling, x, gradients = Coupling(48, 64, 2, Architecture(padding="edge")), torch.randn(4, 48, 16, 16), []
    torch.nn.init.normal_(coupling.conv3.weight, std=0.05)
    for half in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            loss = coupling(x.contiguous(memory_format=torch.channels_last))[0].square().mean()
        gradients.append(torch.autograd.grad(loss, coupling.conv1.weight)[0].flatten())
    assert torch.cosine_similarity(*gradients, 0) > 0.99


@pytest.mark.parametrize("wrong", [{"flows": ()}, {"flows": (2,)}, {"hidden": (8, 10**6)}, {"flows": (1.5, 2)}])
def test_impossible_architectures_are_refused(wrong):
    with pytest.raises(ArtFlowError):
        Architecture(**wrong)
