"""Models that are trained for 8-bit couplings, and the engine that runs them."""

import random

import pytest
import torch
from media import random_pfn, scene

from artflow_nodes import ArtFlowError, load_pfn
from artflow_nodes.disk.stored import load_document
from artflow_nodes.engine.engine import Engine
from artflow_nodes.engine.hardware import choose_precision, half_precision, has_onednn
from artflow_nodes.engine.quantised import Int8Coupling
from artflow_nodes.flow.architecture import Architecture
from artflow_nodes.flow.checkpoint import save_network

CPU = torch.device("cpu")
on_x86 = pytest.mark.skipif(not has_onednn(), reason="int8 needs an x86 CPU")


def loud_network(seed):
    """Its values overflow the input's range and the hidden layers', so that every clamp counts."""
    pick = random.Random(seed)
    hidden = (pick.randint(3, 20), pick.randint(3, 40))
    network = random_pfn(seed, hidden=hidden, padding="edge", dilations=(1, 3), int8=True)
    for step in (step for block in network.levels for step in block.steps):
        step.coupling.log_input_gain += 0.3
        step.coupling.conv1.weight *= 3
        step.coupling.conv2.weight *= 8
    return network


@pytest.mark.parametrize("seed", range(3))
def test_in_floats_the_engine_clamps_as_the_definition_does(seed):
    network, picture = loud_network(seed), scene(68, 20, seed)
    engine = Engine(network, torch.float32)
    engine.memory_share = 1e-9
    assert torch.allclose(engine.project(picture), network(picture), atol=2e-3)


@on_x86
@pytest.mark.parametrize("seed", range(6))
def test_in_any_strips_an_int8_coupling_rounds_as_training_imitates(seed):
    coupling = loud_network(seed).levels[seed % 2].steps[seed // 2 % 2].coupling
    x = 1.5 * torch.randn(2, 2 * coupling.conv1.in_channels, 18, 7).contiguous(memory_format=torch.channels_last)
    expected, unrounded = coupling(x, rounded=True)[0], coupling(x)[0]
    frozen, strips = Int8Coupling(coupling), [strip.clone() for strip in x.split(6, 2)]
    for above, strip, below in zip([None, *strips], strips, [*strips[1:], None], strict=False):
        frozen(above, strip, below, 1)
    # A sum that lands on a half may round either way, which is rare.
    assert (torch.cat(strips, 2) - expected).abs().mean() < 0.02 * (unrounded - expected).abs().mean()
    whole = torch.cat(strips, 2)
    frozen(None, whole, None, -1)
    assert torch.allclose(whole, x, atol=1e-5)


@on_x86
def test_auto_picks_int8_only_for_a_model_trained_for_it_on_x86(monkeypatch):
    assert choose_precision("auto", CPU, trained_for_int8=True) == torch.int8
    assert choose_precision("auto", CPU) == half_precision(CPU)
    assert choose_precision("fp32", CPU, trained_for_int8=True) == torch.float32
    assert choose_precision("auto", torch.device("mps"), trained_for_int8=True) == torch.float16
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    assert choose_precision("auto", CPU, trained_for_int8=True) == half_precision(CPU)


@pytest.mark.parametrize(("int8", "version"), [(False, 1), (True, 2)])
def test_only_an_int8_model_needs_the_newer_format(tmp_path, int8, version):
    network, path = random_pfn(padding="edge", int8=int8), tmp_path / "model.safetensors"
    save_network(path, network, method="wct")
    document = load_document(path, "pfn", 10**7)
    assert (document.version, "int8" in document.fields["architecture"]) == (version, int8)
    assert torch.allclose(load_pfn(path, "cpu").project(scene()).values, network(scene()), atol=1e-3)


def test_int8_refuses_what_its_engine_lacks():
    for settings in ({"padding": "glow"}, {"padding": "edge", "coupling": "affine"}):
        with pytest.raises(ArtFlowError, match="int8"):
            Architecture(int8=True, **settings)
