"""The invertible 1x1 convolution (Glow, section 3.2), y = W x, and the permutations it replaces."""

import torch
from torch import Tensor, nn


def random_rotation(channels: int) -> Tensor:
    return torch.linalg.qr(torch.randn(channels, channels))[0].contiguous()


class Mixing(nn.Module):
    """A square matrix W that mixes the channels, so that the next coupling keeps another half."""

    def matrix(self) -> Tensor:
        raise NotImplementedError

    def log_det(self) -> Tensor:
        """log |det W|, for one position."""
        return torch.linalg.slogdet(self.matrix())[1]


class PlainMixing(Mixing):
    """W itself is the parameter."""

    def __init__(self, weight: Tensor, learned: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight, requires_grad=learned)

    def matrix(self) -> Tensor:
        return self.weight


def compose_lu(permutation: Tensor, lower: Tensor, upper: Tensor, sign: Tensor, log_scale: Tensor) -> Tensor:
    """W = P (L + I) (U + diag(s)), with L and U strictly triangular."""
    unit_lower = lower.tril(-1) + torch.diag(torch.ones_like(sign))
    return permutation @ unit_lower @ (upper.triu(1) + torch.diag(sign * log_scale.exp()))


class LUMixing(Mixing):
    """W as its LU factors (Glow, equation 10). It cannot become singular, and log |det W| is the sum of log |s|."""

    permutation: Tensor
    sign: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        permutation, lower, upper = torch.linalg.lu(weight)
        self.register_buffer("permutation", permutation.contiguous())
        self.register_buffer("sign", upper.diagonal().sign())
        self.lower = nn.Parameter(lower.tril(-1).contiguous())
        self.upper = nn.Parameter(upper.triu(1).contiguous())
        self.log_scale = nn.Parameter(upper.diagonal().abs().log())

    def matrix(self) -> Tensor:
        return compose_lu(self.permutation, self.lower, self.upper, self.sign, self.log_scale)

    def log_det(self) -> Tensor:
        return self.log_scale.sum()


def make_mixing(kind: str, channels: int) -> Mixing:
    """The kinds "lu" and "plain" are learned, from a random rotation. "shuffle" and "reverse" are fixed."""
    if kind == "lu":
        return LUMixing(random_rotation(channels))
    if kind == "plain":
        return PlainMixing(random_rotation(channels))
    order = torch.randperm(channels) if kind == "shuffle" else torch.arange(channels).flip(0)
    return PlainMixing(torch.eye(channels)[order], learned=False)
