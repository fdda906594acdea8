"""The loss network: any VGG (Simonyan and Zisserman, 2015), up to relu4_1."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ..errors import ArtFlowError, blaming
from ..pictures import cover
from .data import PictureSet

_STAGES = 4
_LEAST_VARIANCE = 1e-5
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_MID_GREY = 0.45
_CALIBRATION_PICTURES, _CALIBRATION_SIZE = 24, (192, 192)
# A channel that is all but dead is raised only as far as one with this share of the usual level.
_LEAST_LEVEL = 0.05


class Statistics(NamedTuple):
    """Of the channels of relu1_1 to relu4_1. For each layer, means are (N, C) and covariances (N, C, C)."""

    means: list[Tensor]
    covariances: list[Tensor]

    @property
    def deviations(self) -> list[Tensor]:
        return [(covariance.diagonal(dim1=1, dim2=2) + _LEAST_VARIANCE).sqrt() for covariance in self.covariances]

    @property
    def grams(self) -> list[Tensor]:
        return [c + m[:, :, None] * m[:, None] for m, c in zip(self.means, self.covariances, strict=True)]

    def of_pictures(self, indices: Tensor) -> Statistics:
        return Statistics([each[indices] for each in self.means], [each[indices] for each in self.covariances])


class Description(NamedTuple):
    """What the VGG sees in pictures: `content` is relu4_1 itself, and `statistics` stand for the style."""

    content: Tensor
    statistics: Statistics

    @classmethod
    def cat(cls, parts: list[Description]) -> Description:
        means = zip(*(part.statistics.means for part in parts), strict=True)
        covariances = zip(*(part.statistics.covariances for part in parts), strict=True)
        statistics = Statistics(list(map(torch.cat, means)), list(map(torch.cat, covariances)))
        return cls(torch.cat([part.content for part in parts]), statistics)


def _opens_stage(layer: nn.Conv2d) -> bool:
    """Whether it is one of conv1_1 to conv4_1, which are the layers that widen."""
    return layer.in_channels != layer.out_channels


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
        # The authors' network starts with a 1x1 that converts colours, and pads by reflection.
        self.reflects = layers[0][0].shape[-1] == 1
        self.needs_calibration = names[0].startswith("features.")
        if self.reflects:
            matrix, shift = layers.pop(0)
            colour = matrix[:, :, 0, 0]
        elif self.needs_calibration:
            colour = torch.diag(1 / torch.tensor(_IMAGENET_DEVIATION))
            shift = -colour @ torch.tensor(_IMAGENET_MEAN)
        else:
            colour, shift = torch.eye(3), torch.full((3,), -_MID_GREY)
        self.register_buffer("colour", colour[:, :, None, None])
        self.register_buffer("shift", shift)
        self.layers: list[nn.Conv2d] = []
        width = 3
        for weight, bias in layers:
            padding_mode = "reflect" if self.reflects else "zeros"
            layer = nn.Conv2d(width, len(weight), 3, padding=1, padding_mode=padding_mode)  # type: ignore[arg-type]
            layer.load_state_dict({"weight": weight[:, :width], "bias": bias})
            self.layers.append(layer)
            width = len(weight)
            if sum(map(_opens_stage, self.layers)) == _STAGES:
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

    def _input(self, pictures: Tensor) -> Tensor:
        return F.conv2d(pictures, self.colour, self.shift).contiguous(memory_format=torch.channels_last)

    def _through(self, layer: nn.Conv2d, x: Tensor) -> Tensor:
        if _opens_stage(layer) and layer is not self.layers[0]:
            x = F.max_pool2d(x, 2, ceil_mode=self.reflects)
        # Before torch 2.14, MPS reads all weights as if they were contiguous.
        return layer._conv_forward(x, layer.weight.contiguous() if x.is_mps else layer.weight, layer.bias).relu_()

    def calibrate(self, pictures: PictureSet) -> None:
        """Rescale torchvision's weights so that each channel's mean on a sample of pictures is 1 (Gatys et al., 2016).

        Each layer's outputs are divided by their level, and the next layer's inputs multiplied by it.
        """
        if not self.needs_calibration:
            return
        random = np.random.default_rng(0)
        x = self._input(
            torch.cat([cover(pictures.draw(random), _CALIBRATION_SIZE) for _ in range(_CALIBRATION_PICTURES)])
        )
        level = x.new_ones(3)
        for layer in self.layers:
            assert layer.bias is not None
            layer.weight *= level[:, None, None]
            x = self._through(layer, x)
            level = x.mean((0, 2, 3))
            level = level.clamp_min(_LEAST_LEVEL * level.mean())
            layer.weight /= level[:, None, None, None]
            layer.bias /= level
            x /= level[:, None, None]
        self.needs_calibration = False

    def forward(self, pictures: Tensor, margin: int = 1) -> Description:
        """The statistics leave out `margin` positions, where zero padding shows as an edge."""
        x, statistics = self._input(pictures), Statistics([], [])
        for layer in self.layers:
            x = self._through(layer, x)
            if _opens_stage(layer):
                flat = F.pad(x, (-margin,) * 4).permute(0, 2, 3, 1).flatten(1, 2)
                mean = flat.mean(1, keepdim=True)
                centred = flat - mean
                statistics.means.append(mean[:, 0].float())
                statistics.covariances.append((centred.mT @ centred).float() / (flat.shape[1] - 1))
        return Description(x, statistics)
