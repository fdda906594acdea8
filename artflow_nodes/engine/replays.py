"""Replaying the work that every frame of a clip repeats. This changes only the time taken, and only on CUDA."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, wraps
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from .recording import Recording

_MOST_KINDS = 48
# Larger tensors keep a GPU busy by themselves, and a recording would hold on to their memory.
_MOST_VALUES = 1 << 23
_IN_USE: ContextVar["Replays | None"] = ContextVar("replays", default=None)


@contextmanager
def replaying(replays: "Replays | None") -> Iterator[None]:
    """Meanwhile, this thread's `replayed` functions go through `replays`."""
    token = _IN_USE.set(replays)
    try:
        yield
    finally:
        _IN_USE.reset(token)


class Replays:
    """Records a kind of call the second time that it comes. The recordings' memory is freed with this object."""

    def __init__(self) -> None:
        self.kinds: dict[Hashable, Recording[Any] | None] = {}

    @cached_property
    def _pool(self) -> object:
        return torch.cuda.graph_pool_handle()

    def call[Result](self, function: Callable[..., Result], arguments: tuple[object, ...]) -> Result:
        leaves = tree_leaves(arguments)
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        if not all(each.is_cuda and each.numel() <= _MOST_VALUES for each in tensors):
            return function(*arguments)
        kind = (function, *((leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf for leaf in leaves))
        if kind not in self.kinds:
            if len(self.kinds) == _MOST_KINDS:  # A control that changes on every frame makes kinds that never return.
                self.kinds = {known: recording for known, recording in self.kinds.items() if recording}
            if len(self.kinds) < _MOST_KINDS:
                self.kinds[kind] = None
            return function(*arguments)
        with torch.cuda.device_of(tensors[0]), torch.inference_mode():
            recording = self.kinds[kind] = self.kinds[kind] or Recording(function, *arguments, pool=self._pool)
            result = recording(*tensors)
        return tree_map_only(Tensor, Tensor.clone, result)


def replayed[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Marks a function that never waits for the device, and whose only effect is the tensors that it returns.

    Its arguments are given by position. Those that are not tensors are hashable, and the same from frame to frame.
    """

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        replays = _IN_USE.get()
        if replays is None:
            return function(*arguments, **options)
        assert not options
        with replaying(None):  # The functions that it calls are part of its own recording.
            return replays.call(function, arguments)

    return call
