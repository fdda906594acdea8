"""One step of the flow, frozen. Tensors are NCHW in channels-last memory."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..flow import int8
from ..flow.coupling import Coupling, split_affine
from .hardware import half_precision, has_onednn

LAST = torch.channels_last


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor, ceiling: float | None = None, stride: int = 1, dilation: int = 1
) -> Tensor:
    """Without padding. With a `ceiling`, the result is clamped between 0 and that, so a huge one gives a ReLU."""
    if x.is_cpu and _onednn_takes(x.dtype):
        # Unlike conv2d, this fuses the ReLU and never hands a 1x1 to MKL, which is slow on AMD.
        activation, bounds = ("none", []) if ceiling is None else ("hardtanh", [0.0, ceiling])
        return torch.ops.mkldnn._convolution_pointwise(
            x, weight, bias, [0, 0], [stride] * 2, [dilation] * 2, 1, activation, bounds, ""
        )
    # Before torch 2.14, MPS reads all weights as if they were contiguous.
    y = F.conv2d(x, weight.contiguous() if x.is_mps else weight, bias, stride, dilation=dilation)
    return y if ceiling is None else y.clamp_(0, ceiling)


def _onednn_takes(dtype: torch.dtype) -> bool:
    return has_onednn() and (dtype == torch.float32 or dtype == half_precision(torch.device("cpu")))


class Convolution(nn.Module):
    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, stride: int = 1, dilation: int = 1
    ) -> None:
        super().__init__()
        assert bias is not None
        self.weight = nn.Parameter(weight.detach().to(dtype, copy=True, memory_format=LAST), requires_grad=False)
        self.bias = nn.Parameter(bias.detach().to(dtype, copy=True), requires_grad=False)
        self.stride, self.dilation = stride, dilation

    def forward(self, x: Tensor, ceiling: float | None = None) -> Tensor:
        return convolve(x, self.weight, self.bias, ceiling, self.stride, self.dilation)


class StripCoupling(nn.Module):
    """A coupling that works on a strip of rows, in place, adding (`sign` 1) or taking away (-1) its shift.

    `above` and `below` are the strip's neighbours, or None at the border. The network reads `halo` rows of each.
    """

    def __init__(self, coupling: Coupling, input_type: torch.dtype) -> None:
        super().__init__()
        self.input_type, self.glow_padding = input_type, coupling.padding == "glow"
        self.kept, self.halo = coupling.conv1.in_channels, coupling.dilation + 1

    def as_input(self, kept: Tensor) -> Tensor:
        """What the first convolution reads in place of these values."""
        raise NotImplementedError

    def padded(self, above: Tensor | None, strip: Tensor, below: Tensor | None) -> Tensor:
        """The first convolution's input, with the halo on all four sides."""
        kept, halo = self.kept, self.halo
        shape = (len(strip), kept, strip.shape[2] + 2 * halo, strip.shape[3] + 2 * halo)
        result = torch.empty(shape, dtype=self.input_type, device=strip.device, memory_format=LAST)

        def beyond(edge: Tensor) -> Tensor | float:
            return 0.0 if self.glow_padding else edge

        rows, own = result[..., halo:-halo], self.as_input(strip[:, :kept])
        rows[:, :, halo:-halo] = own
        rows[:, :, :halo] = beyond(own[:, :, :1]) if above is None else self.as_input(above[:, :kept, -halo:])
        rows[:, :, -halo:] = beyond(own[:, :, -1:]) if below is None else self.as_input(below[:, :kept, :halo])
        result[..., :halo] = beyond(rows[..., :1].clone())
        result[..., -halo:] = beyond(rows[..., -1:].clone())
        return result


class FloatCoupling(StripCoupling):
    """flow/coupling.py's arithmetic, with the network in any floating-point type."""

    def __init__(self, coupling: Coupling, dtype: torch.dtype) -> None:
        super().__init__(coupling, dtype)
        self.affine, self.hidden = coupling.affine, coupling.conv1.out_channels
        self.first = Convolution(coupling.conv1.weight, coupling.conv1.bias, dtype, dilation=coupling.dilation)
        self.middle = Convolution(coupling.conv2.weight, coupling.conv2.bias, dtype)
        self.last = Convolution(*coupling.last_layer(), dtype)
        self.ceiling = int8.HIDDEN.bounds[1] if coupling.int8 else torch.finfo(dtype).max
        self.input_gain = nn.Parameter(coupling.input_gain(), requires_grad=False) if coupling.int8 else None

    def as_input(self, kept: Tensor) -> Tensor:
        return kept if self.input_gain is None else (kept * self.input_gain).clamp_(*int8.INPUT.bounds)

    def forward(self, above: Tensor | None, strip: Tensor, below: Tensor | None, sign: int) -> None:
        hidden = self.middle(self.first(self.padded(above, strip, below), self.ceiling), self.ceiling)
        if self.glow_padding:
            # The last convolution's padding of ones: the first and last columns, and rows at the border.
            hidden[..., :: hidden.shape[3] - 1] = 1
            if above is None:
                hidden[:, :, 0] = 1
            if below is None:
                hidden[:, :, -1] = 1
        output, moved = self.last(hidden), strip[:, self.kept :]
        if not self.affine:
            moved.add_(output, alpha=sign)
            return
        scale, shift = split_affine(output.float(), 1)
        if sign > 0:
            moved.add_(shift).mul_(scale)
        else:
            moved.div_(scale).sub_(shift)
