"""A function as a CUDA graph. A frame or a training step is thousands of small kernels, too many for Python."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

_WARM_UP_CALLS = 2


def tensors_in(values: object) -> list[Tensor]:
    """From tuples, lists and dictionaries, however nested."""
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


class _Reads(TorchFunctionMode):
    """Notes the memory that torch's functions are given, without keeping any of it alive."""

    def __init__(self) -> None:
        super().__init__()
        self.storages: weakref.WeakValueDictionary[int, torch.UntypedStorage] = weakref.WeakValueDictionary()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for tensor in tensors_in((args, kwargs)):
            self.storages[id(tensor.untyped_storage())] = tensor.untyped_storage()
        return function(*args, **(kwargs or {}))


class Recording[Result]:
    """Stands for `function` on arguments like these: their tensors may hold other values, and all else is fixed.

    The function must never wait for the device. Each call overwrites the last result, of this recording and of any
    other that has the same `pool` of memory.
    """

    def __init__(self, function: Callable[..., Result], *arguments: object, pool: Any = None) -> None:
        arguments = tree_map_only(Tensor, Tensor.clone, arguments)
        self.inputs, self.graph, stream = tensors_in(arguments), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        # CUDA's libraries set themselves up on first use, and so do our caches. Neither can be recorded.
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_CALLS):
                function(*arguments)
        with torch.cuda.graph(self.graph, pool, stream, capture_error_mode="thread_local"), _Reads() as reads:
            self.result = function(*arguments)
        # A graph holds only addresses, which would go stale if a cache dropped a table or the host moved the model.
        self.kept = list(reads.storages.values())

    def __call__(self, *arguments: object) -> Result:
        """Only the tensors among the arguments count, in their order."""
        for recorded, new in zip(self.inputs, tensors_in(arguments), strict=True):
            recorded.copy_(new)
        self.graph.replay()
        return self.result
