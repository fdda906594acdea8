"""The host's folders, devices, progress bar and tensor layout."""

import time
from collections.abc import Callable
from pathlib import Path

import folder_paths
from comfy import model_management
from comfy.model_patcher import ModelPatcher
from comfy.utils import ProgressBar
from torch import Tensor

from ..disk import WEIGHTS
from ..engine.model import Model, load_pfn
from ..pictures import resize, size_of, to_image
from ..styling.canvas import working_size

MODELS, STYLES = "artflow", "artflow_styles"
SAVED_STYLES, RESTORABLES = "artflow/styles", "artflow/restorable"
# Activations of the shipped models on a 4K frame, with room to spare. With less, strips get thinner.
_WORKING_BYTES = 1 << 30
_SECONDS_BETWEEN_PREVIEWS = 1.0


def register_folders() -> None:
    own = Path(folder_paths.models_dir, "artflow")
    saved = Path(folder_paths.get_output_directory(), SAVED_STYLES)
    for kind, folder in ((MODELS, own), (MODELS, WEIGHTS), (STYLES, own), (STYLES, saved)):
        folder_paths.add_model_folder_path(kind, str(folder))


def names_of(kind: str, suffix: str) -> list[str]:
    return [name for name in folder_paths.get_filename_list(kind) if name.lower().endswith(suffix)]


def path_of(kind: str, name: str) -> Path:
    return Path(folder_paths.get_full_path_or_raise(kind, name))


def new_output(folder: str, stem: str, suffix: str) -> Path:
    """Numbered as the host numbers its own."""
    place, _, number, _, _ = folder_paths.get_save_image_path(f"{folder}/{stem}", folder_paths.get_output_directory())
    return Path(place, f"{stem}_{number:05}_{suffix}")


class HostedModel:
    """A model that the host moves on and off its device."""

    def __init__(self, path: Path, precision: str) -> None:
        self.device, idle = model_management.get_torch_device(), model_management.unet_offload_device()
        self.model = load_pfn(path, self.device, precision).to(idle)
        self.patcher = ModelPatcher(self.model, self.device, idle)

    def ready(self) -> Model:
        model_management.load_models_gpu([self.patcher], memory_required=_WORKING_BYTES, force_full_load=True)
        for engine in (self.model.engine, self.model.float32):
            engine.memory_share = 1.0
        # Under --novram the host leaves plain layers behind.
        return self.model.to(self.device)


def from_host(image: Tensor) -> Tensor:
    return image.movedim(-1, 1)


def to_host(image: Tensor) -> Tensor:
    return image.movedim(1, -1).to(model_management.intermediate_device()).contiguous()


def real_mask(mask: Tensor | None) -> Tensor | None:
    """LoadImage gives 64x64 zeros when there is no mask."""
    return None if mask is None or (mask.shape[-2:] == (64, 64) and not mask.any()) else mask


def progress() -> Callable[..., None]:
    """Takes what is done, the total, and perhaps the latest picture. Raises when the user cancels."""
    bar, last_preview = ProgressBar(1), 0.0

    def report(done: int, total: int, picture: Tensor | None = None) -> None:
        nonlocal last_preview
        model_management.throw_exception_if_processing_interrupted()
        preview = None
        if picture is not None and time.monotonic() - last_preview > _SECONDS_BETWEEN_PREVIEWS:
            small = resize(picture[:, :3], working_size(size_of(picture), 1))
            preview, last_preview = ("JPEG", to_image(small), 512), time.monotonic()
        bar.update_absolute(done, total, preview)

    return report
