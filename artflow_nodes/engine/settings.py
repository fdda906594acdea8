"""Holding torch's global settings at exact values. A host shares them with other code, so they are put back."""

import threading
from collections.abc import Iterable
from typing import Any

import torch

Setting = tuple[Any, str, Any]


class Held:
    """Sets each (owner, name, value) from when the first thread enters until the last one leaves."""

    def __init__(self, *settings: Setting) -> None:
        self.settings, self.lock, self.users = settings, threading.Lock(), 0
        self.before: list[Setting] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.before = [(owner, name, getattr(owner, name)) for owner, name, _ in self.settings]
                _apply(self.settings)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                _apply(self.before)


def _apply(settings: Iterable[Setting]) -> None:
    for owner, name, value in settings:
        if getattr(owner, name) != value:
            setattr(owner, name, value)


_cudnn: Any = torch.backends.cudnn
_cublas: Any = torch.backends.cuda.matmul
_onednn: Any = torch.backends.mkldnn
_REPEATABLE = (_cudnn, "benchmark", False), (_cudnn, "deterministic", True)
# From torch 2.9, the older switches raise once anyone has used the newer ones.
if hasattr(torch.backends, "fp32_precision"):
    EXACT_CPU = Held((_onednn.conv, "fp32_precision", "ieee"), (_onednn.matmul, "fp32_precision", "ieee"))
    EXACT_CUDA = Held(*_REPEATABLE, (_cudnn.conv, "fp32_precision", "ieee"), (_cublas, "fp32_precision", "ieee"))
else:
    EXACT_CPU = Held()
    EXACT_CUDA = Held(*_REPEATABLE, (_cudnn, "allow_tf32", False), (_cublas, "allow_tf32", False))
