"""The parent of several workers, which replaces those that die."""

from collections.abc import Callable
from socket import socket

from uvicorn import Config
from uvicorn.supervisors.multiprocess import Multiprocess, Process

from betaline.api.telemetry.logs import log
from betaline.errors import UnavailableError

_MOST_FAILED_STARTS = 3  # for each worker; one proves nothing, as the database may have gone and come back


class WorkerPool(Multiprocess):
    """uvicorn's own ends the server when a replacement cannot start, as none can while the store is down."""

    def __init__(self, config: Config, sockets: list[socket], open_store: Callable[[], None]) -> None:
        super().__init__(config, sockets)
        self._open_store = open_store
        self._failed_starts = 0
        self._outage: str | None = None

    @property
    def has_failed(self) -> bool:
        return self._failed_starts >= _MOST_FAILED_STARTS * self.processes_num

    def keep_subprocess_alive(self) -> None:
        """uvicorn calls this twice a second."""
        if self.should_exit.is_set():
            return
        patience = self.config.timeout_worker_healthcheck
        dead = [place for place, worker in enumerate(self.processes) if not worker.is_alive(patience)]
        for place in dead:
            self.processes[place].kill()  # it may only hang
        if not dead:
            if self._failed_starts and all(worker.is_ready() for worker in self.processes):
                self._failed_starts = 0
        elif not self._is_store_down():
            for place in dead:
                self._replace(place)

    def _is_store_down(self) -> bool:
        outage = None
        try:
            self._open_store()
        except UnavailableError as error:
            if error.code == "store_unavailable":  # any other will not pass, and the replacement fails on it
                outage = error.detail
        if outage and outage != self._outage:
            log("worker_awaits_store", "error", message=outage)
        self._outage = outage
        return outage is not None

    def _replace(self, place: int) -> None:
        worker = self.processes[place]
        worker.join()
        log("worker_died", "error", pid=worker.pid, exit_code=worker.exitcode)
        if (worker.exitcode or 0) > 0:  # a signal gives a negative one
            self._failed_starts += 1
        if self.has_failed:
            self.should_exit.set()
            return
        self.processes[place] = Process(self.config, self.sockets)
        self.processes[place].start()
