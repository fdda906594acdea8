"""Decoded frames to sRGB tensors, and tensors to BT.709 frames.

FFmpeg converts on a CPU. The formulas here serve a GPU, which is sent half the bytes, and HDR everywhere.
"""

from typing import Any

import av
import torch
import torch.nn.functional as F
from av.video.reformatter import Interpolation, VideoReformatter
from torch import Tensor

from .bridge import HLG, PQ, Size, resize, to_bytes, to_float, tone_mapped

_FULL_RANGE = 2
# Without the last two, results are a level too dark. The values are FFmpeg's SWS_FULL_CHR_H_INT and SWS_ACCURATE_RND.
_ACCURATE: Any = int(Interpolation.BICUBIC) | 0x2000 | 0x40000
# The shares of red and blue in brightness, by FFmpeg's number for the matrix.
_MATRICES = {1: (0.2126, 0.0722), 5: (0.299, 0.114), 6: (0.299, 0.114), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}


def _matrix_number(frame: av.VideoFrame) -> int:
    """For an untagged frame, what players assume."""
    if frame.colorspace != 2:
        return frame.colorspace
    if frame.color_trc in (PQ, HLG):
        return 9
    return 1 if frame.width >= 1280 or frame.height > 576 else 5


def _rgb_to_ycbcr(number: int) -> Tensor:
    red, blue = _MATRICES.get(number, _MATRICES[9])
    y, eye = torch.tensor([red, 1 - red - blue, blue]), torch.eye(3)
    return torch.stack([y, (eye[2] - y) / (2 - 2 * blue), (eye[0] - y) / (2 - 2 * red)])


def _mixed(matrix: Tensor, picture: Tensor) -> Tensor:
    return (matrix.to(picture) @ picture.flatten(2)).unflatten(2, picture.shape[2:])


def _plane(plane: Any, dtype: torch.dtype = torch.uint8) -> Tensor:
    """A view. A decoder predicts later frames from its own, so those are only ever read."""
    return torch.frombuffer(plane, dtype=dtype).view(plane.height, -1)[:, : plane.width]


def planar_to_rgb(frame: av.VideoFrame, size: Size, device: torch.device) -> Tensor:
    """From 8-bit or 10-bit planar YUV to 0..1."""
    deep = frame.format.components[0].bits > 8
    planes = [_plane(plane, torch.int16 if deep else torch.uint8) for plane in frame.planes[:3]]
    if device.type == "cuda":
        planes = [plane.contiguous().pin_memory() for plane in planes]
    y, u, v = (resize(plane.to(device, non_blocking=plane.is_pinned()).float()[None, None], size) for plane in planes)
    unit, full = 4 if deep else 1, frame.color_range == _FULL_RANGE
    spans = torch.tensor([256 * unit - 1.0] * 3 if full else [219.0 * unit, 224 * unit, 224 * unit])
    centred = torch.cat([y if full else y - 16 * unit, u - 128 * unit, v - 128 * unit], 1)
    return _mixed(torch.linalg.inv(_rgb_to_ycbcr(_matrix_number(frame))) / spans, centred).clamp_(0, 1)


class Converter:
    """Holds FFmpeg's tables, so each thread needs its own."""

    def __init__(self) -> None:
        self.reformatter = VideoReformatter()

    def to_pixels(self, frame: av.VideoFrame, size: Size, alpha: bool, device: torch.device) -> Tensor:
        if frame.color_trc in (PQ, HLG) and not frame.format.is_rgb:
            planar = (
                frame if frame.format.name == "yuv420p10le" else self.reformatter.reformat(frame, format="yuv444p10le")
            )
            pixels = to_bytes(
                tone_mapped(planar_to_rgb(planar, size, device), frame.color_trc, frame.color_primaries != 1)
            )
            return F.pad(pixels, (0, 0, 0, 0, 0, 1), value=255) if alpha else pixels
        if device.type != "cpu" and not alpha and frame.format.name in ("yuv420p", "yuvj420p", "yuv420p10le"):
            return to_bytes(planar_to_rgb(frame, size, device))
        if not frame.format.is_rgb:
            frame.colorspace = _matrix_number(frame)
        planar = self.reformatter.reformat(
            frame, size[1], size[0], "gbrap" if alpha else "gbrp", interpolation=_ACCURATE
        )
        green, blue, red, *rest = map(_plane, planar.planes)
        return torch.stack([red, green, blue, *rest])[None].to(device)

    def to_frame(self, pixels: Tensor, pixel_format: str) -> av.VideoFrame:
        if not pixels.is_cpu and pixel_format == "yuv420p":
            return rgb_to_planar(pixels)
        frame = _filled(
            "gbrap" if pixels.shape[1] == 4 else "gbrp", [pixels[0, k] for k in (1, 2, 0, 3)[: pixels.shape[1]]]
        )
        if pixel_format.startswith("rgb"):
            return self.reformatter.reformat(frame, format=pixel_format)
        return self.reformatter.reformat(
            frame, format=pixel_format, dst_colorspace="ITU709", dst_color_range="MPEG", interpolation=_ACCURATE
        )


def _filled(pixel_format: str, planes: list[Tensor]) -> av.VideoFrame:
    frame = av.VideoFrame(planes[0].shape[1], planes[0].shape[0], pixel_format)
    for target, plane in zip(frame.planes, planes, strict=True):
        _plane(target).copy_(plane)
    return frame


def rgb_to_planar(pixels: Tensor) -> av.VideoFrame:
    signal = _mixed(_rgb_to_ycbcr(1) * torch.tensor([[219], [224], [224]]), to_float(pixels[:, :3]))
    y, (u, v) = signal[0, 0] + 16, F.avg_pool2d(signal[:, 1:], 2, ceil_mode=True)[0] + 128
    return _filled("yuv420p", [plane.round().byte() for plane in (y, u, v)])
