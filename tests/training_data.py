"""Tiny pictures and networks for the tests of training and evaluation."""

import torch
from media import scene
from safetensors.torch import save_file

from artflow_nodes import write_picture


def vgg_weights(prefix=""):
    """A narrow, random VGG in torchvision's order."""
    torch.manual_seed(0)
    widths, weights = [3, 8, 8, 12, 12, 16, 16, 20, 20], {}
    for index in range(8):
        weights[f"{prefix}{2 * index}.weight"] = (
            torch.randn(widths[index + 1], widths[index], 3, 3) / widths[index] ** 0.5 / 2
        )
        weights[f"{prefix}{2 * index}.bias"] = torch.full([widths[index + 1]], 0.1)
    return weights


def resnet_weights():
    """A narrow, random ResNet with two blocks a stage."""
    torch.manual_seed(0)
    layers = [("conv1", "bn1", 3, 7)]
    for stage in ("layer1", "layer2", "layer3"):
        layers.append((f"{stage}.0.downsample.0", f"{stage}.0.downsample.1", 12, 1))
        for block in (f"{stage}.0", f"{stage}.1"):
            layers += [(f"{block}.conv{k}", f"{block}.bn{k}", 12, side) for k, side in ((1, 1), (2, 3), (3, 1))]
    weights = {}
    for convolution, norm, inputs, side in layers:
        weights[f"{convolution}.weight"] = torch.randn(12, inputs, side, side) / side / inputs**0.5
        weights.update({f"{norm}.{part}": torch.randn(12) / 10 for part in ("running_mean", "bias")})
        weights.update({f"{norm}.{part}": torch.rand(12) + 0.5 for part in ("running_var", "weight")})
    return weights


def make_data(folder):
    """The first arguments of `train` and `evaluate`."""
    for seed in range(4):
        write_picture(folder / f"photos/{seed}.png", scene(40 + seed, 50, seed))
        write_picture(folder / f"paintings/{seed}.png", (scene(seed=seed + 10) * 4).floor() / 4)
    (folder / "photos/broken.jpg").write_text("no picture")
    save_file(vgg_weights(), folder / "vgg.safetensors")
    return [folder / "photos", folder / "paintings", "--vgg", folder / "vgg.safetensors"]
