"""Stand-ins for CUDA and MPS. The CPU does the arithmetic, and each storage remembers where it would have been.

They refuse what the real device refuses or is known to get wrong. They know nothing of kernels or streams.
"""

import threading
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from artflow_nodes.engine import replays
from artflow_nodes.engine.recording import tensors_in

CPU = torch.device("cpu")
# These take tensors from any two devices.
_MIXING = {"copy_", "expand_as", "view_as", "_has_compatible_shallow_copy_type", "__set__"}
_WAITING = {"item", "tolist", "__float__", "__int__", "__bool__", "equal", "nonzero"}
_MOST_ANTIALIASED_SHRINK = 94


def place_of(tensor):
    return getattr(tensor.untyped_storage(), "place", CPU)


def _numbered(device):
    device = torch.device(device)
    return device if device.type == "cpu" else torch.device(device.type, device.index or 0)


def _tensors(value):
    if isinstance(value, list | tuple):
        return [tensor for each in value for tensor in _tensors(each)]
    return [value] if isinstance(value, Tensor) else []


def _put(tensor, place):
    if place.type == "mps" and tensor.dtype == torch.float64:
        raise TypeError("MPS has no float64")
    if place != CPU:
        tensor.untyped_storage().place = place
    return tensor


def _require_one_place(name, args, tensors):
    if name in ("__getitem__", "__setitem__"):
        mixed = place_of(args[0]) == CPU and any(place_of(index) != CPU for index in _tensors(args[1]))
    else:
        changes_cpu_tensor = name.endswith("_") and not name.endswith("__") and place_of(tensors[0]) == CPU
        mixed = changes_cpu_tensor or any(place_of(tensor) == CPU and tensor.ndim for tensor in tensors)
    if mixed:
        raise RuntimeError(f"{name}: expected all tensors to be on the same device")


def _require_supported(name, place, args, kwargs):
    if name in ("numpy", "__array__"):
        raise TypeError(f"cannot convert a {place} tensor to numpy")
    if name == "interpolate" and args[0].dtype == torch.uint8 and not kwargs["mode"].startswith("nearest"):
        raise RuntimeError("uint8 can be interpolated only on a CPU")
    if name == "interpolate" and kwargs["antialias"]:
        shrink = max(have / want for have, want in zip(args[0].shape[2:], kwargs["size"], strict=True))
        if place.type == "mps" or shrink > _MOST_ANTIALIASED_SHRINK:
            raise RuntimeError(f"{place} cannot antialias this")
    if name == "conv2d" and place.type == "mps" and not args[1].is_contiguous():
        raise AssertionError("MPS misreads weights that are not contiguous")
    if (generator := kwargs.get("generator")) is not None and generator.device == CPU:
        raise RuntimeError(f"{name}: expected a generator on {place}")


class Pretence(TorchFunctionMode):
    """`spoil(name, tensor)` may change each result on the device, as a faulty card would. `waits` are this thread's."""

    def __init__(self):
        super().__init__()
        self.spoil, self.replays, self.card_name = None, 0, "Pretend RTX 3060"
        self._waits = Counter()

    @property
    def waits(self):
        return self._waits[threading.get_ident()]

    @waits.setter
    def waits(self, count):
        self._waits[threading.get_ident()] = count

    def _moved(self, tensor, targets, kwargs):
        place, dtype = place_of(tensor), kwargs.pop("dtype", None) or tensor.dtype
        for target in (*targets, kwargs.pop("device", None)):
            if isinstance(target, Tensor):
                place, dtype = place_of(target), target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif isinstance(target, str | torch.device):
                place = _numbered(target)
        moves = place != place_of(tensor)
        if moves and place.type == "mps" and dtype != tensor.dtype and tensor.requires_grad:
            raise AssertionError("MPS cannot differentiate a move and a cast in one call")
        self.waits += moves and place == CPU
        return _put(tensor.to(dtype, **{**kwargs, "copy": moves or kwargs.get("copy", False)}), place)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            attribute = function.__self__.__name__
            if attribute in ("is_cpu", "is_cuda", "is_mps"):
                return attribute == f"is_{place_of(args[0]).type}"
            return place_of(args[0]) if attribute == "device" else function(*args)
        if name in ("to", "cpu"):
            return self._moved(args[0], args[1:] if name == "to" else [CPU], kwargs)
        if name == "pin_memory":
            return args[0].clone()
        if name in _MIXING:
            return function(*args, **kwargs)
        tensors = _tensors([*args, *kwargs.values()])
        place = next((place for tensor in tensors if (place := place_of(tensor)) != CPU), CPU)
        if place != CPU:
            _require_one_place(name, args, tensors)
            self.waits += name in _WAITING
        if kwargs.get("device") is not None:
            place, kwargs["device"] = _numbered(kwargs["device"]), CPU
        if place == CPU:
            return function(*args, **kwargs)
        _require_supported(name, place, args, kwargs)
        result = function(*args, **kwargs)
        for tensor in _tensors(result):
            _put(tensor, place)
            if self.spoil:
                self.spoil(name, tensor)
        return result


class PretendRecording:
    """Like a CUDA graph, it cannot wait, takes nothing new but the values of tensors, and reuses its result."""

    def __init__(self, pretence, function, *arguments, pool):
        self.pretence, self.function = pretence, function
        self.arguments = tree_map_only(Tensor, Tensor.clone, arguments)
        self.result = function(*tree_map_only(Tensor, Tensor.clone, arguments))

    def __call__(self, *arguments):
        waits, self.pretence.replays = self.pretence.waits, self.pretence.replays + 1
        for recorded, new in zip(tensors_in(self.arguments), tensors_in(arguments), strict=True):
            recorded.copy_(new)
        for kept, new in zip(tensors_in(self.result), tensors_in(self.function(*self.arguments)), strict=True):
            kept.copy_(new)
        assert self.pretence.waits == waits, f"{self.function.__name__} waits for the device"
        return self.result


@contextmanager
def pretending(kind):
    """As if this machine had one device of this kind, "cuda" or "mps"."""
    pretence, run_thread, move_module = Pretence(), threading.Thread.run, torch.nn.Module.to

    def run_pretending(thread):
        with pretence:
            run_thread(thread)

    def move(module, *targets, **options):
        if any(isinstance(target, str | torch.device) for target in targets):
            return module._apply(lambda tensor: tensor.to(*targets, **options))
        return move_module(module, *targets, **options)

    def card(_=None):
        return SimpleNamespace(name=pretence.card_name, major=7, minor=5, total_memory=8 << 30)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: kind == "cuda")
        patch.setattr(torch.cuda, "device_count", lambda: int(kind == "cuda"))
        patch.setattr(torch.cuda, "get_device_properties", card)
        patch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: True)
        patch.setattr(torch.cuda, "graph_pool_handle", object)
        patch.setattr(torch.cuda, "device_of", nullcontext)
        patch.setattr(replays, "Recording", partial(PretendRecording, pretence))
        patch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        patch.setattr(torch.nn.Module, "to", move)
        patch.setattr(threading.Thread, "run", run_pretending)
        with pretence:
            yield pretence
