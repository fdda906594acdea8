"""Telling the user where the work is done."""

import shutil
from typing import TYPE_CHECKING

from .common import notify

if TYPE_CHECKING:
    from ..jobs import Workers


def cpu_only_hint() -> str | None:
    """On Windows, a plain `pip install torch` gives a build that cannot use a graphics card."""
    import torch

    if torch.version.cuda or torch.version.hip or not shutil.which("nvidia-smi"):
        return None
    return (
        "this computer has an NVIDIA card, but this torch is built for CPUs only; "
        "install a CUDA build from https://pytorch.org/get-started/locally/"
    )


def name_device(name: str) -> None:
    import torch

    from ..engine.hardware import choose_device

    device = choose_device(name)
    card = f" ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else ""
    notify(f"device: {device}{card}")
    if name == "auto" and (hint := cpu_only_hint()):
        notify(hint)


def name_workers(workers: "Workers") -> None:
    if workers.ray is not None:
        notify(f"device: the Ray cluster ({workers.ray})")
    elif workers.several:
        notify(f"device: {', '.join(workers.devices)}")
    else:
        name_device(workers.devices[0])
