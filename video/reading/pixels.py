"""Decoded frames as RGB tensors: uint8, or float32 from a source deeper than 8 bits.

FFmpeg converts ordinary 8-bit frames on a CPU. Our own formulas serve the rest: a GPU, which is then sent half the
bytes; deep, wide and HDR frames; and matrices that FFmpeg refuses.
"""

import re

import av
import numpy as np
import torch
from av.video.reformatter import VideoReformatter
from torch import Tensor

from ..bridge import HLG, PQ, WIDE_PRIMARIES, Size, in_bt709, mixed, resize, to_bytes, tone_mapped
from ..planes import (
    ACCURATE,
    BT601,
    BT709,
    BT2020,
    LUMA_SHARES,
    UNSPECIFIED,
    YCGCO,
    code_levels,
    rgb_to_ycbcr,
    samples,
)

_PLANAR_YUV = re.compile(r"yuv[aj]?4\d\dp(\d+le)?")
_BT2020_CONSTANT_LUMINANCE = 10
_HD_WIDTH, _SD_HEIGHT = 1280, 576


def depth_of(frame: av.VideoFrame) -> int:
    """Bits a channel."""
    return max(8, frame.format.components[0].bits)


def has_alpha(frame: av.VideoFrame) -> bool:
    return any(component.is_alpha for component in frame.format.components)


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (PQ, HLG)


def _matrix_of(frame: av.VideoFrame) -> int:
    """For an untagged frame, or a matrix that we lack, what players assume."""
    if frame.colorspace in (*LUMA_SHARES, YCGCO):
        return frame.colorspace
    if is_hdr(frame) or frame.colorspace == _BT2020_CONSTANT_LUMINANCE:
        return BT2020
    return BT709 if frame.width >= _HD_WIDTH or frame.height > _SD_HEIGHT else BT601


def _planes_as_floats(frame: av.VideoFrame, size: Size, device: torch.device) -> Tensor:
    """The stored integers, (1, planes, H, W), with every plane brought to `size`."""
    bits, resized = depth_of(frame), []
    for plane in frame.planes:
        # A copy, as the decoder's memory is read-only. Older versions of torch have no uint16.
        values = torch.from_numpy(samples(plane, bits).astype({8: np.uint8, 16: np.int32}.get(bits, np.int16)))
        values = values.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values.to(device)
        resized.append(resize(values.float()[None, None], size))
    return torch.cat(resized, 1)


def planar_to_rgb(frame: av.VideoFrame, matrix: int, size: Size, device: torch.device) -> Tensor:
    """From planar YUV of any depth to RGB in 0..1, with alpha if the frame has it."""
    planes, bits = _planes_as_floats(frame, size, device), depth_of(frame)
    scale, offset = (each.to(device) for each in code_levels(bits, frame.color_range))
    planes[:, :3] = mixed(torch.linalg.inv(rgb_to_ycbcr(matrix)), (planes[:, :3] - offset) / scale)
    planes[:, 3:] /= 2**bits - 1
    return planes.clamp_(0, 1)


class PixelReader:
    """Gives every frame one size and type. It holds FFmpeg's tables, so each thread needs its own."""

    def __init__(self, size: Size, deep: bool, device: torch.device) -> None:
        self.size, self.deep, self.device = size, deep, device
        self.reformatter = VideoReformatter()

    def read(self, frame: av.VideoFrame) -> Tensor:
        matrix, hdr, transfer, primaries = _matrix_of(frame), is_hdr(frame), frame.color_trc, frame.color_primaries
        # FFmpeg is asked only to change the matrix and the layout, but it refuses any tag that it cannot convert.
        frame.color_trc = frame.color_primaries = UNSPECIFIED
        if not frame.format.is_rgb:
            frame.colorspace = BT709 if matrix == YCGCO else matrix
        is_ordinary = not (self.deep or hdr or matrix == YCGCO or primaries in WIDE_PRIMARIES)
        if is_ordinary and self.device.type == "cpu":
            return self._bytes(frame)
        pixels = self._floats(frame, matrix)
        if hdr:
            pixels[:, :3] = tone_mapped(pixels[:, :3], transfer, primaries)
        elif primaries in WIDE_PRIMARIES:
            pixels[:, :3] = in_bt709(pixels[:, :3], primaries)
        return pixels if self.deep else to_bytes(pixels)

    def _bytes(self, frame: av.VideoFrame) -> Tensor:
        height, width = self.size
        layout = "gbrap" if has_alpha(frame) else "gbrp"
        planar = self.reformatter.reformat(frame, width, height, layout, interpolation=ACCURATE)
        green, blue, red, *alpha = map(samples, planar.planes)
        return torch.from_numpy(np.stack([red, green, blue, *alpha]))[None]

    def _floats(self, frame: av.VideoFrame, matrix: int) -> Tensor:
        alpha = "a" if has_alpha(frame) else ""
        if frame.format.is_rgb or frame.format.has_palette:
            planar = self.reformatter.reformat(frame, format=f"gbr{alpha}p16le", interpolation=ACCURATE)
            green, blue, red, *rest = _planes_as_floats(planar, self.size, self.device).split(1, 1)
            return torch.cat([red, green, blue, *rest], 1).div_(2**16 - 1)
        if not _PLANAR_YUV.fullmatch(frame.format.name):
            frame = self.reformatter.reformat(frame, format=f"yuv{alpha}444p16le", interpolation=ACCURATE)
        return planar_to_rgb(frame, matrix, self.size, self.device)
