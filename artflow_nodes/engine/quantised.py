"""Couplings in 8-bit integers, through oneDNN, for models that were trained for them: see flow/int8.py.

An additive coupling reverses whatever its network computes, so rounding costs no reversibility.
"""

import torch
from torch import Tensor, nn

from ..flow import int8
from ..flow.coupling import Coupling
from .layers import StripCoupling

_NO_PADDING, _NO_STRIDE = [0, 0], [1, 1]


class Int8Convolution:
    """From the uint8 levels of `source` to those of `target`, or to float32 if there is none.

    With x = (k - zero) * step, the convolution W x + b is (step W) k + (b - zero * step * sum of W). So the
    weights' scales and the bias take in both sets of levels, and oneDNN sees plain integers. It saturates at 0 and
    255, which is the activation.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, source: int8.Levels, target: int8.Levels | None, dilation: int = 1
    ) -> None:
        assert bias is not None
        steps = int8.weight_steps(weight)
        whole = (weight / steps).round()
        self.scales = steps.flatten() * source.step
        self.bias = bias - source.zero * self.scales * whole.sum((1, 2, 3))
        if target:
            self.scales, self.bias = self.scales / target.step, self.bias / target.step + target.zero
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        self.geometry = _NO_STRIDE, _NO_PADDING, [dilation] * 2, 1
        self.weight = torch.ops.onednn.qconv_prepack(whole.to(torch.int8), self.scales, 1.0, 0, *self.geometry, None)
        self.output_type = None if target else torch.float32

    def __call__(self, levels: Tensor) -> Tensor:
        operands = levels, 1.0, 0, self.weight, self.scales, self.zeros, self.bias
        return torch.ops.onednn.qconv2d_pointwise(*operands, *self.geometry, 1.0, 0, self.output_type, "none", [], "")


class Int8Coupling(StripCoupling):
    def __init__(self, coupling: Coupling) -> None:
        super().__init__(coupling, torch.uint8)
        conv1, conv2 = coupling.conv1, coupling.conv2
        self.first = Int8Convolution(conv1.weight, conv1.bias, int8.INPUT, int8.HIDDEN, coupling.dilation)
        self.middle = Int8Convolution(conv2.weight, conv2.bias, int8.HIDDEN, int8.HIDDEN)
        self.last = Int8Convolution(*coupling.last_layer(), int8.HIDDEN, None)
        self.levels_per_unit = nn.Parameter(coupling.input_gain() / int8.INPUT.step, requires_grad=False)
        # The half makes truncation round to the nearest.
        self.offset = torch.tensor(int8.INPUT.zero + 0.5)

    def as_input(self, kept: Tensor) -> Tensor:
        # By way of int32, as torch turns floats into uint8 one at a time.
        return torch.addcmul(self.offset, kept, self.levels_per_unit).clamp_(0, int8.TOP_LEVEL).int()

    def forward(self, above: Tensor | None, strip: Tensor, below: Tensor | None, sign: int) -> None:
        shift = self.last(self.middle(self.first(self.padded(above, strip, below))))
        strip[:, self.kept :].add_(shift, alpha=sign)
