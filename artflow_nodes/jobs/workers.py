"""Overlapping work in threads, and spreading it over devices or a Ray cluster."""

import multiprocessing
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any, TypeVar

import torch

from ..errors import ArtFlowError, blaming

Item = TypeVar("Item")
Result = TypeVar("Result")
_END: Any = object()
_SETTING_THREADS = threading.Lock()
_own_device = "auto"


def _as_completed(submit: Callable[[Item], Future[Result]], items: Iterable[Item], depth: int) -> Iterator[Result]:
    waiting = iter(items)
    pending = set(map(submit, islice(waiting, depth)))
    while pending:
        done, pending = wait(pending, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in done)
        pending.update(map(submit, islice(waiting, len(done))))


def _keep_to_one_core(usual: int) -> None:
    """A second team of OpenMP threads stops the first from spinning, which slows the model by a third or more."""
    with _SETTING_THREADS:
        torch.get_num_threads()  # Runs torch's set-up for this thread now, or it would undo the next line.
        torch.set_num_threads(1)
        # That also became the default for threads yet to start, which only another thread can put back.
        restorer = threading.Thread(target=torch.set_num_threads, args=[usual])
        restorer.start()
        restorer.join()


def threaded(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, depth: int
) -> Generator[Result, None, None]:
    """`map` in helper threads, in order, with at most `depth` items in hand. The model stays in the caller's."""
    pool = ThreadPoolExecutor(threads, initializer=_keep_to_one_core, initargs=(torch.get_num_threads(),))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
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
        """Calls `function(item, device)` in other processes, and gives the results as they come."""
        return self._on_ray(function, items) if self.ray is not None else self._locally(function, items)

    def _locally(self, function: Callable[[Item, str], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        context, count = multiprocessing.get_context("spawn"), len(self.devices)
        unclaimed = context.SimpleQueue()
        for device in self.devices:
            unclaimed.put(device)
        pool = ProcessPoolExecutor(count, context, _claim, (unclaimed, max(1, torch.get_num_threads() // count)))
        try:
            with blaming("a worker", "died; run the command again to go on", BrokenProcessPool):
                yield from _as_completed(lambda item: pool.submit(_on_own_device, function, item), items, 2 * count)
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
            yield from _as_completed(
                lambda item: task.remote(function, item).future(), items, 2 * int(resources["CPU"])
            )
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise ArtFlowError(f"Ray failed ({type(error).__name__}); run the command again to go on") from error


def _on_cpu(function: Callable[[Item, str], Result], item: Item) -> Result:
    return function(item, "cpu")
