"""One pool of threads that all computations share, so that concurrent fits do not fight over cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "betaline-engine"
_pool = ThreadPoolExecutor(os.cpu_count(), _THREAD_NAME)


def use_threads(count: int) -> None:
    global _pool
    _pool = ThreadPoolExecutor(count, _THREAD_NAME)


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Results in the order of the items, so that sums do not depend on the number of threads."""

    def quietly(item: Item) -> Result:
        with np.errstate(all="ignore"):
            return work(item)

    # A pool thread that waited for the pool could deadlock it.
    if len(items) < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        return map(quietly, items)
    return _pool.map(quietly, items)
