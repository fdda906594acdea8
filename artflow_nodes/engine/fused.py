"""A coupling as one Triton kernel that never writes the hidden layers. Opt-in: see docs/speed.md.

A program computes the hidden layer on a 16x16 tile. The last 3x3 is nine products whose rows are
gathered with a shift, which gives the tile's inner 14x14 outputs.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .layers import FloatCoupling

_TILE = 16
# Wider layers do not fit a program's registers.
_MAX_HIDDEN, _MAX_KEPT = 128, 32


@triton.jit
def _coupling(  # type: ignore[no-untyped-def]
    padded, state, w1, b1, w2, b2, w3, b3, height, width, sign, ceiling, at_top, at_bottom,
    KEPT: tl.constexpr, HIDDEN: tl.constexpr, KEPT_BLOCK: tl.constexpr, HIDDEN_BLOCK: tl.constexpr,
    DILATION: tl.constexpr, GLOW: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    cell = tl.arange(0, TILE * TILE)
    y, x = tl.program_id(1) * (TILE - 2) + cell // TILE, tl.program_id(0) * (TILE - 2) + cell % TILE
    picture = tl.program_id(2).to(tl.int64)
    channel, unit = tl.arange(0, KEPT_BLOCK), tl.arange(0, HIDDEN_BLOCK)
    is_channel, is_unit = channel < KEPT, unit < HIDDEN
    padded_width = width + 2 * DILATION + 2
    corner = ((picture * (height + 2 * DILATION + 2) + y) * padded_width + x) * KEPT
    readable = ((y < height + 2) & (x < width + 2))[:, None] & is_channel[None, :]
    half = padded.dtype.element_ty

    total = tl.zeros((TILE * TILE, HIDDEN_BLOCK), tl.float32) + tl.load(b1 + unit, is_unit, 0)[None, :]
    for tap in tl.static_range(9):
        step = (tap // 3 * padded_width + tap % 3) * DILATION * KEPT
        values = tl.load(padded + (corner + step)[:, None] + channel[None, :], readable, 0)
        weight = tl.load(
            w1 + (unit[None, :] * 9 + tap) * KEPT + channel[:, None], is_channel[:, None] & is_unit[None, :], 0
        )
        total = tl.dot(values, weight, total, input_precision="ieee")
    weight = tl.load(w2 + unit[None, :] * HIDDEN + unit[:, None], is_unit[:, None] & is_unit[None, :], 0)
    total = tl.dot(tl.minimum(tl.maximum(total, 0), ceiling).to(half), weight, input_precision="ieee")
    total = tl.minimum(tl.maximum(total + tl.load(b2 + unit, is_unit, 0)[None, :], 0), ceiling)
    if GLOW:
        rim = (x == 0) | (x == width + 1) | ((y == 0) & (at_top != 0)) | ((y == height + 1) & (at_bottom != 0))
        total = tl.where(rim[:, None], 1.0, total)
    hidden = total.to(half)

    shift = tl.zeros((TILE * TILE, KEPT_BLOCK), tl.float32) + tl.load(b3 + channel, is_channel, 0)[None, :]
    for tap in tl.static_range(9):
        weight = tl.load(
            w3 + (channel[None, :] * 9 + tap) * HIDDEN + unit[:, None], is_unit[:, None] & is_channel[None, :], 0
        )
        source = tl.minimum(cell + tap // 3 * TILE + tap % 3, TILE * TILE - 1)
        product = tl.dot(hidden, weight, input_precision="ieee")
        shift += tl.gather(product, tl.broadcast_to(source[:, None], (TILE * TILE, KEPT_BLOCK)), 0)
    inner = (cell // TILE < TILE - 2) & (cell % TILE < TILE - 2) & (y < height) & (x < width)
    moved = state + (((picture * height + y) * width + x) * 2 * KEPT + KEPT)[:, None] + channel[None, :]
    writable = inner[:, None] & is_channel[None, :]
    tl.store(moved, tl.load(moved, writable) + sign * shift, writable)


class FusedCoupling(FloatCoupling):
    def constants(self) -> dict[str, int]:
        blocks = [max(16, triton.next_power_of_2(size)) for size in (self.kept, self.hidden)]
        return {
            **{"KEPT": self.kept, "HIDDEN": self.hidden, "KEPT_BLOCK": blocks[0], "HIDDEN_BLOCK": blocks[1]},
            **{"DILATION": self.halo - 1, "GLOW": self.glow_padding, "TILE": _TILE},
        }

    def forward(self, above: Tensor | None, strip: Tensor, below: Tensor | None, sign: int) -> None:
        if self.affine or self.hidden > _MAX_HIDDEN or self.kept > _MAX_KEPT:
            return super().forward(above, strip, below, sign)
        assert strip.is_contiguous(memory_format=torch.channels_last)
        count, _, height, width = strip.shape
        weights = [tensor for layer in (self.first, self.middle, self.last) for tensor in (layer.weight, layer.bias)]
        tiles = (triton.cdiv(width, _TILE - 2), triton.cdiv(height, _TILE - 2), count)
        with torch.cuda.device_of(strip):
            _coupling[tiles](
                self.padded(above, strip, below), strip, *weights, height, width, float(sign), self.ceiling,
                int(above is None), int(below is None), **self.constants(), num_warps=8,
            )  # fmt: skip
