"""The loss network: any VGG, up to relu4_1."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ..errors import ArtFlowError, blaming
from ..pictures import cover
from .data import PictureSet

_STAGES = 4


@dataclass(frozen=True)
class Description:
    """relu4_1 itself, and the channel statistics of relu1_1 to relu4_1."""

    content: Tensor
    means: list[Tensor]
    covariances: list[Tensor]

    @classmethod
    def cat(cls, parts: list[Description]) -> Description:
        return cls(
            torch.cat([part.content for part in parts]),
            [torch.cat(layer) for layer in zip(*(part.means for part in parts), strict=True)],
            [torch.cat(layer) for layer in zip(*(part.covariances for part in parts), strict=True)],
        )

    @property
    def deviations(self) -> list[Tensor]:
        return [(covariance.diagonal(dim1=1, dim2=2) + 1e-5).sqrt() for covariance in self.covariances]

    @property
    def grams(self) -> list[Tensor]:
        return [c + m[:, :, None] * m[:, None] for m, c in zip(self.means, self.covariances, strict=True)]


class LossNetwork(nn.Module):
    """Reads torchvision's weights, the authors' `vgg_normalised.pth`, or ones that take RGB - 0.45."""

    colour: Tensor
    shift: Tensor

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        names = sorted(
            (name for name, tensor in weights.items() if tensor.ndim == 4), key=lambda name: int(name.split(".")[-2])
        )
        layers = [(weights[name].float(), weights[name.replace("weight", "bias")].float()) for name in names]
        self.reflects = layers[0][0].shape[-1] == 1
        self.needs_calibration = names[0].startswith("features.")
        if self.reflects:
            matrix, shift = layers.pop(0)
            colour = matrix[:, :, 0, 0]
        elif self.needs_calibration:
            colour = torch.diag(1 / torch.tensor([0.229, 0.224, 0.225]))
            shift = -colour @ torch.tensor([0.485, 0.456, 0.406])
        else:
            colour, shift = torch.eye(3), torch.full((3,), -0.45)
        self.register_buffer("colour", colour[:, :, None, None])
        self.register_buffer("shift", shift)
        self.layers: list[nn.Conv2d] = []
        width, stage = 3, 0
        for weight, bias in layers:
            stage += len(weight) != width
            padding_mode = "reflect" if self.reflects else "zeros"
            layer = nn.Conv2d(width, len(weight), 3, padding=1, padding_mode=padding_mode)  # type: ignore[arg-type]
            layer.load_state_dict({"weight": weight[:, :width], "bias": bias})
            self.layers.append(layer)
            width = len(weight)
            if stage == _STAGES:
                break
        else:
            raise ValueError("it ends before relu4_1")
        self.convolutions = nn.ModuleList(self.layers)
        self.requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def load(cls, source: str) -> LossNetwork:
        """`source` is a file, or "vgg16" or "vgg19" for torchvision to download."""
        if source in ("vgg16", "vgg19"):
            with blaming(source, "cannot get it from torchvision; pass a file as --vgg", ImportError, OSError):
                from torchvision.models import get_model_weights

                return cls(get_model_weights(source)["IMAGENET1K_V1"].get_state_dict())
        if not Path(source).is_file():
            raise ArtFlowError(f"{source}: no such file")
        with blaming(source, "is not a VGG", Exception):
            if source.endswith(".safetensors"):
                return cls(load_file(source))
            return cls(torch.load(source, "cpu", weights_only=True))

    def _activations(self, pictures: Tensor, calibrating: bool = False) -> list[Tensor]:
        x = F.conv2d(pictures, self.colour, self.shift).contiguous(memory_format=torch.channels_last)
        taps: list[Tensor] = []
        level = x.new_ones(3)
        for layer in self.layers:
            opens_stage = layer.in_channels != layer.out_channels
            x = F.max_pool2d(x, 2, ceil_mode=self.reflects) if opens_stage and taps else x
            if calibrating:
                assert layer.bias is not None
                layer.weight *= level[:, None, None]
                level = layer(x).relu().mean((0, 2, 3))
                level = level.clamp_min(0.05 * level.mean())
                layer.weight /= level[:, None, None, None]
                layer.bias /= level
            x = layer(x).relu_()
            if opens_stage:
                taps.append(x)
        return taps

    def calibrate(self, pictures: PictureSet) -> None:
        """Rescale torchvision's weights so that each channel's mean on a fixed sample of pictures is 1."""
        if self.needs_calibration:
            random = np.random.default_rng(0)
            sample = torch.cat([cover(pictures.draw(random), (192, 192)) for _ in range(24)])
            self._activations(sample, calibrating=True)
            self.needs_calibration = False

    def forward(self, pictures: Tensor, margin: int = 1) -> Description:
        """The statistics leave out `margin` positions, where zero padding shows as an edge."""
        taps = self._activations(pictures)
        means, covariances = [], []
        for tap in taps:
            flat = F.pad(tap, (-margin,) * 4).permute(0, 2, 3, 1).flatten(1, 2)
            mean = flat.mean(1, keepdim=True)
            centred = flat - mean
            means.append(mean[:, 0].float())
            covariances.append((centred.mT @ centred).float() / (flat.shape[1] - 1))
        return Description(taps[-1], means, covariances)
