"""Wait for a request's work, and stop it if nobody is left to hear the answer."""

import asyncio
from concurrent.futures import Future
from typing import Any, TypeVar

from starlette.requests import Request

from betaline.errors import ConflictError, UnavailableError
from betaline.runtime.progress import Supervisor

Result = TypeVar("Result")

_WATCHED_AFTER_SECONDS = 0.05  # quicker work is not worth a task that watches


async def while_wanted(request: Request, work: Future[Result], supervisor: Supervisor) -> Result:
    """The request's body has been read. Work that has begun is waited for even so, as it still uses that body.

    Work under an Idempotency-Key goes on, because its caller will come back for the result, unless it says not.
    """
    result = asyncio.wrap_future(work)
    try:
        await asyncio.wait([result], timeout=_WATCHED_AFTER_SECONDS)
        if not (result.done() or _will_return(request)) and await _leaves_before(result, request):
            supervisor.stop = ConflictError("caller_gone", "The work was stopped, as its caller had gone.")
            if work.cancel():
                raise supervisor.stop
        return await result
    except asyncio.CancelledError:  # the server is stopping, and nobody would get the answer
        supervisor.stop = UnavailableError("shutting_down", "The server is stopping.")
        result.cancel()
        raise


def _will_return(request: Request) -> bool:
    preferences = ",".join(request.headers.getlist("prefer")).lower()
    return bool(request.headers.get("idempotency-key")) and "stop-on-disconnect" not in preferences


async def _leaves_before(result: asyncio.Future[Result], request: Request) -> bool:
    leaving = asyncio.create_task(_disconnection(request))
    try:
        either: list[asyncio.Future[Any]] = [result, leaving]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return not result.done()
    finally:
        leaving.cancel()


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
