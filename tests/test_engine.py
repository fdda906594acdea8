import os
import random
import subprocess
import sys

import pytest
import torch
from media import PAINTING, PHOTO, ROOT, as_bytes, random_pfn, scene

from artflow_nodes import ArtFlowError, Stylizer, load_pfn, read_picture
from artflow_nodes.disk import DEFAULT_MODEL
from artflow_nodes.engine.engine import Engine
from artflow_nodes.engine.hardware import half_precision
from artflow_nodes.training.evaluation import psnr

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available(), *["mps"] * torch.backends.mps.is_available()]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("seed", range(12))
def test_any_network_in_any_strips_matches_the_definition(seed, device):
    pick = random.Random(seed)
    blocks = pick.randint(1, 3)
    network = random_pfn(
        seed,
        flows=tuple(pick.randint(1, 3) for _ in range(blocks)),
        hidden=tuple(pick.randint(3, 20) for _ in range(blocks)),
        coupling=pick.choice(["additive", "affine"]),
        padding=pick.choice(["glow", "edge"]),
        dilations=pick.choice([(1,), (1, 2, 4)]),
    )
    engine = Engine(network, torch.float32).to(device)
    engine.memory_share = pick.choice([1, 1e-9, 1e-9])
    picture = scene(engine.stride * pick.randint(1, 23), engine.stride * pick.randint(1, 9), seed, pick.randint(1, 2))
    latent = network(picture)
    assert torch.allclose(engine.project(picture).cpu(), latent, atol=2e-4)
    moved = latent * 1.1
    assert torch.allclose(engine.reverse_in_place(moved.to(device, copy=True)).cpu(), network.reverse(moved), atol=2e-4)


@pytest.mark.parametrize("model", ["fast", "rich"])
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (7, 2), (33, 47), (200, 130)])
def test_a_round_trip_gives_the_same_bytes(model, size):
    pfn = load_pfn(model)
    picture = torch.cat([scene(*size), torch.randint(256, (1, 3, *size), generator=torch.manual_seed(0)) / 255])
    latent = pfn.project(picture)
    before = latent.values.clone()
    back = pfn.reverse(latent).cpu()
    assert (back - picture).abs().max() < 1e-4
    assert torch.equal(as_bytes(back), as_bytes(picture))
    assert torch.equal(latent.values, before)


def test_a_latent_keeps_its_alpha_and_refuses_another_model(pfn, other_model):
    picture = torch.cat([scene(), scene(seed=1)[:, :1]], 1)
    assert torch.equal(pfn.reverse(pfn.project(picture))[:, 3], picture[:, 3])
    with pytest.raises(ArtFlowError, match="another model"):
        load_pfn(other_model).reverse(pfn.project(picture))


@pytest.mark.parametrize("model", ["fast", "rich"])
@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_half_precision_is_close_and_repeats(model, precision):
    photo = read_picture(PHOTO)[..., 100:228, 200:392] / 255
    painting = read_picture(PAINTING)[..., :160, :160]
    half, full = (Stylizer(load_pfn(model, precision=each), painting, "wct") for each in (precision, "fp32"))
    assert psnr(half(photo), full(photo)) > 45
    assert torch.equal(half(photo), half(photo))


def test_strips_match_the_whole_within_a_level(painting):
    stylizer, picture = Stylizer(load_pfn(), painting), scene(301, 203)
    whole = stylizer(picture)
    stylizer.pfn.engine.memory_share = 1e-9
    assert (stylizer(picture) - whole).abs().max() <= 1 / 255


def test_running_out_of_memory_retries_with_less(painting, monkeypatch):
    stylizer, batch = Stylizer(load_pfn(device="cpu", precision="fp32"), painting), scene(128, 64, count=3)
    expected, mix = stylizer(batch), stylizer.pfn.engine.steps[0].mix
    forward, limit = mix.forward, 2000

    def limited(strip):
        if strip[:, 0].numel() > limit:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(strip)

    monkeypatch.setattr(mix, "forward", limited)
    assert torch.allclose(stylizer(batch), expected, atol=1e-3)
    limit = 0
    with pytest.raises(torch.OutOfMemoryError):
        stylizer(batch)


def test_a_cpu_without_the_instructions_stays_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert half_precision(torch.device("cpu")) == torch.float32


def test_the_path_of_gpus_and_arm_matches_onednns(pfn, monkeypatch):
    expected = pfn.project(scene()).values
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    assert torch.allclose(pfn.project(scene()).values, expected, atol=1e-3)


def test_a_callers_autocast_and_random_numbers_are_left_alone(stylizer):
    expected, state = stylizer(scene()), torch.get_rng_state()
    load_pfn()
    assert torch.equal(torch.get_rng_state(), state)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(stylizer(scene()), expected)


@pytest.mark.parametrize("kind", [{"padding": "edge"}, {"padding": "edge", "int8": True}, {"padding": "glow"}], ids=str)
@pytest.mark.parametrize("memory_share", [1, 1e-9])
def test_the_fused_kernels_match_the_definition(kind, memory_share):
    pytest.importorskip("triton")
    from artflow_nodes.engine.fused import FusedCoupling

    network, picture = random_pfn(flows=(1, 2), hidden=(8, 20), dilations=(1, 2), **kind), scene(24, 36, count=2)
    engine = Engine(network, torch.half, FusedCoupling).to("cuda" if torch.cuda.is_available() else "cpu")
    engine.memory_share = memory_share
    latent = engine.project(picture)
    assert torch.allclose(latent.cpu(), network(picture), atol=1e-2)
    assert torch.allclose(engine.reverse_in_place(latent).cpu(), picture, atol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("model", ["fast", DEFAULT_MODEL])
def test_the_fused_path_paints_what_the_torch_path_does(model, painting, monkeypatch):
    plain = Stylizer(load_pfn(model, "cuda"), painting, "wct")
    monkeypatch.setenv("ARTFLOW_FUSED", "1")
    fused = Stylizer(load_pfn(model, "cuda"), painting, "wct")
    assert type(fused.pfn.engine.steps[0].coupling) is not type(plain.pfn.engine.steps[0].coupling)
    for seed in range(4):
        assert psnr(fused(scene(seed=seed)), plain(scene(seed=seed))) > 45


def test_the_fused_kernels_compile_for_an_h100(tmp_path):
    """In another process, as this one has Triton's interpreter switched on."""
    pytest.importorskip("triton")
    script = """
import torch, triton
from triton.backends.compiler import GPUTarget
from artflow_nodes.engine.fused import FusedCoupling, _add_shift, _find_hidden
from artflow_nodes.flow.architecture import Architecture
from artflow_nodes.flow.coupling import Coupling
constants = FusedCoupling(Coupling(48, 64, 2, Architecture(padding="edge")), torch.half).constants()
for function, types in (
    (_find_hidden, ["*fp32", "*fp16", "*fp32", *["*fp16"] * 4, *["i32"] * 3, *["fp32"] * 3]),
    (_add_shift, ["*fp32", *["*fp16"] * 3, "i32", "i32", "fp32"]),
):
    signature = dict(zip(function.arg_names, types + ["constexpr"] * len(constants), strict=True))
    kernel = triton.compile(triton.compiler.ASTSource(function, signature, constants), GPUTarget("cuda", 90, 32))
    assert "mma" in kernel.asm["ptx"] and kernel.metadata.shared < 100_000, kernel.metadata.shared
"""
    environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)
