"""Fits and other long work: a few threads, and a bounded queue for them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, TypeVar

from betaline.api.scheduling.reservations import Reservation
from betaline.errors import UnavailableError
from betaline.runtime.progress import Supervisor
from betaline.settings import Settings
from betaline.store.jobs import INTERRUPTED

Result = TypeVar("Result")


class LongWork:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._threads = ThreadPoolExecutor(settings.concurrent_fits, "betaline-long")
        self._places = threading.Semaphore(settings.concurrent_fits + settings.queued_fits)
        self._supervisors: dict[Future[Any], Supervisor] = {}

    def check_room(self) -> None:
        """Before the body is read. No place is kept meanwhile, or slow uploads could hold them all."""
        self.admit()
        self.leave()

    def admit(self) -> None:
        """Take a place. The caller then has to `leave`."""
        if not self._places.acquire(blocking=False):
            settings = self._settings
            detail = (
                f"The server is busy: {settings.concurrent_fits} long request(s) may run (BETALINE_CONCURRENT_FITS) "
                f"and {settings.queued_fits} wait (BETALINE_QUEUED_FITS). Try again shortly."
            )
            raise UnavailableError("overloaded", detail)

    def leave(self) -> None:
        self._places.release()

    def submit(self, work: Callable[[], Result], reservation: Reservation) -> Future[Result]:
        future = self._threads.submit(copy_context().run, reservation.run, work)
        self._supervisors[future] = reservation.supervisor
        future.add_done_callback(self._supervisors.pop)
        return future

    def close(self) -> None:
        """Let what is under way finish, for a while."""
        wait(list(self._supervisors), self._settings.drain_seconds)
        for supervisor in list(self._supervisors.values()):
            supervisor.stop = UnavailableError(str(INTERRUPTED["code"]), str(INTERRUPTED["detail"]))
        self._threads.shutdown()
