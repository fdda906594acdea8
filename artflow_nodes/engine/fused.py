"""A coupling as two Triton kernels, in place of about twenty of torch's. Opt-in: see docs/speed.md.

The first finds the hidden layer, and the second adds the shift. In both, a program takes a run of positions, and a 3x3
convolution is nine matrix products.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..flow import int8
from .layers import FloatCoupling

_POSITIONS = 128
# Wider layers do not fit a program's registers.
_MAX_HIDDEN, _MAX_KEPT = 128, 32
# Or a kernel would be compiled again for pictures whose sides are multiples of 16.
_VARYING = ["height", "width", "dilation"]


@triton.jit(do_not_specialize=_VARYING)
def _find_hidden(  # type: ignore[no-untyped-def]
    state, hidden, gain, w1, b1, w2, b2, height, width, dilation, least, most, ceiling,
    KEPT: tl.constexpr, HIDDEN: tl.constexpr, KEPT_BLOCK: tl.constexpr, HIDDEN_BLOCK: tl.constexpr,
    POSITIONS: tl.constexpr,
):  # fmt: skip
    """The hidden layer has a rim of one position. Reads beyond the picture take its edge."""
    position = tl.program_id(0) * POSITIONS + tl.arange(0, POSITIONS)
    y, x, picture = position // (width + 2) - 1, position % (width + 2) - 1, tl.program_id(1).to(tl.int64)
    channel, unit = tl.arange(0, KEPT_BLOCK), tl.arange(0, HIDDEN_BLOCK)
    is_channel, is_unit = channel < KEPT, unit < HIDDEN
    half = hidden.dtype.element_ty
    gains = tl.load(gain + channel, is_channel, 0)[None, :]

    total = tl.zeros((POSITIONS, HIDDEN_BLOCK), tl.float32) + tl.load(b1 + unit, is_unit, 0)[None, :]
    for tap in range(9):
        row = tl.minimum(tl.maximum(y + (tap // 3 - 1) * dilation, 0), height - 1)
        column = tl.minimum(tl.maximum(x + (tap % 3 - 1) * dilation, 0), width - 1)
        source = state + ((picture * height + row) * width + column) * 2 * KEPT
        values = tl.load(source[:, None] + channel[None, :], is_channel[None, :], 0) * gains
        weight = tl.load(
            w1 + (unit[None, :] * 9 + tap) * KEPT + channel[:, None], is_channel[:, None] & is_unit[None, :], 0
        )
        total = tl.dot(tl.minimum(tl.maximum(values, least), most).to(half), weight, total)
    weight = tl.load(w2 + unit[None, :] * HIDDEN + unit[:, None], is_unit[:, None] & is_unit[None, :], 0)
    total = tl.dot(tl.minimum(tl.maximum(total, 0), ceiling).to(half), weight)
    total = tl.minimum(tl.maximum(total + tl.load(b2 + unit, is_unit, 0)[None, :], 0), ceiling)
    area = (height + 2) * (width + 2)
    target = hidden + (picture * area + position) * HIDDEN
    tl.store(target[:, None] + unit[None, :], total.to(half), (position < area)[:, None] & is_unit[None, :])


@triton.jit(do_not_specialize=_VARYING)
def _add_shift(  # type: ignore[no-untyped-def]
    state, hidden, w3, b3, height, width, sign,
    KEPT: tl.constexpr, HIDDEN: tl.constexpr, KEPT_BLOCK: tl.constexpr, HIDDEN_BLOCK: tl.constexpr,
    POSITIONS: tl.constexpr,
):  # fmt: skip
    position = tl.program_id(0) * POSITIONS + tl.arange(0, POSITIONS)
    y, x, picture = position // width, position % width, tl.program_id(1).to(tl.int64)
    channel, unit = tl.arange(0, KEPT_BLOCK), tl.arange(0, HIDDEN_BLOCK)
    is_channel, is_unit, inside = channel < KEPT, unit < HIDDEN, (y < height)[:, None]

    shift = tl.zeros((POSITIONS, KEPT_BLOCK), tl.float32) + tl.load(b3 + channel, is_channel, 0)[None, :]
    for tap in range(9):
        source = hidden + ((picture * (height + 2) + y + tap // 3) * (width + 2) + x + tap % 3) * HIDDEN
        values = tl.load(source[:, None] + unit[None, :], inside & is_unit[None, :], 0)
        weight = tl.load(
            w3 + (channel[None, :] * 9 + tap) * HIDDEN + unit[:, None], is_unit[:, None] & is_channel[None, :], 0
        )
        shift = tl.dot(values, weight, shift)
    moved = state + ((picture * height * width + position) * 2 * KEPT + KEPT)[:, None] + channel[None, :]
    writable = inside & is_channel[None, :]
    tl.store(moved, tl.load(moved, writable) + sign * shift, writable)


class FusedCoupling(FloatCoupling):
    """For half precision. The kernels take whole pictures, and couplings like those of the shipped models."""

    def constants(self) -> dict[str, int]:
        kept, hidden = (max(16, triton.next_power_of_2(size)) for size in (self.kept, self.hidden))
        sizes = {"KEPT": self.kept, "HIDDEN": self.hidden, "KEPT_BLOCK": kept, "HIDDEN_BLOCK": hidden}
        return {**sizes, "POSITIONS": _POSITIONS}

    def forward(self, above: Tensor | None, strip: Tensor, below: Tensor | None, sign: int) -> None:
        is_usual = not (self.affine or self.glow_padding) and self.hidden <= _MAX_HIDDEN and self.kept <= _MAX_KEPT
        if not is_usual or above is not None or below is not None:
            return super().forward(above, strip, below, sign)
        assert strip.is_contiguous(memory_format=torch.channels_last)
        count, _, height, width = strip.shape
        hidden = strip.new_empty(count, (height + 2) * (width + 2), self.hidden, dtype=self.input_type)
        if self.input_gain is None:
            gain, bounds = strip.new_ones(self.kept), (-self.ceiling, self.ceiling)
        else:
            gain, bounds = self.input_gain, int8.INPUT.bounds
        options = {**self.constants(), "enable_fp_fusion": True}  # Triton warns if this is left to its default.
        with torch.cuda.device_of(strip):
            _find_hidden[triton.cdiv(hidden.shape[1], _POSITIONS), count](
                strip, hidden, gain, self.first.weight, self.first.bias, self.middle.weight, self.middle.bias,
                height, width, self.first.dilation, *bounds, self.ceiling, **options,
            )  # fmt: skip
            _add_shift[triton.cdiv(height * width, _POSITIONS), count](
                strip, hidden, self.last.weight, self.last.bias, height, width, float(sign), **options
            )
