"""Which device and precision to use."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..controls import PRECISIONS
from ..errors import ArtFlowError, blaming, require_choice

_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def choose_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    with blaming(f"device {name}", "cannot be used", RuntimeError, AssertionError, ImportError):
        device = torch.empty(0, device=name).device
    if device.type == "meta":
        raise ArtFlowError("device meta: cannot compute")
    return device


def half_precision(device: torch.device, for_training: bool = False) -> torch.dtype:
    """The half type that the hardware has instructions for, or else float32: emulation is far slower."""
    if device.type == "cpu":
        return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    if device.type != "cuda":
        return torch.float16
    generation = torch.cuda.get_device_capability(device)[0]
    if for_training and generation >= 8:
        return torch.bfloat16
    return torch.float16 if generation >= 7 else torch.float32


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    require_choice("precision", name, PRECISIONS)
    return half_precision(device) if name == "auto" else _DTYPES[name]


@contextmanager
def exact_float32(device: torch.device) -> Iterator[None]:
    """Without cuDNN's TF32, a caller's autocast or autotuning, which would spoil reversal or repeatability."""
    cudnn = torch.backends.cudnn
    with torch.autocast(device.type, enabled=False), torch.no_grad():
        if device.type == "cuda":
            with cudnn.flags(enabled=cudnn.enabled, benchmark=False, deterministic=True, allow_tf32=False):
                yield
        else:
            yield
