"""Two scores for the look, from a network that nothing here is trained against: a ResNet-50 (He et al., 2016).

It sees pictures in grey with their histograms equalised, so a change of palette or contrast earns nothing.

hand: with R the square root of a layer's channel covariance, |R_result - R_painting| / |R_photo - R_painting|,
    averaged over the first two stages. 1 is the photo's hand, and 0 the painting's.
likeness: the cosine between the result's and the photo's centred features in the third stage, averaged over
    places. 1 is the photo.
"""

from __future__ import annotations

from itertools import count, takewhile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from ..disk import require_file
from ..errors import blaming
from ..pictures import to_bytes, to_float
from ..transfer.spectral import floored_power

_REPOSITORY, _FILE = "timm/resnet50.a1_in1k", "model.safetensors"
_MID_GREY, _DEVIATION = 0.45, 0.225
# Positions at the border, where zero padding shows as an edge.
_MARGIN = 2
_TRIAL_PICTURE = (1, 3, 64, 64)
# Keeps `hand` a number when the photo is the painting.
_LEAST_DISTANCE = 1e-6


class _View(NamedTuple):
    roots: list[Tensor]
    features: Tensor


def _equalised(picture: Tensor) -> Tensor:
    """Each pixel's grey level becomes the share of pixels that are darker, with its equals counting half."""
    levels = to_bytes(to_float(picture).mean(1, keepdim=True)).long()
    shares = levels.flatten().bincount() / levels.numel()
    return (shares.cumsum(0) - shares / 2)[levels]


def _covariance_root(features: Tensor) -> Tensor:
    margin = min(_MARGIN, (min(features.shape[2:]) - 2) // 2)
    inner = F.pad(features, (-margin,) * 4)[0].flatten(1)
    return floored_power(inner.cov()[None].double(), 0.5, 0)


class Judge:
    """`weights` are a bottleneck ResNet's, named as timm and torchvision name them. It runs on the CPU."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self.weights = {name: tensor.float() for name, tensor in weights.items()}

    @classmethod
    def load(cls, path: Path | None = None) -> Judge:
        """Without a path, the weights come from Hugging Face."""
        if path is None:
            with blaming(_REPOSITORY, "cannot get it with huggingface_hub; pass its file as --judge", Exception):
                from huggingface_hub import hf_hub_download

                path = Path(hf_hub_download(_REPOSITORY, _FILE))
        require_file(path)
        with blaming(path, "is not a ResNet-50 in a safetensors file", Exception):
            judge = cls(load_file(path))
            judge._view(torch.zeros(_TRIAL_PICTURE))
            return judge

    def _layer(self, x: Tensor, convolution: str, norm: str, stride: int = 1) -> Tensor:
        weight = self.weights[f"{convolution}.weight"]
        parts = (self.weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return F.batch_norm(F.conv2d(x, weight, None, stride, weight.shape[-1] // 2), *parts)  # type: ignore[arg-type]

    def _stage(self, x: Tensor, name: str, first_stride: int) -> Tensor:
        blocks = (f"{name}.{index}" for index in count())
        shortcut = self._layer(x, f"{name}.0.downsample.0", f"{name}.0.downsample.1", first_stride)
        for index, block in enumerate(takewhile(lambda each: f"{each}.conv1.weight" in self.weights, blocks)):
            x = self._layer(x, f"{block}.conv1", f"{block}.bn1").relu()
            x = self._layer(x, f"{block}.conv2", f"{block}.bn2", 1 if index else first_stride).relu()
            x = shortcut = (self._layer(x, f"{block}.conv3", f"{block}.bn3") + shortcut).relu()
        return x

    @torch.no_grad()
    def _view(self, picture: Tensor) -> _View:
        grey = (_equalised(picture.cpu()) - _MID_GREY) / _DEVIATION
        stem = F.max_pool2d(self._layer(grey.expand(-1, 3, -1, -1), "conv1", "bn1", 2).relu(), 3, 2, 1)
        first = self._stage(stem, "layer1", 1)
        second = self._stage(first, "layer2", 2)
        third = self._stage(second, "layer3", 2)[0].flatten(1)
        return _View([_covariance_root(first), _covariance_root(second)], third - third.mean(1, keepdim=True))

    def __call__(self, result: Tensor, photo: Tensor, painting: Tensor) -> dict[str, float]:
        """Each is (1, 3, H, W), uint8 or in 0..1. The result is the size of the photo."""
        ours, source, target = map(self._view, (result, photo, painting))
        hands = [
            float(torch.dist(root, goal) / torch.dist(start, goal).clamp_min(_LEAST_DISTANCE))
            for root, start, goal in zip(ours.roots, source.roots, target.roots, strict=True)
        ]
        return {"hand": fmean(hands), "likeness": float(F.cosine_similarity(ours.features, source.features, 0).mean())}
