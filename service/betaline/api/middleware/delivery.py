"""End a request's reservation when its answer is made, however slowly the caller then reads it."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from tempfile import TemporaryFile

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from betaline.api.scheduling.reservations import RESERVATION, end_reservation
from betaline.runtime.budget import BodyRoom

_PIECE = 2**20


class Delivery:
    """A large answer waits for its reader among the bodies or, where they have no room, on disk."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        large: memoryview | None = None

        async def hold_back(message: Message) -> None:
            nonlocal large
            if RESERVATION in scope and len(message.get("body", b"")) > _PIECE:
                large = memoryview(message["body"])  # work answers in a single message
            else:
                await send(message)

        try:
            await self._app(scope, receive, hold_back)
            if large is None:
                return
            with ExitStack() as held:
                room = held.enter_context(closing(BodyRoom(scope["app"].state.runtime.budget)))
                pieces = _from_memory(large)
                with suppress(OSError):  # then it stays in memory, and reserved
                    if not room.take(len(large)):
                        pieces = await asyncio.to_thread(_from_disk, large, held)
                        large = None
                    end_reservation(scope)
                for piece in pieces:
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                    await asyncio.sleep(0)
                await send({"type": "http.response.body"})
        finally:
            end_reservation(scope)


def _from_memory(body: memoryview) -> Iterator[bytes]:
    return (bytes(body[start : start + _PIECE]) for start in range(0, len(body), _PIECE))


def _from_disk(body: memoryview, held: ExitStack) -> Iterator[bytes]:
    with ExitStack() as unless_written:
        file = unless_written.enter_context(TemporaryFile())
        file.write(body)
        file.seek(0)
        held.push(unless_written.pop_all())
    return iter(partial(file.read, _PIECE), b"")
