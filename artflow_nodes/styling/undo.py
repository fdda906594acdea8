"""Restore keys: the inverse map, and a coarse correction for whatever clipping, rounding and scaling lost.

The correction is rounded to steps of 8 levels, so no value is off by more than 4: 36 dB at worst.
"""

import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..disk import shipped_models
from ..disk.stored import MALFORMED, Document, parse_document
from ..engine.model import Model, load_pfn
from ..errors import ArtFlowError, blaming
from ..pictures import (
    KEY_CHUNK,
    Size,
    checked,
    decode_picture,
    open_picture,
    row_spans,
    size_of,
    to_bytes,
    to_float,
    write_picture,
)
from ..transfer.affine import AffineMap, Target
from ..transfer.moments import Moments
from .canvas import Canvas, working_size

_STEP = 8


def _pixel_checksum(pixels: Tensor) -> int:
    return zlib.crc32(pixels[0, :3].permute(1, 2, 0).contiguous().numpy().data)


def _canvas(pixels: Tensor, size: Size) -> Canvas:
    """In floating point, as the rounding of an 8-bit resize differs between machines."""
    return Canvas(to_float(pixels[:, :3]), size)


def _predict(pfn: Model, canvas: Canvas, latent: Tensor, inverse: AffineMap) -> Tensor:
    for rows in row_spans(latent):
        latent[:, :, rows] = inverse(latent[:, :, rows])
    painted = pfn.float32.reverse_in_place(latent)[:, :, : canvas.small.shape[2], : canvas.small.shape[3]]
    return canvas.finish(painted).mul_(255).round_().byte()


def make_key(pfn: Model, original: Tensor, styled: Tensor, method: str = "wct", stroke: float = 1.0) -> bytes:
    """For one picture each, as 8-bit. `method` and `stroke` as in styling make the key smaller."""
    original, styled = to_bytes(checked(original)).cpu(), to_bytes(checked(styled)).cpu()
    if len(original) != 1 or original[:, :3].shape != styled[:, :3].shape:
        raise ArtFlowError("a restore key needs one original and one result, of the same size")
    size = working_size(size_of(styled), stroke)
    target = Target(Moments.of(pfn.float32.project(_canvas(original, size).small)), method.replace("decorator", "wct"))
    canvas = _canvas(styled, size)
    latent = pfn.float32.project(canvas.small)
    inverse = target.map_from(Moments.of(latent))
    error = original[:, :3].short().sub_(_predict(pfn, canvas, latent, inverse))
    steps = error.add_(_STEP // 2).div_(_STEP, rounding_mode="floor").to(torch.int8)
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    packed = packer.compress(steps.contiguous().numpy().data) + packer.flush()
    correction = torch.frombuffer(bytearray(packed), dtype=torch.uint8)
    fields = {"model": pfn.identity, "working_size": list(size), "pixels": _pixel_checksum(styled)}
    return Document(
        "key", fields, {"matrix": inverse.matrix, "offset": inverse.offset, "correction": correction}
    ).to_bytes()


def require_png(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise ArtFlowError(f"{path}: a restorable picture must be a .png")


def save_restorable(
    path: str | Path, pfn: Model, original: Tensor, styled: Tensor, method: str = "wct", stroke: float = 1.0
) -> None:
    require_png(Path(path))
    write_picture(Path(path), styled, make_key(pfn, original, styled, method, stroke))


def restore(path: str | Path, pfn: Model | None = None, device: str = "auto") -> Tensor:
    """The original of a restorable PNG, as uint8. Without `pfn`, finds the shipped model that made it."""
    with open_picture(Path(path)) as image:
        styled = decode_picture(image)
        keys = [chunk[1] for chunk in getattr(image, "private_chunks", []) if chunk[0] == KEY_CHUNK]
    if not keys:
        raise ArtFlowError(f"{path}: has no restore key; it was not saved as restorable, or was saved again since")
    key = parse_document(keys[0], "key", path)
    with blaming(path, "has a damaged restore key", *MALFORMED, zlib.error):
        if key.fields["pixels"] != _pixel_checksum(styled):
            raise ArtFlowError(f"{path}: was edited after its restore key was made")
        candidates = [pfn] if pfn else (load_pfn(name, device) for name in shipped_models())
        pfn = next((each for each in candidates if each.identity == key.fields["model"]), None)
        if pfn is None:
            raise ArtFlowError(f"{path}: was made with another model ({key.fields['model'][:8]}); give that one")
        shape = styled[:, :3].shape
        unpacked = zlib.decompressobj().decompress(key.tensors["correction"].numpy().data, shape.numel())
        steps = torch.from_numpy(np.frombuffer(unpacked, np.int8).astype(np.int16)).view(shape)
        height, width = key.fields["working_size"]
        if not (0 < height <= 2 * shape[2] and 0 < width <= 2 * shape[3]):
            raise ValueError("its working size is out of range")
        canvas = _canvas(styled, (height, width))
        inverse = AffineMap(key.tensors["matrix"], key.tensors["offset"])
        prediction = _predict(pfn, canvas, pfn.float32.project(canvas.small), inverse)
    return torch.cat([steps.mul_(_STEP).add_(prediction).clamp_(0, 255).byte(), styled[:, 3:]], 1)
