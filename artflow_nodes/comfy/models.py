"""Models that the host moves on and off its device."""

from functools import cache
from pathlib import Path

from comfy import model_management
from comfy.model_patcher import ModelPatcher

from ..disk import DEFAULT_MODEL
from ..engine.model import Model, load_pfn

# The two hidden layers of a full strip take 2 GiB in float32. Given less, the engine retries with thinner strips.
_WORKING_BYTES = 5 << 29


class HostedModel:
    """What a PFN socket carries."""

    def __init__(self, model: str | Path, precision: str = "auto") -> None:
        self.model = load_pfn(model, model_management.get_torch_device(), precision)
        # The CPU, if the host's device failed its check.
        self.device, idle = self.model.engine.place, model_management.unet_offload_device()
        self.patcher = ModelPatcher(self.model.to(idle), self.device, idle)

    def ready(self) -> Model:
        model_management.load_models_gpu([self.patcher], memory_required=_WORKING_BYTES, force_full_load=True)
        for engine in (self.model.engine, self.model.float32):
            engine.memory_share = 1.0
        # Under --novram the host leaves plain layers behind.
        return self.model if self.model.engine.place == self.device else self.model.to(self.device)


_loaded = cache(HostedModel)


def shipped(name: str | None = None) -> HostedModel:
    """For nodes with no Load PFN wired. It is loaded once, and the host takes it off the device when it needs room."""
    return _loaded(name or DEFAULT_MODEL)
