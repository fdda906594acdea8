"""Count, mean and covariance: all that a transfer knows about a picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

# Products are summed in float32 over this many positions, and in float64 from there on.
_CHUNK = 1 << 15
# The rough mean is of about this many positions: a prime, so that they do not fall in one column.
_SAMPLED = 251
PARTS = ("count", "mean", "covariance")


def _on_cpu(tensors: Sequence[Tensor]) -> list[Tensor]:
    """In one copy, as each copy waits for the device."""
    flat = torch.cat([each.flatten() for each in tensors]).cpu().split([each.numel() for each in tensors])
    return [part.view_as(each) for part, each in zip(flat, tensors, strict=True)]


@dataclass(frozen=True)
class Moments:
    """One entry a picture, in float64 on the CPU: count (N,), mean (N, C), covariance (N, C, C)."""

    count: Tensor
    mean: Tensor
    covariance: Tensor

    @classmethod
    def of(cls, values: Tensor, weights: Tensor | None = None) -> Moments:
        """From (N, C, H, W) values and optional (N or 1, 1, H, W) weights."""
        flat = values.flatten(2).mT
        # Working around a rough mean keeps float32 from cancelling.
        origin = flat[:, :: max(1, flat.shape[1] // _SAMPLED)].mean(1, keepdim=True).detach()
        counts, sums, products = [], [], []
        for start in range(0, flat.shape[1], _CHUNK):
            weighted = centred = flat[:, start : start + _CHUNK] - origin
            if weights is None:
                counts.append(flat.new_full((len(flat),), centred.shape[1]))
            else:
                part = weights.flatten(2).mT[:, start : start + _CHUNK].expand(len(flat), -1, -1)
                weighted = centred * part
                counts.append(part.sum((1, 2)))
            sums.append(weighted.sum(1))
            products.append(weighted.mT @ centred)
        found = _on_cpu([torch.stack(parts) for parts in (counts, sums, products, [origin[:, 0]])])
        count, total, product, rough_mean = (each.double().sum(0) for each in found)
        offset = total / count.clamp_min(1e-12)[:, None]
        scatter = product - total[:, :, None] * offset[:, None, :]
        covariance = scatter / (count - 1).clamp_min(1)[:, None, None]
        return cls(count, rough_mean + offset, (covariance + covariance.mT) / 2)

    @classmethod
    def cat(cls, parts: Sequence[Moments]) -> Moments:
        return cls(*(torch.cat(column) for column in zip(*(part.tensors() for part in parts), strict=True)))

    @classmethod
    def pooled(cls, parts: Sequence[Moments]) -> Moments:
        """Of all these pictures as one, in which each counts the same. Their means' spread adds to the covariance."""
        count, mean, covariance = cls.cat(parts).tensors()
        apart = mean - mean.mean(0)
        return cls(count.sum(0, True), mean.mean(0, True), covariance.mean(0, True) + apart.T @ apart / len(mean))

    @classmethod
    def from_named(cls, tensors: dict[str, Tensor], name: str) -> Moments | None:
        """The moments that `named` put among these tensors, if it did."""
        if f"{name} count" not in tensors:
            return None
        return cls(*(tensors[f"{name} {part}"].cpu() for part in PARTS))

    def named(self, name: str) -> dict[str, Tensor]:
        return {f"{name} {part}": getattr(self, part) for part in PARTS}

    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.count, self.mean, self.covariance

    def lerp(self, other: Moments, share: float) -> Moments:
        return Moments(*(a.lerp(b, share) for a, b in zip(self.tensors(), other.tensors(), strict=True)))
