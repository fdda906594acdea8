"""A training step as a CUDA graph. A step is thousands of small kernels, which Python cannot launch fast enough."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch.utils._pytree import tree_leaves

Result = TypeVar("Result")
_WARM_UP_CALLS = 2


class Recording(Generic[Result]):
    """Stands for `function` on batches shaped like `batch`, which it keeps. Each call overwrites the last result."""

    def __init__(self, function: Callable[[Any], Result], batch: Any) -> None:
        self.batch, self.graph, stream = batch, torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        # CUDA's libraries set themselves up on first use, which cannot be recorded.
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_CALLS):
                function(batch)
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.result = function(batch)

    def __call__(self, batch: Any) -> Result:
        for recorded, new in zip(tree_leaves(self.batch), tree_leaves(batch), strict=True):
            recorded.copy_(new)
        self.graph.replay()
        return self.result
