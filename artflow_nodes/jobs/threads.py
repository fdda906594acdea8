"""Overlapping reading and writing with painting, in threads."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import torch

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


@contextmanager
def on_half_the_cores() -> Iterator[None]:
    """For light work beside a codec. Between their tasks torch's threads spin, and keep the codec from its cores."""
    usual = torch.get_num_threads()
    torch.set_num_threads(max(1, usual // 2))
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def threaded[Item, Result](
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


def ahead[Item](items: Generator[Item, None, None], depth: int = 2) -> Generator[Item, None, None]:
    """Runs a generator in its own thread. Its errors surface here, and closing this closes it."""
    results = threaded(lambda _: next(items, _END), repeat(None), 1, depth)
    try:
        while (item := next(results)) is not _END:
            yield item
    finally:
        results.close()
        items.close()
