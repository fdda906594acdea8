"""Other projects' code, imported from folders that the user names. Each has its style cached."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from artflow_nodes.engine.hardware import half_precision

Repaint = Callable[[Tensor], Tensor]


def _imported(folder: Path, name: str) -> Any:
    sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(str(folder))


def microast(folder: Path, style: Tensor, tuned: bool = False) -> Repaint:
    """EndyWon/MicroAST with its released weights. As released it runs in float32.

    `tuned` gives it what we have: the device's half precision, and channels last.
    """
    code, parts = _imported(folder, "net_microAST"), []
    form: dict[str, Any] = (
        {"dtype": half_precision(style.device), "memory_format": torch.channels_last} if tuned else {}
    )
    for kind, name in (
        ("Encoder", "content_encoder"),
        ("Encoder", "style_encoder"),
        ("Modulator", "modulator"),
        ("Decoder", "decoder"),
    ):
        part = getattr(code, kind)().eval().requires_grad_(False)
        # torch reads this old format only as a plain pickle. The same folder's code is run here anyway.
        part.load_state_dict(torch.load(folder / f"models/{name}_iter_160000.pth.tar", "cpu", weights_only=False))
        parts.append(part.to(style.device, **form))
    encoder, style_encoder, modulator, decoder = parts
    features = style_encoder(style.to(**form))
    filters = modulator(features)
    return lambda x: decoder(encoder(x.to(**form)), features, *filters, 1.0)[..., : x.shape[2], : x.shape[3]].float()


def authors_network(folder: Path, method: str, device: torch.device, affine: bool = False) -> torch.nn.Module:
    """pkuanjie/ArtFlow's Flow8-Block2. Its weights are not in its repository, so every parameter is disturbed."""
    torch.qr = torch.linalg.qr  # type: ignore[assignment]
    if device.type != "cuda":
        Tensor.cuda = lambda self: self.to(device)  # type: ignore[assignment,method-assign,misc]
    torch.manual_seed(0)
    network = _imported(folder, f"glow_{method}").Glow(3, 8, 2, affine=affine, conv_lu=True).requires_grad_(False)
    network(torch.rand(2, 3, 32, 32))
    for parameter in network.parameters():
        parameter += 0.001 * torch.randn_like(parameter)
    return network.eval().to(device)


def authors(network: torch.nn.Module, style: Tensor) -> Repaint:
    latent = network(style)
    return lambda x: network(network(x), forward=False, style=latent)
