"""The finisher's file, and running the shipped one on a picture of any size."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from ...disk import WEIGHTS
from ...disk.stored import Document, load_document
from ...engine.model import Model
from .finisher import Finisher, Layers, combined

SHIPPED = WEIGHTS / "brush" / "finisher.weights"
_MOST_BYTES = 64 << 20
_MOST_PIXELS_AT_ONCE = 1_500_000
# More rows than the network can see across, and a whole number of its coarsest cells.
_HALO = 64
_COARSEST = 8


def save_finisher(path: Path, finisher: Finisher, **fields: object) -> None:
    tensors = {name: tensor.detach().cpu().half().contiguous() for name, tensor in finisher.state_dict().items()}
    Document("finisher", fields, tensors).save(path)


def load_finisher(path: Path = SHIPPED) -> Finisher:
    # Building a network draws random numbers, which are the caller's.
    with torch.random.fork_rng([]):
        finisher = Finisher()
    finisher.load_state_dict(load_document(path, "finisher", _MOST_BYTES).tensors)
    return finisher


@cache
def _frozen(device: torch.device, dtype: torch.dtype) -> Finisher:
    with torch.inference_mode(False):
        # Before torch 2.14, MPS reads all weights as if they were contiguous.
        layout = torch.contiguous_format if device.type == "mps" else torch.channels_last
        return load_finisher().requires_grad_(False).to(dtype, memory_format=layout).to(device)  # type: ignore[call-overload]


def finish(layers: Layers, detail: float, pfn: Model) -> Tensor:
    """On the model's device and in its precision, in strips of rows. A model that learned nothing gets the rule."""
    if not pfn.is_learned:
        return combined(layers, layers.strokes.new_full((1,), detail))
    place, (height, width) = pfn.engine.place, layers.strokes.shape[2:]
    finisher, details = _frozen(place, pfn.dtype), torch.full((1,), detail, device=place)
    rows = max(_HALO, int(_MOST_PIXELS_AT_ONCE * pfn.engine.memory_share) // width // _COARSEST * _COARSEST)
    strips = []
    for top in range(0, height, rows):
        first = max(0, top - _HALO)
        strip = Layers(*(layer[:, :, first : top + rows + _HALO].to(place) for layer in layers))
        strips.append(finisher(strip, details)[:, :, top - first : top - first + rows].to(layers.strokes.device))
    return strips[0] if len(strips) == 1 else torch.cat(strips, 2)
