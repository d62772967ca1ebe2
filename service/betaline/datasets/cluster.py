"""Run work on a Dask cluster. It needs this release of Betaline and of Python, and the same view of the store."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pkgutil import resolve_name
from platform import python_version_tuple
from time import monotonic
from typing import Any
from uuid import uuid4

from betaline import __version__
from betaline.errors import UnavailableError, missing_extra
from betaline.runtime.allocator import keep_freed_memory
from betaline.runtime.progress import checkpoint, tracked
from betaline.runtime.threads import Item, Result, run_alone

_MOST_TASKS = 64
_IMPORT_SECONDS = 10


class _Task:
    """Opaque to Dask, which would otherwise search its arguments for keys and take dataclasses apart."""

    def __init__(self, work: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.work = work
        self.items = items
        self.release = __version__

    def __call__(self) -> list[Any]:
        if self.release != __version__:  # on a worker that joined after the others were checked
            detail = f"A Dask worker has Betaline {__version__}, but the server has {self.release}."
            raise UnavailableError("cluster_unavailable", detail)
        keep_freed_memory()
        return [run_alone(self.work, item) for item in self.items]


def _run_on_worker(client: Any, address: str, *call: Any, **options: Any) -> Any:
    return client.run(*call, workers=[address], **options)[address]


class Cluster:
    """Connects on first use, and again after the scheduler was lost. Dask itself reruns a lost worker's tasks."""

    def __init__(self, address: str, wait_seconds: float) -> None:
        if find_spec("distributed") is None:
            raise missing_extra("dask", "dask_scheduler")
        self._address = address
        self._wait_seconds = wait_seconds
        self._client: Any = None
        self._checked: set[str] = set()  # the addresses of the scheduler and its workers
        self._lock = threading.Lock()

    def run(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        return tracked(self._results(work, items), len(items))

    def _results(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        size = -(-len(items) // _MOST_TASKS) or 1
        futures = []
        try:
            client = self._connected()
            self._has_workers(client)
            for start in range(0, len(items), size):
                task = _Task(work, items[start : start + size])
                futures.append(client.submit(task, key=f"betaline-{uuid4().hex}"))
            while futures:
                yield from self._result(client, futures.pop(0))
        except (OSError, CancelledError, ClosedClientError) as error:
            raise self._unavailable("cannot be reached, or the connection to it was lost") from error
        except KilledWorker as error:
            raise self._unavailable("lost several workers on one task, perhaps for want of memory") from error
        except ImportError as error:
            raise self._unavailable("has a worker that lacks Betaline or one of its extras") from error
        finally:
            futures.clear()  # Dask drops tasks that nobody waits for

    def _result(self, client: Any, future: Any) -> Any:
        staffed = asked = monotonic()
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=0.25)
            checkpoint()
            if client.status != "running":
                raise ConnectionError
            if monotonic() > asked + 1:
                asked = monotonic()
                staffed = asked if self._has_workers(client) else staffed
            if asked > staffed + self._wait_seconds:
                raise self._unavailable(f"has had no worker for {self._wait_seconds:g} seconds")

    def _connected(self) -> Any:
        from distributed import Client

        with self._lock:
            if self._client is None or self._client.status != "running":
                self.close()
                patience = min(self._wait_seconds, 5)
                self._client = Client(self._address, timeout=patience, set_as_default=False)  # type: ignore[no-untyped-call]
                self._checked.clear()
            if self._address not in self._checked:
                self._check("itself", self._client.run_on_scheduler)
                self._checked.add(self._address)
            return self._client

    def _has_workers(self, client: Any) -> bool:
        """Each is checked when it is first seen."""
        workers = client.sync(client.scheduler.ncores, callback_timeout=self._wait_seconds)
        for address in workers.keys() - self._checked:
            with suppress(OSError, KeyError):  # it has just left, and the others can do its work
                self._check("has a worker that", partial(_run_on_worker, client, address))
                self._checked.add(address)
        return bool(workers)

    def _check(self, who: str, run: Callable[..., Any]) -> None:
        """It calls only functions of the standard library, which go by name, and so run on any Python."""
        ask = partial(run, callback_timeout=max(self._wait_seconds, _IMPORT_SECONDS))
        python, own_python = (".".join(version[:2]) for version in (ask(python_version_tuple), python_version_tuple()))
        if python != own_python:
            raise self._unavailable(f"{who} runs Python {python}, but the server runs {own_python}")
        try:
            release = ask(resolve_name, "betaline:__version__")
        except ImportError as error:
            raise self._unavailable(f"{who} lacks Betaline. Install it there, with the server's extras") from error
        if release != __version__:
            raise self._unavailable(f"{who} has Betaline {release}, but the server has {__version__}")

    def _unavailable(self, fault: str) -> UnavailableError:
        return UnavailableError("cluster_unavailable", f"The Dask scheduler (BETALINE_DASK_SCHEDULER) {fault}.")

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(OSError):
                client.close(timeout=2)
