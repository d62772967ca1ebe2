"""Run this process's jobs, keep their leases alive, write served rows, and clear away what is stale."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

from betaline.api.responses.problems import problem_document
from betaline.api.scheduling.long_work import LongWork
from betaline.api.scheduling.reservations import Reservation, let_go_of_frames
from betaline.api.telemetry.logs import failure_of, log
from betaline.api.telemetry.metrics import Metrics
from betaline.datasets.erasure import Eraser
from betaline.datasets.served.recorder import FLUSH_SECONDS
from betaline.datasets.served.upkeep import Upkeep
from betaline.errors import UnavailableError
from betaline.operations.datasets.catalog import unless_deleted
from betaline.operations.jobs import Ticket
from betaline.operations.services import Services
from betaline.runtime.budget import MemoryBudget
from betaline.runtime.progress import Supervisor, checkpoint
from betaline.store.jobs import Job, cancelled

JobWork = Callable[[Ticket], object]


@dataclass(frozen=True)
class StoringWork:
    """Work that writes to the store, although its kind of job need not. Only a key that may write can cancel it."""

    run: JobWork

    def __call__(self, ticket: Ticket) -> object:
        return self.run(ticket)


class JobRunner:
    def __init__(self, services: Services, long_work: LongWork, budget: MemoryBudget, metrics: Metrics) -> None:
        self._store, self._settings = services.store, services.settings
        self._long_work, self._metrics = long_work, metrics
        self._budget = budget
        self._active: dict[str, tuple[Supervisor, Future[None]]] = {}
        self._closing = threading.Event()
        self._eraser = Eraser(services, services.read)
        self._upkeep = Upkeep(services.store)
        services.recorder.count = lambda state, rows: metrics.served.labels(state).inc(rows)
        services.recorder.report = lambda error: log("recording_failed", "error", **failure_of(error))
        settings = self._settings
        chores = {
            self._renew: min(settings.job_lease_seconds / 4, 0.5),
            self._forget: min(settings.job_result_seconds, 60),
            services.forget_deleted: 15,
            self._remove_orphans: 3600,
            self._erase: 10,
            services.recorder.flush: FLUSH_SECONDS,
            self._tidy_records: 3,
            budget.tidy_when_idle: 1,
        }
        self._threads = [threading.Thread(target=self._repeat, args=chore, daemon=True) for chore in chores.items()]
        for thread in self._threads:
            thread.start()

    def start(self, kind: str, chosen: str, work: JobWork, afterwards: Callable[[], object]) -> Job:
        """Unless this raises, `afterwards` runs however the job ends."""
        job = self._store.jobs.add(kind, stores=isinstance(work, StoringWork))
        supervisor = Supervisor(self._settings.max_fit_seconds)
        reservation = Reservation(self._budget, supervisor)
        future = self._long_work.submit(lambda: self._run(job, Ticket(self._store, job.id, chosen), work), reservation)
        self._active[job.id] = supervisor, future

        def ended(_: object) -> None:
            del self._active[job.id]
            reservation.close()
            afterwards()
            if future.cancelled():
                self._report(job, "cancelled")

        future.add_done_callback(ended)
        return job

    async def wait_for(self, job_id: str, seconds: float) -> None:
        """Until the job ends, for at most so long. One that another process runs is not waited for."""
        if seconds and (active := self._active.get(job_id)):
            await asyncio.wait([asyncio.wrap_future(active[1])], timeout=seconds)

    def cancel(self, job_id: str) -> None:
        """From then on the job can store nothing. Another process that runs it stops when it next renews its lease."""
        self._store.jobs.end(job_id, "cancelled", {})
        self._stop(job_id)

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join(10)

    def _stop(self, job_id: str) -> None:
        if active := self._active.get(job_id):
            active[0].stop = cancelled()
            active[1].cancel()

    def _run(self, job: Job, ticket: Ticket, work: JobWork) -> None:
        try:
            checkpoint()
            if not self._store.jobs.start(job.id):
                raise cancelled()
            work(ticket)
        except Exception as error:
            let_go_of_frames(error)
            problem = problem_document(unless_deleted(self._store, error))
            with suppress(UnavailableError):  # then its lease runs out instead
                self._store.jobs.end(job.id, "failed", problem)
            state = "cancelled" if problem["code"] == cancelled().code else "failed"
            self._report(job, state, code=problem["code"], **(failure_of(error) if problem["status"] == 500 else {}))
        else:
            self._report(job, "succeeded")

    def _report(self, job: Job, state: str, **fields: object) -> None:
        self._metrics.jobs.labels(job.kind, state).inc()
        log("job", "error" if "stack" in fields else "info", job=job.id, kind=job.kind, state=state, **fields)

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while True:
            try:
                with suppress(UnavailableError):
                    chore()
            except Exception as error:
                log("failure", "error", **failure_of(error))
            if self._closing.wait(seconds):
                return

    def _renew(self) -> None:
        if progress := {job_id: supervisor.progress for job_id, (supervisor, _) in self._active.copy().items()}:
            for job_id in self._store.jobs.renew(progress):
                self._stop(job_id)

    def _forget(self) -> None:
        self._store.files.delete(*self._store.jobs.forget_expired())

    def _erase(self) -> None:
        self._eraser.run(lambda version, error: log("erasure_failed", "error", model=version.ref, message=str(error)))

    def _tidy_records(self) -> None:
        self._upkeep.run(lambda name, error: log("record_damaged", "error", model=name, message=str(error)))

    def _remove_orphans(self) -> None:
        if orphans := self._store.orphans(self._settings.orphan_seconds):
            self._store.files.delete(*orphans)
            log("orphans_removed", count=len(orphans))
