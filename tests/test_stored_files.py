"""Model files, style files and restore keys."""

import json
import pickle
import random
from dataclasses import replace

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from media import as_bytes, random_pfn, scene
from PIL import Image

from artflow_nodes import ArtFlowError, Style, Stylizer, load_pfn, read_picture, restore, save_restorable, write_picture
from artflow_nodes.disk.stored import load_document
from artflow_nodes.flow.checkpoint import load_checkpoint, save_network
from artflow_nodes.training.evaluation import psnr


def test_a_model_opens_as_it_was_saved(tmp_path):
    network = random_pfn(coupling="affine", dilations=(2,))
    save_network(tmp_path / "m.safetensors", network, method="adain")
    loaded = load_checkpoint(tmp_path / "m.safetensors")
    assert loaded.method == "adain"
    assert torch.equal(loaded.network(scene()), network(scene()))


@pytest.mark.parametrize("kind", ["model", "style", "key"])
def test_damage_is_an_error_or_harmless(kind, pfn, other_model, tmp_path):
    path = tmp_path / {"model": "a.safetensors", "style": "a.artstyle", "key": "a.png"}[kind]
    if kind == "model":
        path.write_bytes(other_model.read_bytes())
    elif kind == "style":
        Style.of_each(pfn, scene())[0].save(path)
    else:
        save_restorable(path, pfn, scene(16, 16), scene(16, 16, seed=1))
    read = {
        "model": lambda: load_checkpoint(path).network(scene(8, 8)),
        "style": lambda: Style.load(pfn, path).paintings[0],
        "key": lambda: restore(path, pfn),
    }[kind]
    whole, expected, pick, refused = path.read_bytes(), read(), random.Random(0), 0
    for _ in range(120):
        data, place = bytearray(whole), pick.randrange(pick.choice([16, 1500, len(whole)]))
        data[place : place + pick.choice([1, 1, 5, len(whole)])] = pick.randbytes(pick.choice([0, 1, 1]))
        path.write_bytes(data)
        try:
            assert torch.equal(read(), expected)
        except ArtFlowError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > 100


def test_forged_untrained_and_newer_models_are_refused(other_model, tmp_path):
    document, path = load_document(other_model, "pfn", 10**9), tmp_path / "m.safetensors"
    huge = {**document.fields["architecture"], "flows": [64] * 5, "hidden": [4096] * 5}
    for change, cause in [
        ({"fields": {**document.fields, "architecture": huge}}, "larger network"),
        ({"fields": {}}, "damaged"),
        ({"kind": "style"}, "is a style file"),
        (
            {"tensors": {**document.tensors, "blocks.0.flows.0.actnorm.initialised": torch.tensor(False)}},
            "never trained",
        ),
        ({"tensors": {**document.tensors, "blocks.0.flows.0.actnorm.loc": torch.full([12], torch.nan)}}, "not finite"),
        ({"tensors": {**document.tensors, "blocks.0.flows.0.actnorm.scale": torch.zeros(12)}}, "cannot be inverted"),
    ]:
        replace(document, **change).save(path)
        with pytest.raises(ArtFlowError, match=cause):
            load_pfn(path)
    safetensors.torch.save_file({"a": torch.ones(1)}, path, {"artflow": json.dumps({"kind": "pfn", "version": 99})})
    with pytest.raises(ArtFlowError, match="update ArtFlow"):
        load_pfn(path)
    with pytest.raises(ArtFlowError, match="no such file"):
        load_pfn(tmp_path / "missing")


def authors_step(channels, affine, plain):
    def noise(*shape):
        return 0.1 * torch.randn(*shape)

    outputs, square = channels if affine else channels // 2, (channels, channels)
    step = {
        "actnorm.loc": noise(1, channels, 1, 1),
        "actnorm.scale": 1 + noise(1, channels, 1, 1),
        "actnorm.initialized": torch.tensor(1, dtype=torch.uint8),
        "coupling.net.4.scale": noise(1, outputs, 1, 1),
    }
    for name, shape in (("0", (7, channels // 2, 3, 3)), ("2", (7, 7, 1, 1)), ("4.conv", (outputs, 7, 3, 3))):
        step |= {f"coupling.net.{name}.weight": noise(*shape), f"coupling.net.{name}.bias": noise(shape[0])}
    p, lower, upper = torch.eye(channels)[torch.randperm(channels)], noise(*square), noise(*square)
    sign, size = noise(channels).sign(), noise(channels)
    matrix = (p @ (lower.tril(-1) + torch.eye(channels)) @ (upper.triu(1) + (sign * size.exp()).diag()))[
        ..., None, None
    ]
    parts = {"weight": matrix} if plain else {"w_p": p, "w_l": lower, "w_u": upper, "s_sign": sign, "w_s": size}
    step |= {f"invconv.{name}": value for name, value in parts.items()}

    def apply(x):
        kept, moved = F.conv2d(step["actnorm.scale"] * (x + step["actnorm.loc"]), matrix).chunk(2, 1)
        w = [(step[f"coupling.net.{name}.weight"], step[f"coupling.net.{name}.bias"]) for name in ("0", "2", "4.conv")]
        hidden = F.conv2d(F.conv2d(kept, *w[0], padding=1).relu(), *w[1]).relu()
        out = F.conv2d(F.pad(hidden, [1] * 4, value=1), *w[2]) * (3 * step["coupling.net.4.scale"]).exp()
        half = channels // 2
        return torch.cat([kept, (moved + out[:, half:]) * (out[:, :half] + 2).sigmoid() if affine else moved + out], 1)

    return step, apply


@pytest.mark.parametrize(("affine", "prefix", "bare"), [(False, "", False), (True, "module.", True)])
def test_convert_reads_the_authors_layout(artflow, tmp_path, affine, prefix, bare):
    torch.manual_seed(0)
    state, expected = {}, scene(16, 24)
    for block, channels in enumerate((12, 48)):
        expected = F.pixel_unshuffle(expected, 2)
        for flow in range(2):
            step, apply = authors_step(channels, affine, plain=not block)
            state |= {f"{prefix}blocks.{block}.flows.{flow}.{name}": value for name, value in step.items()}
            expected = apply(expected)
    torch.save(state if bare else {"iter": 1, "state_dict": state, "optimizer": {}}, tmp_path / "glow.pth")
    artflow("convert", tmp_path / "glow.pth")
    assert torch.allclose(
        load_pfn(tmp_path / "glow.safetensors", "cpu").project(scene(16, 24)).values, expected, atol=1e-4
    )
    state[f"{prefix}blocks.1.flows.0.actnorm.initialized"].zero_()
    torch.save(state, tmp_path / "fresh.pth")
    artflow("convert", tmp_path / "fresh.pth", fails="never trained")


@pytest.mark.filterwarnings("ignore:Detected pickle")
def test_convert_runs_no_pickled_code(artflow, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"state_dict": Trap()}, tmp_path / "zipped.pth")
    (tmp_path / "bare.pth").write_bytes(pickle.dumps(Trap()))
    for name in ("zipped.pth", "bare.pth"):
        artflow("convert", tmp_path / name, fails=name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--strength", 2],
        ["--method", "decorator"],
        ["--stroke", 3, "--keep-colour"],
        ["--model", "rich", "--stroke", 0.5],
    ],
)
def test_restore_undoes_any_styling(artflow, style_path, tmp_path, options):
    original = as_bytes(torch.cat([scene(51, 70) * 3 - 1, scene(51, 70)[:, :1]], 1))
    write_picture(tmp_path / "a.png", original)
    artflow("stylize", tmp_path / "a.png", style_path, "--restorable", *options)
    artflow("restore", tmp_path / "a_style.png")
    restored = read_picture(tmp_path / "a_style_restored.png")
    assert psnr(read_picture(tmp_path / "a_style.png"), original) < 25
    assert psnr(restored[:, :3], original[:, :3]) > 36
    assert torch.equal(restored[:, 3], original[:, 3])


def test_only_a_restorable_file_has_a_key(artflow, pfn, style_path, other_model, tmp_path):
    save_restorable(tmp_path / "a.png", pfn, scene(), Stylizer(pfn, style_path)(scene()))
    artflow("stylize", tmp_path / "a.png", style_path, "--strength", 0)
    Image.open(tmp_path / "a.png").save(tmp_path / "resaved.png")
    for name in ("a_style.png", "resaved.png"):
        artflow("restore", tmp_path / name, fails="no restore key")
    artflow("restore", tmp_path / "a.png", "--model", other_model, fails="another model")
    artflow("stylize", style_path, style_path, "--restorable", "-o", tmp_path / "b.jpg", fails="must be a .png")
