"""One step of the flow, frozen. Tensors are NCHW in channels-last memory."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..flow.coupling import Coupling, split_affine
from .hardware import half_precision

LAST = torch.channels_last


def convolve(x: Tensor, weight: Tensor, bias: Tensor, relu: bool = False, stride: int = 1, dilation: int = 1) -> Tensor:
    if x.is_cpu and _onednn_takes(x.dtype):
        # Unlike conv2d, this fuses the ReLU and never hands a 1x1 to MKL, which is slow on AMD.
        activation = "relu" if relu else "none"
        return torch.ops.mkldnn._convolution_pointwise(
            x, weight, bias, [0, 0], [stride] * 2, [dilation] * 2, 1, activation, [], ""
        )
    y = F.conv2d(x, weight, bias, stride, dilation=dilation)
    return y.relu_() if relu else y


def _onednn_takes(dtype: torch.dtype) -> bool:
    on_x86 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return on_x86 and dtype in (torch.float32, half_precision(torch.device("cpu")))


class Convolution(nn.Module):
    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, stride: int = 1, dilation: int = 1
    ) -> None:
        super().__init__()
        assert bias is not None
        self.weight = nn.Parameter(weight.detach().to(dtype, copy=True, memory_format=LAST), requires_grad=False)
        self.bias = nn.Parameter(bias.detach().to(dtype, copy=True), requires_grad=False)
        self.stride, self.dilation = stride, dilation

    def forward(self, x: Tensor, relu: bool = False) -> Tensor:
        return convolve(x, self.weight, self.bias, relu, self.stride, self.dilation)


class FrozenCoupling(nn.Module):
    """Works on a strip of rows, in place. `above` and `below` are its neighbours, or None at the border."""

    def __init__(self, coupling: Coupling, dtype: torch.dtype) -> None:
        super().__init__()
        self.affine, self.glow_padding, self.dtype = coupling.affine, coupling.padding == "glow", dtype
        self.kept, self.hidden, self.halo = (
            coupling.conv1.in_channels,
            coupling.conv1.out_channels,
            coupling.dilation + 1,
        )
        self.first = Convolution(coupling.conv1.weight, coupling.conv1.bias, dtype, dilation=coupling.dilation)
        self.middle = Convolution(coupling.conv2.weight, coupling.conv2.bias, dtype)
        self.last = Convolution(*coupling.last_layer(), dtype)

    def padded(self, above: Tensor | None, strip: Tensor, below: Tensor | None) -> Tensor:
        """The kept channels in the network's precision, with the halo on all four sides."""
        kept, halo = self.kept, self.halo
        shape = (len(strip), kept, strip.shape[2] + 2 * halo, strip.shape[3] + 2 * halo)
        result = torch.empty(shape, dtype=self.dtype, device=strip.device, memory_format=LAST)

        def beyond(edge: Tensor) -> Tensor | float:
            return 0.0 if self.glow_padding else edge

        rows = result[..., halo:-halo]
        rows[:, :, halo:-halo] = strip[:, :kept]
        rows[:, :, :halo] = beyond(strip[:, :kept, :1]) if above is None else above[:, :kept, -halo:]
        rows[:, :, -halo:] = beyond(strip[:, :kept, -1:]) if below is None else below[:, :kept, :halo]
        result[..., :halo] = beyond(rows[..., :1].clone())
        result[..., -halo:] = beyond(rows[..., -1:].clone())
        return result

    def forward(self, above: Tensor | None, strip: Tensor, below: Tensor | None, sign: int) -> None:
        hidden = self.middle(self.first(self.padded(above, strip, below), relu=True), relu=True)
        if self.glow_padding:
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
