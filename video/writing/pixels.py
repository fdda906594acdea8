"""RGB tensors as BT.709 frames for an encoder. FFmpeg converts bytes on a CPU, and our own formulas do the rest."""

import av
import torch
import torch.nn.functional as F
from av.video.reformatter import VideoReformatter
from torch import Tensor

from ..bridge import mixed, to_bytes, to_float
from ..planes import ACCURATE, BT709, LIMITED_RANGE, code_levels, rgb_to_ycbcr, samples
from .encoding import Encoding, tag_bt709


def _filled(pixel_format: str, planes: list[Tensor]) -> av.VideoFrame:
    frame = av.VideoFrame(planes[0].shape[1], planes[0].shape[0], pixel_format)
    for target, plane in zip(frame.planes, planes, strict=True):
        samples(target, frame.format.components[0].bits)[:] = plane.cpu().numpy()
    return frame


def rgb_to_planar(pixels: Tensor, pixel_format: str) -> av.VideoFrame:
    """To planar YUV of 8 to 12 bits, with alpha if the pixels have it."""
    layout, pixels = av.VideoFormat(pixel_format, 2, 2), to_float(pixels).clamp(0, 1)
    bits, chroma = layout.components[0].bits, layout.components[1]
    scale, offset = (each.to(pixels.device) for each in code_levels(bits, LIMITED_RANGE))
    codes = mixed(rgb_to_ycbcr(BT709), pixels[:, :3])[0] * scale + offset
    shared_by = 2 // chroma.height, 2 // chroma.width
    planes = [codes[0], *F.avg_pool2d(codes[1:], shared_by, ceil_mode=True), *pixels[0, 3:] * (2**bits - 1)]
    return _filled(pixel_format, [plane.round().to(torch.uint8 if bits == 8 else torch.int16) for plane in planes])


def _packed_rgb(pixels: Tensor, pixel_format: str, deep: bool) -> av.VideoFrame:
    rows = pixels[0].permute(1, 2, 0)
    if deep:
        array = (to_float(rows).clamp(0, 1) * (2**16 - 1)).round_().contiguous().cpu().numpy().astype("uint16")
    else:
        array = to_bytes(rows).contiguous().cpu().numpy()
    return av.VideoFrame.from_ndarray(array, pixel_format)


class PixelWriter:
    """Holds FFmpeg's tables, so each thread needs its own."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding, self.reformatter = encoding, VideoReformatter()

    def frame(self, pixels: Tensor) -> av.VideoFrame:
        pixels, pixel_format = self._fitted(pixels), self.encoding.pixel_format
        if self.encoding.is_rgb:
            return _packed_rgb(pixels, pixel_format, self.encoding.depth > 8)
        if pixels.is_floating_point() or self.encoding.depth > 8 or not pixels.is_cpu:
            frame = rgb_to_planar(pixels, pixel_format)
        else:
            red, green, blue, *alpha = pixels[0]
            frame = self.reformatter.reformat(
                _filled("gbrap" if alpha else "gbrp", [green, blue, red, *alpha]),
                format=pixel_format,
                dst_colorspace="ITU709",
                dst_color_range="MPEG",
                interpolation=ACCURATE,
            )
        tag_bt709(frame)  # ProRes writes each frame's own tags into it.
        return frame

    def _fitted(self, pixels: Tensor) -> Tensor:
        """Flattened onto black, and with its last row or column repeated, if the encoder needs that."""
        if pixels.shape[1] == 4 and not self.encoding.keeps_alpha:
            flat = to_float(pixels[:, :3]) * to_float(pixels[:, 3:])
            pixels = flat if pixels.is_floating_point() else to_bytes(flat)
        for dim, side in enumerate(self.encoding.size, 2):
            if pixels.shape[dim] < side:
                pixels = torch.cat([pixels, pixels.narrow(dim, -1, 1)], dim)
        return pixels
