"""An engine that replays CUDA graphs when frames of one size keep coming. Opt-in: see docs/speed.md."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..flow.pfn import PFN
from .engine import Engine
from .fused import FusedCoupling


class _Replay:
    """Runs eagerly the first time it sees a shape, which also compiles the kernels, and records the second."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self.function = function
        self.key: object = None
        self.recording: tuple[torch.cuda.CUDAGraph, Tensor, Tensor] | None = None

    def __call__(self, x: Tensor, weights: Tensor) -> Tensor:
        # A graph holds addresses, which go stale when the host moves the model.
        key = (x.shape, x.dtype, weights.data_ptr())
        if key != self.key:
            self.key, self.recording = key, None
            return self.function(x)
        with torch.cuda.device(weights.device), torch.inference_mode():
            if self.recording is None:
                graph, source = torch.cuda.CUDAGraph(), x.to(weights.device, copy=True)
                with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                    self.recording = graph, source, self.function(source)
            graph, source, result = self.recording
            source.copy_(x, non_blocking=True)
            graph.replay()
        return result.clone()


class GraphedEngine(Engine):
    def __init__(self, network: PFN, dtype: torch.dtype) -> None:
        super().__init__(network, dtype, FusedCoupling)
        self._project, self._reverse = _Replay(super().project), _Replay(super().reverse_in_place)

    def project(self, pictures: Tensor) -> Tensor:
        return self._project(pictures, self.steps[0].mix.weight)

    def reverse_in_place(self, latent: Tensor) -> Tensor:
        return self._reverse(latent, self.steps[0].mix.weight)
