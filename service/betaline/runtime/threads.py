"""One pool of threads that all computations share, so that concurrent fits do not fight over cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

import numpy as np

from betaline import machine
from betaline.runtime.progress import tracked

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads = machine.cores()
_pool = ThreadPoolExecutor(_threads, "betaline-engine")
_local = threading.local()


class Runner(Protocol):
    """Works like `each`, perhaps on other machines."""

    def __call__(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]: ...


def use_threads(count: int) -> None:
    global _pool, _threads
    _pool = ThreadPoolExecutor(count, "betaline-engine")
    _threads = count


def thread_count() -> int:
    return _threads


def run_alone(work: Callable[[Item], Result], item: Item) -> Result:
    """On a thread that is already one of many, and so must not spread its work further."""
    _local.alone = True  # a pool thread that waited for the pool could also deadlock it
    return _quietly(work, item)


def _quietly(work: Callable[[Item], Result], item: Item) -> Result:
    with np.errstate(all="ignore"):
        return work(item)


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Results in the order of the items, so that sums do not depend on the number of threads."""
    if len(items) < 2 or getattr(_local, "alone", False):
        return tracked((_quietly(work, item) for item in items), len(items))
    return tracked(_on_pool(work, items), len(items))


def _on_pool(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Only a few items wait at a time, so that a long sweep lets other requests in."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(_pool.submit(run_alone, work, item))
            if len(pending) > 3 * _threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
