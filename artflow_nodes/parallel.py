"""Overlapping work in threads, and spreading it over devices or a Ray cluster."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from itertools import repeat
from typing import Any, TypeVar

import torch

from .errors import ArtFlowError, blaming

Item = TypeVar("Item")
Result = TypeVar("Result")
_END: Any = object()
_own_device = "auto"


def _in_order(submit: Callable[[Item], Future[Result]], items: Iterable[Item], depth: int) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(submit(item))
        if len(pending) > depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def threaded(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    depth: int,
    on_close: Callable[[], None] = lambda: None,
) -> Generator[Result, None, None]:
    """`map`, in order, with at most `depth` items in hand. `on_close` may tell running calls to give up."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from _in_order(lambda item: pool.submit(function, item), items, depth)
    finally:
        on_close()
        pool.shutdown(cancel_futures=True)


def ahead(items: Generator[Item, None, None], depth: int = 2) -> Generator[Item, None, None]:
    """Runs a generator in its own thread. Its errors surface here, and closing this closes it."""
    results = threaded(lambda _: next(items, _END), repeat(None), 1, depth)
    try:
        while (item := next(results)) is not _END:
            yield item
    finally:
        results.close()
        items.close()


def _claim(devices: Any, threads: int) -> None:
    global _own_device
    _own_device = devices.get()
    torch.set_num_threads(threads)
    if _own_device.startswith("cuda:"):
        torch.cuda.set_device(_own_device)


def _on_own_device(function: Callable[[Item, str], Result], item: Item) -> Result:
    return function(item, _own_device)


@dataclass(frozen=True)
class Workers:
    """`device` is one device, several with commas, or "all". `ray` is a cluster's address."""

    device: str = "auto"
    ray: str | None = None

    @property
    def devices(self) -> list[str]:
        if self.device == "all":
            return [f"cuda:{index}" for index in range(torch.cuda.device_count())] or ["auto"]
        return self.device.split(",")

    @property
    def several(self) -> bool:
        return self.ray is not None or len(self.devices) > 1

    def map(self, function: Callable[[Item, str], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        """Calls `function(item, device)` in other processes."""
        return self._on_ray(function, items) if self.ray is not None else self._locally(function, items)

    def _locally(self, function: Callable[[Item, str], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        context, count = multiprocessing.get_context("spawn"), len(self.devices)
        unclaimed = context.SimpleQueue()
        for device in self.devices:
            unclaimed.put(device)
        pool = ProcessPoolExecutor(count, context, _claim, (unclaimed, max(1, torch.get_num_threads() // count)))
        try:
            with blaming("a worker", "died; run the command again to go on", BrokenProcessPool):
                yield from _in_order(lambda item: pool.submit(_on_own_device, function, item), items, 16 * count)
        finally:
            pool.shutdown(cancel_futures=True)

    def _on_ray(self, function: Callable[[Item, str], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        with blaming("--ray", "needs `pip install ray`", ImportError):
            import ray
        with blaming(f"--ray {self.ray}", "cannot connect", ConnectionError, ValueError):
            ray.init(self.ray, ignore_reinit_error=True, logging_level="ERROR")
        resources = ray.cluster_resources()
        on_gpus = bool(resources.get("GPU")) and self.device != "cpu"
        # Ray runs a task again if its worker dies.
        task = ray.remote(num_gpus=int(on_gpus), max_calls=0, max_retries=5)(_on_own_device if on_gpus else _on_cpu)
        try:
            yield from _in_order(lambda item: task.remote(function, item).future(), items, 16 * int(resources["CPU"]))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise ArtFlowError(f"Ray failed ({type(error).__name__}); run the command again to go on") from error


def _on_cpu(function: Callable[[Item, str], Result], item: Item) -> Result:
    return function(item, "cpu")
