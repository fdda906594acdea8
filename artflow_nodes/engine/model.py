"""A loaded model, and the latents that it makes."""

import logging
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

from ..disk import shipped_models
from ..errors import ArtFlowError, blaming
from ..flow.checkpoint import Checkpoint, load_checkpoint
from ..pictures import Size, checked, size_of, to_float
from .checking import fault_of
from .engine import Engine
from .hardware import choose_device, choose_precision
from .layers import FloatCoupling


@dataclass(frozen=True)
class Latent:
    """`values` is (N, C, H / stride, W / stride), rounded up."""

    values: Tensor
    size: Size
    alpha: Tensor | None
    model: str


@cache
def shipped_name(identity: str) -> str | None:
    """The name of the shipped model that has this identity."""
    return next((name for name in shipped_models() if load_checkpoint(name).identity == identity), None)


class Model(nn.Module):
    """A PFN, frozen. `engine` styles; `exact` serves round trips, in float32 unless a precision was named."""

    # Why it is not on the device, or in the precision, that was asked for.
    notice: str | None = None

    def __init__(self, checkpoint: Checkpoint, device: torch.device, precision: str, name: str) -> None:
        super().__init__()
        self.identity, self.method, self.name = checkpoint.identity, checkpoint.method, name
        # Couplings start at zero. If none has moved, nothing that was trained on pictures is used with this model.
        steps = (step for block in checkpoint.network.levels for step in block.steps)
        self.is_learned = any(step.coupling.conv3.weight.any() for step in steps)
        dtype = choose_precision(precision, device, checkpoint.network.architecture.int8)
        self.precision = str(dtype).removeprefix("torch.")  # Of the couplings, as reports name it.
        in_floats = FloatCoupling
        if device.type == "cuda" and dtype != torch.float32 and os.environ.get("ARTFLOW_FUSED") == "1":
            from .fused import FusedCoupling

            in_floats = FusedCoupling
        self.engine = Engine(checkpoint.network, dtype, in_floats)
        self.float32 = self.engine if dtype == torch.float32 else Engine(checkpoint.network, torch.float32)
        self.exact = self.float32 if precision == "auto" else self.engine

    def require_own(self, identity: str, subject: object) -> None:
        if identity != self.identity:
            theirs = shipped_name(identity) or "one that is not shipped"
            raise ArtFlowError(f"{subject} was made with another model ({theirs}, not {self.name})")

    @property
    def pixel_device(self) -> torch.device:
        """Where pictures are resized and finished. MPS lacks some of those operations, so it only runs networks."""
        place = self.engine.place
        return place if place.type == "cuda" else torch.device("cpu")

    def project(self, image: Tensor) -> Latent:
        """The latent of (N, 3 or 4, H, W) pictures, in 0..1 or uint8. Nothing is lost.

        >>> pfn, picture = load_pfn("fast"), torch.rand(1, 3, 30, 41)
        >>> latent = pfn.project(picture)
        >>> tuple(latent.values.shape)
        (1, 48, 8, 11)
        >>> torch.allclose(pfn.reverse(latent).cpu(), picture, atol=1e-3)
        True
        """
        image = checked(image)
        alpha = to_float(image[:, 3:]).clone() if image.shape[1] == 4 else None
        values = self.exact.within_memory(lambda: self.exact.project(image[:, :3]))
        return Latent(values, size_of(image), alpha, self.identity)

    def reverse(self, latent: Latent) -> Tensor:
        """The pictures of a latent, in float32 on the model's device, not clamped. `project` has an example."""
        self.require_own(latent.model, "the latent")
        engine, (height, width) = self.exact, latent.size
        padded = engine.within_memory(
            lambda: engine.reverse_in_place(latent.values.to(engine.place, torch.float32, copy=True))
        )
        image = padded[:, :, :height, :width]
        return image if latent.alpha is None else torch.cat([image, latent.alpha.to(image)], 1)


def load_pfn(model: str | Path = "fast", device: str | torch.device = "auto", precision: str = "auto") -> Model:
    """Load a shipped model by its name, or a model file. `precision` is "auto", "fp32", "fp16" or "bf16".

    A GPU is first checked against the CPU on a tiny picture. If they differ, the model steps down to float32, or
    to the CPU, and logs a warning.

    >>> load_pfn("rich", device="cpu").method
    'decorator'
    """
    place, checkpoint, notice = choose_device(device), load_checkpoint(model), None

    def frozen(place: torch.device, precision: str) -> Model:
        with blaming(model, "has a layer that cannot be inverted", torch.linalg.LinAlgError):
            return Model(checkpoint, place, precision, Path(model).stem).to(place)

    pfn = frozen(place, precision)
    if place.type == "cpu":
        return pfn
    if fault := fault_of(pfn.float32, checkpoint.network):
        pfn, notice = frozen(torch.device("cpu"), "auto"), f"{place} {fault} in float32, so the CPU is used"
    elif pfn.engine is not pfn.float32 and (fault := fault_of(pfn.engine, checkpoint.network)):
        pfn, notice = frozen(place, "fp32"), f"{place} {fault} in {pfn.precision}, so float32 is used"
    if notice:
        pfn.notice = notice
        logging.getLogger("artflow").warning(notice)
    return pfn
