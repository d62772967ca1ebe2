"""Where work runs. Long work has its own few threads, so it never holds up the event loop or quick requests."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

from starlette.requests import Request

from betaline.api.payloads import Payload, received
from betaline.operations.services import Services, StoredModel
from betaline.settings import Settings

Result = TypeVar("Result")


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.services = Services(settings)
        self._long = ThreadPoolExecutor(settings.concurrent_fits, "betaline-long")
        self._short = ThreadPoolExecutor(16, "betaline-short")

    async def long(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._long.submit(work))

    async def short(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._short.submit(work))

    async def model(self, ref: str) -> StoredModel:
        stored, changes = self.services.known(ref)
        return stored or await self.short(lambda: self.services.load(ref, changes))

    def receive(self, request: Request) -> AbstractAsyncContextManager[Payload]:
        return received(request, self.settings.max_body_bytes)

    def close(self) -> None:
        self._long.shutdown()
        self._short.shutdown()
        self.services.store.close()


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime
