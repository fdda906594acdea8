"""Restore keys: the inverse map, and a coarse correction for whatever clipping, rounding and scaling lost.

The correction is rounded to steps of 8 levels, so no value is off by more than 4: 36 dB at worst.
Version 2 adds a sample of the original's values, against which the restored picture is checked.
"""

import zlib
from pathlib import Path

import torch
from torch import Tensor

from ..disk.stored import MALFORMED, Document, parse_document
from ..engine.hardware import exact_float32
from ..engine.model import Model, load_pfn, shipped_name
from ..errors import ArtFlowError, blaming
from ..pictures import Picture, checked, read_key, row_spans, size_of, to_bytes, write_picture
from ..transfer import AffineMap, Moments, method_named
from .canvas import working_size
from .prediction import at_working_size, predict

_STEP = 8
# Another machine may round the prediction the other way, hence the 1.
_MOST_ERROR = _STEP // 2 + 1
_SAMPLED_LINES = 48


def _pixel_checksum(pixels: Tensor) -> int:
    return zlib.crc32(pixels[0, :3].permute(1, 2, 0).contiguous().numpy().data)


def _sample(pixels: Tensor) -> Tensor:
    """The colours where evenly spread rows and columns cross."""
    rows, columns = (torch.arange(_SAMPLED_LINES) * (side - 1) // (_SAMPLED_LINES - 1) for side in size_of(pixels))
    return pixels[0, :3, rows][:, :, columns].contiguous()


def _packed_correction(original: Tensor, prediction: Tensor) -> Tensor:
    steps = torch.empty(prediction.shape, dtype=torch.int8)
    for rows in row_spans(prediction):
        error = original[:, :3, rows].short().sub_(prediction[:, :, rows])
        steps[:, :, rows] = error.add_(_STEP // 2).div_(_STEP, rounding_mode="floor")
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    packed = packer.compress(steps.numpy().data) + packer.flush()
    return torch.frombuffer(bytearray(packed), dtype=torch.uint8)


def _corrected(prediction: Tensor, correction: Tensor) -> Tensor:
    """In place."""
    unpacked = bytearray(zlib.decompressobj().decompress(correction.numpy().data, prediction.numel()))
    steps = torch.frombuffer(unpacked, dtype=torch.int8).view(prediction.shape)
    for rows in row_spans(prediction):
        prediction[:, :, rows] = steps[:, :, rows].short().mul_(_STEP).add_(prediction[:, :, rows]).clamp_(0, 255)
    return prediction


def make_key(pfn: Model, original: Tensor, styled: Tensor, method: str | None = None, stroke: float = 1.0) -> bytes:
    """For one picture each, as 8-bit. `method` and `stroke` as in styling make the key smaller."""
    original, styled = to_bytes(checked(original)).cpu(), to_bytes(checked(styled)).cpu()
    if len(original) != 1 or original[:, :3].shape != styled[:, :3].shape:
        raise ArtFlowError("a restore key needs one original and one result, of the same size")
    size = working_size(size_of(styled), stroke, most_pixels=styled[0, 0].numel())
    small = at_working_size(styled, size)
    with exact_float32(pfn.float32.place):
        original_moments = Moments.of(pfn.float32.project(at_working_size(original, size)))
        latent = pfn.float32.project(small)
        inverse = method_named(method or pfn.method).undoing(Moments.of(latent), original_moments)
        prediction = predict(pfn, styled, small, latent, inverse)
    tensors = {
        "matrix": inverse.matrix,
        "offset": inverse.offset,
        "correction": _packed_correction(original, prediction),
        "sample": _sample(original),
    }
    fields = {"model": pfn.identity, "working_size": list(size), "pixels": _pixel_checksum(styled)}
    return Document("key", fields, tensors, version=2).to_bytes()


def require_png(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise ArtFlowError(f"{path}: a restorable picture must be a .png")


def save_restorable(
    path: str | Path,
    pfn: Model,
    original: Tensor | Picture,
    styled: Tensor | Picture,
    method: str | None = None,
    stroke: float = 1.0,
) -> None:
    """Write `styled` as a PNG from which `restore` gives `original` back.

    >>> import tempfile
    >>> from artflow_nodes import read_picture
    >>> photo = read_picture("examples/photo_chelsea.jpg")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_restorable(f"{folder}/negative.png", load_pfn("fast"), original=photo, styled=255 - photo)
    ...     read_picture(f"{folder}/negative.png").equal(255 - photo)
    True
    """
    require_png(Path(path))
    before, after = (each.pixels if isinstance(each, Picture) else each for each in (original, styled))
    write_picture(Path(path), styled, make_key(pfn, before, after, method, stroke))


def _model_of(key: Document, given: Model | None, device: str, path: Path) -> Model:
    name = shipped_name(key.fields["model"]) if given is None else None
    pfn = load_pfn(name, device) if name else given
    if pfn is None:
        raise ArtFlowError(f"{path}: was made with another model, which is not shipped; give that one")
    pfn.require_own(key.fields["model"], f"{path}:")
    return pfn


def restore(path: str | Path, pfn: Model | None = None, device: str = "auto") -> Tensor:
    """The original of a restorable PNG, as uint8. Without `pfn`, finds the shipped model that made it.

    >>> import tempfile
    >>> from artflow_nodes import Stylizer, read_picture
    >>> pfn, photo = load_pfn("fast"), read_picture("examples/photo_chelsea.jpg")
    >>> styled = Stylizer(pfn, "examples/munch_scream.jpg")(photo)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_restorable(f"{folder}/cat.png", pfn, photo, styled)
    ...     restored = restore(f"{folder}/cat.png")
    >>> int((restored.int() - photo).abs().max())
    4
    """
    return restored_picture(Path(path), pfn, device).pixels


def restored_picture(path: Path, pfn: Model | None, device: str) -> Picture:
    """What `restore` gives, with the file's depth and metadata."""
    picture, stored = read_key(path)
    if stored is None:
        raise ArtFlowError(f"{path}: has no restore key; it was not saved as restorable, or was saved again since")
    key, styled = parse_document(stored, "key", path), to_bytes(picture.pixels)
    with blaming(path, "has a damaged restore key", *MALFORMED, zlib.error):
        if key.fields["pixels"] != _pixel_checksum(styled):
            raise ArtFlowError(f"{path}: was edited after its restore key was made")
        pfn = _model_of(key, pfn, device, path)
        height, width = key.fields["working_size"]
        if not (0 < height <= 2 * styled.shape[2] and 0 < width <= 2 * styled.shape[3]):
            raise ValueError("its working size is out of range")
        small = at_working_size(styled, (height, width))
        inverse = AffineMap(key.tensors["matrix"], key.tensors["offset"])
        with exact_float32(pfn.float32.place):
            prediction = predict(pfn, styled, small, pfn.float32.project(small), inverse)
        restored = _corrected(prediction, key.tensors["correction"])
        if key.version > 1 and (_sample(restored).short() - key.tensors["sample"]).abs().max() > _MOST_ERROR:
            raise ArtFlowError(f"{path}: did not restore to the picture that its key describes; try --device cpu")
    return picture.with_pixels(restored if styled.shape[1] == 3 else torch.cat([restored, styled[:, 3:]], 1))
