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


def has_onednn() -> bool:
    """Whether oneDNN's own convolutions can run, which they do on x86 CPUs from AVX2 on."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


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


def training_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it, and float32 elsewhere: float16 would need its loss scaled."""
    enabled = half_precision(device, for_training=True) == torch.bfloat16
    # A CUDA graph must record each cast of a weight, so none may come from a cache.
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def choose_precision(name: str, device: torch.device, trained_for_int8: bool = False) -> torch.dtype:
    """The type of the coupling networks. "auto" is the fastest that the model and the hardware allow."""
    require_choice("precision", name, PRECISIONS)
    if name != "auto":
        return _DTYPES[name]
    return torch.int8 if trained_for_int8 and device.type == "cpu" and has_onednn() else half_precision(device)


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
