"""Overlapping reading and writing with painting, in threads."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat
from typing import Any, TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
_END: Any = object()
_SETTING_THREADS = threading.Lock()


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
