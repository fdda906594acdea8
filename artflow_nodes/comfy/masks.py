"""From the masks on the sockets to the region of each style."""

import torch
from torch import Tensor

from ..errors import ArtFlowError
from ..pictures import resize, size_of, take
from ..styling import checked_masks

_HOW_TO_PAINT = "Paint it (right-click the picture, and open the mask editor), or disconnect it."


def painted(mask: Tensor | None) -> Tensor | None:
    """Load Image gives zeros until its mask is painted. Empty frames among painted ones are fine."""
    if mask is not None and not mask.any():
        raise ArtFlowError(f"The mask is empty. {_HOW_TO_PAINT}")
    return mask


def regions(own: list[Tensor | None], overall: Tensor | None) -> list[Tensor]:
    """A style with no mask of its own takes what the others leave. `overall` limits them all."""
    masked = [mask for mask in own if mask is not None]
    if not masked:
        return checked_masks(overall)
    # As an unpainted mask is, once it has been inverted.
    if len(masked) < len(own) and any(mask.min() >= 1 for mask in masked):
        raise ArtFlowError(f"One style's mask covers everything, and leaves nothing for the others. {_HOW_TO_PAINT}")
    given = checked_masks(masked) + checked_masks(overall)
    size, span = max(map(size_of, given)), range(max(map(len, given)))
    alike = [take(resize(mask.cpu(), size), span) for mask in given]
    limit = 1 if overall is None else alike.pop()
    rest = (1 - torch.stack(alike).sum(0)).clamp_min(0)
    return [(rest if mask is None else alike.pop(0)) * limit for mask in own]
