"""Style files. Version 2 holds the paintings. Version 1 holds only what one model saw in them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ..disk import MAX_STYLE_BYTES, STYLE_SUFFIX
from ..disk.stored import MALFORMED, Document, load_document
from ..engine.model import Model, shipped_name
from ..errors import ArtFlowError, blaming
from ..pictures import checked, resize, size_of, to_bytes
from ..transfer import LatentStyle, Moments
from ..transfer.latent import MOST_SWATCHES, SWATCH_SIDE
from ..transfer.moments import PARTS
from .canvas import working_size

# A larger painting is stored with this many pixels.
_MOST_PIXELS = 8_000_000


@dataclass(frozen=True)
class MomentsOnly:
    """A version 1 style. `model` is the identity of the only model that it serves."""

    seen: LatentStyle
    model: str
    name: str

    def for_model(self, pfn: Model) -> LatentStyle:
        pfn.require_own(self.model, f"{self.name}:")
        if self.seen.swatches.shape[1] != pfn.engine.channels:
            raise ArtFlowError(f"{self.name}: is damaged (its tensors have the wrong shapes)")
        return self.seen

    @classmethod
    def pooled(cls, styles: Sequence[MomentsOnly], pfn: Model, others: Iterable[LatentStyle]) -> MomentsOnly:
        seen = LatentStyle.pooled([*(style.for_model(pfn) for style in styles), *others])
        return cls(seen, pfn.identity, styles[0].name)


def _moments_only(document: Document, path: Path) -> MomentsOnly:
    moments = Moments(*(document.tensors[name].double() for name in PARTS))
    swatches = document.tensors["swatches"].half()
    count, channels = min(max(1, len(swatches)), MOST_SWATCHES), moments.mean.shape[-1]
    expected = [(1,), (1, channels), (1, channels, channels), (count, channels, SWATCH_SIDE, SWATCH_SIDE)]
    if [tensor.shape for tensor in (*moments.tensors(), swatches)] != expected:
        raise ValueError("its tensors have the wrong shapes")
    return MomentsOnly(LatentStyle(moments, swatches), str(document.fields["model"]), str(path))


def _paintings(document: Document) -> list[Tensor]:
    stored = [document.tensors[f"painting {index}"] for index in range(max(1, len(document.tensors)))]
    if any(each.dtype != torch.uint8 or each.ndim != 3 or each.shape[2] not in (3, 4) for each in stored):
        raise ValueError("its tensors are not pictures")
    return [checked(each[None].permute(0, 3, 1, 2)) for each in stored]


def read_style_file(path: Path) -> list[Tensor] | MomentsOnly:
    document = load_document(path, "style", MAX_STYLE_BYTES)
    with blaming(path, "is damaged", *MALFORMED, IndexError):
        return _moments_only(document, path) if document.version == 1 else _paintings(document)


def write_style_file(path: Path, style: Sequence[Tensor] | MomentsOnly) -> None:
    if path.suffix.lower() != STYLE_SUFFIX:
        raise ArtFlowError(f"{path}: a style file's name must end in {STYLE_SUFFIX}")
    if isinstance(style, MomentsOnly):
        tensors = {**dict(zip(PARTS, style.seen.moments.tensors(), strict=True)), "swatches": style.seen.swatches}
        Document("style", {"model": style.model}, tensors, version=1).save(path)
        return
    bounded = (resize(to_bytes(each).cpu(), working_size(size_of(each), 0, _MOST_PIXELS)) for each in style)
    tensors = {f"painting {index}": each[0].permute(1, 2, 0).clone() for index, each in enumerate(bounded)}
    Document("style", {}, tensors, version=2).save(path)


def model_named_by(paths: Iterable[Path]) -> str | None:
    """The shipped model that the first version 1 style file among these paths needs, if any."""
    for path in paths:
        if path.suffix.lower() == STYLE_SUFFIX and isinstance(stored := read_style_file(path), MomentsOnly):
            return shipped_name(stored.model)
    return None
