"""The host's tensor layout and progress bar."""

import time
from collections.abc import Callable

from comfy import model_management
from comfy.utils import ProgressBar
from torch import Tensor

from ..pictures import resize, size_of, to_image
from ..styling import working_size

_SECONDS_BETWEEN_PREVIEWS = 1.0
_PREVIEW_SIDE = 512


def from_host(image: Tensor) -> Tensor:
    return image.movedim(-1, 1)


def to_host(image: Tensor) -> Tensor:
    return image.movedim(1, -1).to(model_management.intermediate_device()).contiguous()


def progress() -> Callable[..., None]:
    """Takes what is done, the total, and perhaps the latest picture. Raises when the user cancels."""
    bar, last_preview = ProgressBar(1), 0.0

    def report(done: int, total: int, picture: Tensor | None = None) -> None:
        nonlocal last_preview
        model_management.throw_exception_if_processing_interrupted()
        preview = None
        if picture is not None and time.monotonic() - last_preview > _SECONDS_BETWEEN_PREVIEWS:
            small = resize(picture[:, :3], working_size(size_of(picture), 1))
            preview, last_preview = ("JPEG", to_image(small), _PREVIEW_SIDE), time.monotonic()
        bar.update_absolute(done, total, preview)

    return report
