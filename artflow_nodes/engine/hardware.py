"""Which device and precision to use."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from ..controls import PRECISIONS
from ..errors import ArtFlowError, blaming, require_choice
from .settings import EXACT_CPU, EXACT_CUDA

_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_WITH_AUTOCAST = ("cpu", "cuda", "mps", "xpu")
# The Turing cards that have no tensor cores. Their float16 convolutions can give NaN.
_BROKEN_FLOAT16 = re.compile(r"GTX 16|\bT\d{3,4}\b|MX[45]50|CMP 30HX")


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
        # The second is false when oneDNN is held to older instructions.
        has_bfloat16 = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return torch.bfloat16 if has_bfloat16 else torch.float32
    if device.type != "cuda":
        return torch.float16
    generation = torch.cuda.get_device_capability(device)[0]
    if for_training and generation >= 8:
        return torch.bfloat16
    works = generation >= 7 and not _BROKEN_FLOAT16.search(torch.cuda.get_device_name(device))
    return torch.float16 if works else torch.float32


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
    """Without TF32, a caller's autocast or autotuning, which would spoil reversal or repeatability."""
    # Making an autocast raises on devices that have none, such as DirectML.
    no_autocast = torch.autocast(device.type, enabled=False) if device.type in _WITH_AUTOCAST else nullcontext()
    with no_autocast, torch.no_grad(), EXACT_CPU, EXACT_CUDA if device.type == "cuda" else nullcontext():
        yield
