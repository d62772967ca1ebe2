"""Fits and other long work: a few threads, and a bounded queue for them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, TypeVar

from betaline.engine.supervision import Watch
from betaline.errors import UnavailableError
from betaline.settings import Settings
from betaline.store.jobs import INTERRUPTED

Result = TypeVar("Result")


class LongWork:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._threads = ThreadPoolExecutor(settings.concurrent_fits, "betaline-long")
        self._places = threading.Semaphore(settings.concurrent_fits + settings.queued_fits)
        self._watches: dict[Future[Any], Watch] = {}

    def admit(self) -> None:
        """Take a place, before the body is read. The caller then has to `leave`."""
        if not self._places.acquire(blocking=False):
            settings = self._settings
            detail = (
                f"The server is busy: {settings.concurrent_fits} long request(s) may run (BETALINE_CONCURRENT_FITS) "
                f"and {settings.queued_fits} wait (BETALINE_QUEUED_FITS). Try again shortly."
            )
            raise UnavailableError("overloaded", detail)

    def leave(self) -> None:
        self._places.release()

    def submit(self, work: Callable[[], Result], watch: Watch) -> Future[Result]:
        def watched() -> Result:
            watch.begin()
            return work()

        future = self._threads.submit(copy_context().run, watched)
        self._watches[future] = watch
        future.add_done_callback(self._watches.pop)
        return future

    def close(self) -> None:
        """Let what is under way finish, for a while."""
        wait(list(self._watches), self._settings.drain_seconds)
        for watch in list(self._watches.values()):
            watch.stop = UnavailableError(str(INTERRUPTED["code"]), str(INTERRUPTED["detail"]))
        self._threads.shutdown()
