"""Where work runs. Each kind has threads of its own, so that nobody waits behind somebody else's long work."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing
from contextvars import copy_context
from time import perf_counter
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import Response

from betaline.api.requests.payloads import Payload
from betaline.api.requests.receiving import receive_payload
from betaline.api.responses.replies import json_reply, located
from betaline.api.scheduling.callers import while_wanted
from betaline.api.scheduling.changes import ChangeCounter, unconfirmed
from betaline.api.scheduling.job_runner import JobRunner, JobWork, StoringWork
from betaline.api.scheduling.lanes import Lanes
from betaline.api.scheduling.long_work import LongWork
from betaline.api.scheduling.reservations import Reservation, keep_until_answered
from betaline.api.telemetry.logs import log
from betaline.api.telemetry.metrics import Metrics, note, timed
from betaline.errors import UnavailableError
from betaline.operations.jobs import Ticket, describe_job
from betaline.operations.services import Services, StoredModel
from betaline.runtime.budget import BodyRoom, MemoryBudget
from betaline.runtime.progress import Supervisor
from betaline.settings import Settings

Result = TypeVar("Result")

_LARGEST_KEPT_PARSED = 2**16


class Runtime:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.settings = settings
        self.services = Services(settings)
        self.changes = ChangeCounter(self.services)
        self.budget = MemoryBudget(settings)
        self._long = LongWork(settings)
        self._lanes = Lanes(settings, self.budget)
        self._short = ThreadPoolExecutor(16, "betaline-short")
        self._probes = ThreadPoolExecutor(2, "betaline-probes")
        self._checking: Future[None] | None = None
        self.jobs = JobRunner(self.services, self._long, self.budget, metrics)

    async def probe(self, work: Callable[[], Result]) -> Result:
        """Run a readiness check or a read of the metrics, which must answer whatever else it is doing."""
        return await asyncio.wrap_future(self._probes.submit(work))

    async def short(self, work: Callable[[], Result]) -> Result:
        """Run work that makes only a few queries of the store."""
        return await asyncio.wrap_future(self._short.submit(copy_context().run, work))

    async def compute(self, request: Request, work: Callable[[], Result]) -> Result:
        """Run a prediction, or other work that is usually small but need not be."""
        reservation = self._lanes.reservation()
        keep_until_answered(request.scope, reservation)
        return await while_wanted(request, self._lanes.submit(work, reservation), reservation.supervisor)

    async def long(self, request: Request, work: Callable[[Payload], Result], *, is_upload: bool = False) -> Result:
        with ExitStack() as held:
            payload = await self._admit(request, held, to_disk=is_upload)
            reservation = Reservation(self.budget, Supervisor(None if is_upload else self.settings.max_fit_seconds))
            keep_until_answered(request.scope, reservation)
            queued = perf_counter()

            def begin() -> Result:
                note(request.scope, "queue", perf_counter() - queued)
                return work(payload)

            return await while_wanted(request, self._long.submit(begin, reservation), reservation.supervisor)

    async def as_job(self, request: Request, kind: str, chosen: str, prepare: Callable[[Payload], JobWork]) -> Response:
        """Start a job. If `prepare` refuses the request, that is answered at once and no job is made."""
        with ExitStack() as held:
            payload = await self._admit(request, held)
            work = await self.compute(request, lambda: _fit_to_wait(prepare, payload))
            kept = held.pop_all()
        try:
            job = await self.short(lambda: self.jobs.start(kind, chosen, work, kept.close))
        except Exception:
            kept.close()
            raise
        headers = located(request, f"/v1/jobs/{job.id}") | {"Preference-Applied": "respond-async"}
        return json_reply(describe_job(job), 202, headers)

    async def _admit(self, request: Request, held: ExitStack, *, to_disk: bool = False) -> Payload:
        self._long.check_room()
        with timed(request.scope, "receive"):
            payload = await self._receive(request, held, to_disk=to_disk)
        self._long.admit()
        held.callback(self._long.leave)
        return payload

    @asynccontextmanager
    async def receive(self, request: Request, *, forms: bool = True) -> AsyncIterator[Payload]:
        with ExitStack() as held:
            yield await self._receive(request, held, forms=forms)

    async def _receive(self, request: Request, held: ExitStack, **how: bool) -> Payload:
        room = held.enter_context(closing(BodyRoom(self.budget)))
        return held.enter_context(closing(await receive_payload(request, self.services, room, **how)))

    async def check_ready(self) -> None:
        """Anyone may ask, so the cause, which can name private addresses, goes to the log alone."""
        if self._checking is None or self._checking.done():  # callers share a check, which so takes one thread
            self._checking = self._probes.submit(self.services.store.check)
        try:
            async with asyncio.timeout(self.settings.database_timeout_seconds + 2):
                return await asyncio.shield(asyncio.wrap_future(self._checking))
        except UnavailableError as error:
            cause = error.detail
        except TimeoutError:
            cause = "The store did not answer in time."
        log("unready", "error", message=cause)
        raise UnavailableError("store_unavailable", "The store cannot be used. The server's log has the cause.")

    async def model(self, ref: str) -> StoredModel:
        stored, changes = await self.changes.look_up(ref)
        try:
            return stored or await self.short(lambda: self.services.load(ref, changes))
        except UnavailableError:  # the registry went down after it gave its count
            if stand_in := self.services.cached_version(ref):
                return unconfirmed(stand_in)
            raise

    def close(self) -> None:
        self.services.recorder.flush()  # at once, since long work may keep the rest waiting
        self._long.close()
        self.jobs.close()
        self._lanes.close()
        self.services.recorder.flush(is_last=True)
        self._short.shutdown()
        self._probes.shutdown()
        self.changes.close()
        self.services.close()


def _fit_to_wait(prepare: Callable[[Payload], JobWork], payload: Payload) -> JobWork:
    """A large request waits as it was sent, and is parsed again in its turn, since parsed JSON takes far more room."""
    work = prepare(payload)
    if payload.size <= _LARGEST_KEPT_PARSED:
        return work

    def in_turn(ticket: Ticket) -> object:
        return prepare(payload)(ticket)

    return StoringWork(in_turn) if isinstance(work, StoringWork) else in_turn


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime
