"""Spreading work over devices or a Ray cluster."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import torch

from ..errors import ArtFlowError, blaming

_RAY_RETRIES = 5
_own_device = "auto"


@dataclass(frozen=True)
class Workers:
    """`device` is one device, several with commas, or "all". `ray` is a cluster's address."""

    device: str = "auto"
    ray: str | None = None

    def __post_init__(self) -> None:
        if self.ray is not None and self.device not in ("auto", "all", "cuda", "cpu"):
            raise ArtFlowError(f"Ray hands out its own devices, so --device can be cuda or cpu, not {self.device}")

    @property
    def devices(self) -> list[str]:
        if self.device == "all":
            return [f"cuda:{index}" for index in range(torch.cuda.device_count())] or ["auto"]
        return self.device.split(",")

    @property
    def several(self) -> bool:
        return self.ray is not None or len(self.devices) > 1

    def count(self) -> int:
        """How many can work at once."""
        return len(self.devices) if self.ray is None else _cluster(self.ray, self.device)[1]

    def map[Item, Result](
        self, function: Callable[[Item, str], Result], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        """Calls `function(item, device)` in other processes, and gives the results as they come."""
        if self.ray is None:
            return _in_processes(self.devices, function, items)
        return _on_ray(self.ray, self.device, function, items)


def _in_processes[Item, Result](
    devices: list[str], function: Callable[[Item, str], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    context, count = multiprocessing.get_context("spawn"), len(devices)
    unclaimed = context.SimpleQueue()
    for device in devices:
        unclaimed.put(device)
    # The workers end when our end of this pipe closes, which the system sees to even if we are killed.
    lifeline, our_end = context.Pipe(duplex=False)
    threads = max(1, torch.get_num_threads() // count)
    pool = ProcessPoolExecutor(count, context, _start_worker, (unclaimed, lifeline, threads))
    waiting, pending = iter(items), set[Future[Result]]()
    try:
        with blaming("a worker", "died; run the command again to go on", BrokenProcessPool):
            while True:
                room = 2 * count - len(pending)
                pending |= {pool.submit(_on_own_device, function, item) for item in islice(waiting, room)}
                if not pending:
                    return
                done, pending = wait(pending, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
    finally:
        our_end.close()
        pool.shutdown(cancel_futures=True)


def _start_worker(unclaimed: Any, lifeline: Any, threads: int) -> None:
    global _own_device
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and is the parent's to handle.
    threading.Thread(target=_end_with, args=[lifeline], daemon=True).start()
    _own_device = unclaimed.get()
    torch.set_num_threads(threads)
    if _own_device.startswith("cuda:"):
        torch.cuda.set_device(_own_device)


def _end_with(lifeline: Any) -> None:
    try:
        multiprocessing.connection.wait([lifeline])
    finally:
        os._exit(1)


def _on_own_device[Item, Result](function: Callable[[Item, str], Result], item: Item) -> Result:
    return function(item, _own_device)


class _RayWorker:
    """An actor keeps one GPU for life. A plain task's process is reused, and CUDA ignores the next GPU it is given."""

    def ready(self) -> None:
        pass

    def call[Item, Result](self, function: Callable[[Item, str], Result], item: Item, device: str) -> Result:
        return function(item, device)


def _cluster(address: str, device: str) -> tuple[bool, int]:
    """Connects, and gives whether the workers go on GPUs and how many there is room for."""
    with blaming("--ray", "needs `pip install ray`", ImportError):
        import ray
    with blaming(f"--ray {address}", "cannot connect", ConnectionError, ValueError):
        ray.init(address, ignore_reinit_error=True, logging_level="ERROR")
    resources = ray.cluster_resources()
    on_gpus = bool(resources.get("GPU")) and device != "cpu"
    if device == "cuda" and not on_gpus:
        raise ArtFlowError(f"--ray {address}: the cluster has no GPU")
    return on_gpus, max(1, int(resources.get("GPU" if on_gpus else "CPU", 0)))


def _on_ray[Item, Result](
    address: str, device: str, function: Callable[[Item, str], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    on_gpus, count = _cluster(address, device)
    import ray

    # Ray restarts a worker that dies, and gives it its item again.
    kind = ray.remote(num_cpus=1, num_gpus=int(on_gpus), max_restarts=_RAY_RETRIES, max_task_retries=_RAY_RETRIES)
    worker = kind(_RayWorker)
    rest = iter(items)
    first = list(islice(rest, count))
    actors = [worker.remote() for _ in first]
    try:
        yield from _feed(actors, function, chain(first, rest), "cuda" if on_gpus else "cpu")
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise ArtFlowError(f"Ray failed ({type(error).__name__}); run the command again to go on") from error
    finally:
        for actor in actors:
            ray.kill(actor)


def _feed[Item, Result](
    actors: list[Any], function: Callable[[Item, str], Result], items: Iterable[Item], device: str
) -> Generator[Result, None, None]:
    """Gives items only to actors that have started, since other users of the cluster may hold the rest back."""
    import ray

    starting = {actor.ready.remote(): actor for actor in actors}
    working: dict[Any, Any] = {}
    for item in items:
        [answer], _ = ray.wait([*starting, *working])
        result = ray.get(answer)
        is_result = answer in working
        actor = (working if is_result else starting).pop(answer)
        working[actor.call.remote(function, item, device)] = actor
        if is_result:
            yield result
    unanswered = list(working)
    while unanswered:
        [answer], unanswered = ray.wait(unanswered)
        yield ray.get(answer)
