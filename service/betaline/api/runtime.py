"""Where work runs. Long work has its own few threads, so it never holds up the event loop or quick requests."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing
from contextvars import copy_context
from dataclasses import replace
from time import perf_counter
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import Response

from betaline.api.changes import ChangeCounter
from betaline.api.job_runner import JobRunner, JobWork
from betaline.api.logs import log
from betaline.api.long_work import LongWork
from betaline.api.metrics import Metrics
from betaline.api.payloads import Payload
from betaline.api.receiving import receive_payload
from betaline.api.replies import json_reply, located
from betaline.api.timing import note, timed
from betaline.engine.numerics.progress import Supervisor
from betaline.errors import Notice, UnavailableError
from betaline.operations.jobs import describe_job
from betaline.operations.services import Services, StoredModel
from betaline.settings import Settings

Result = TypeVar("Result")

_UNCONFIRMED = Notice("registry_unreachable", "The registry is down, so this is the version that was last in force.")


class Runtime:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.settings = settings
        self.services = Services(settings)
        self.changes = ChangeCounter(self.services.store)
        self._long = LongWork(settings)
        self._short = ThreadPoolExecutor(16, "betaline-short")
        self.jobs = JobRunner(self.services, self._long, metrics)

    async def short(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._short.submit(copy_context().run, work))

    async def long(self, request: Request, work: Callable[[Payload], Result], *, is_upload: bool = False) -> Result:
        with ExitStack() as held:
            payload = await self._admit(request, held, to_disk=is_upload)
            supervisor = Supervisor(None if is_upload else self.settings.max_fit_seconds)
            queued = perf_counter()

            def begin() -> Result:
                note(request.scope, "queue", perf_counter() - queued)
                return work(payload)

            try:
                return await asyncio.wrap_future(self._long.submit(begin, supervisor))
            except asyncio.CancelledError:  # the server is stopping, and nobody would get the answer
                supervisor.stop = UnavailableError("shutting_down", "The server is stopping.")
                raise

    async def as_job(self, request: Request, kind: str, chosen: str, prepare: Callable[[Payload], JobWork]) -> Response:
        """What `prepare` refuses is answered at once, and makes no job."""
        with ExitStack() as held:
            payload = await self._admit(request, held)
            work = await self.short(lambda: prepare(payload))
            kept = held.pop_all()
        try:
            job = await self.short(lambda: self.jobs.start(kind, chosen, work, kept.close))
        except Exception:
            kept.close()
            raise
        headers = located(request, f"/v1/jobs/{job.id}") | {"Preference-Applied": "respond-async"}
        return json_reply(describe_job(job), 202, headers)

    async def _admit(self, request: Request, held: ExitStack, *, to_disk: bool = False) -> Payload:
        self._long.admit()
        held.callback(self._long.leave)
        with timed(request.scope, "receive"):
            return held.enter_context(closing(await receive_payload(request, self.services, to_disk=to_disk)))

    @asynccontextmanager
    async def receive(self, request: Request, *, forms: bool = True) -> AsyncIterator[Payload]:
        with closing(await receive_payload(request, self.services, forms=forms)) as payload:
            yield payload

    async def check_ready(self) -> None:
        """Anyone may ask, so the cause, which can name private addresses, goes to the log alone."""
        try:
            await self.short(self.services.store.check)
        except UnavailableError as error:
            log("unready", "error", message=error.detail)
            raise UnavailableError(error.code, "The store cannot be used. The server's log has the cause.") from error

    async def model(self, ref: str) -> StoredModel:
        services = self.services
        changes = await self.changes.count()
        if stored := services.known(ref, changes):
            return stored
        if changes is None and (stored := services.known(ref, self.changes.last_seen)):
            return replace(stored, notices=(_UNCONFIRMED,))
        return await self.short(lambda: services.load(ref, changes))

    def close(self) -> None:
        self._long.close()
        self.jobs.close()
        self._short.shutdown()
        self.changes.close()
        self.services.close()


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime
