"""Which model a reference names now. The registry is asked before each prediction, but never holds one up for long."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from betaline.errors import Notice, UnavailableError
from betaline.operations.services import Services, StoredModel

_BRIEF_SECONDS = 0.5
_UNCONFIRMED = Notice("registry_unreachable", "The registry is down, so this is the version that was last in force.")


def unconfirmed(stored: StoredModel) -> StoredModel:
    return replace(stored, notices=(_UNCONFIRMED,))


class ChangeCounter:
    """Requests share one query to the registry, but only one that starts after they have arrived."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self._thread = ThreadPoolExecutor(1, "betaline-changes")
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[int | None] | None = None
        self._asking_since: float | None = None
        self._last_seen: int | None = None
        self._last_seen_at = 0.0
        self._in_this_turn: list[int | None] = []

    async def count(self, patience: float = _BRIEF_SECONDS) -> int | None:
        """None if the registry cannot tell now, or has left a query unanswered for `patience` seconds."""
        if self._store.embedded:
            return self._count_of_this_turn()
        query = self._next = self._next or asyncio.create_task(self._ask())
        if self._asking_since is not None:
            patience -= time.monotonic() - self._asking_since
        await asyncio.wait([query], timeout=max(patience, 0))
        return query.result() if query.done() else None

    def _count_of_this_turn(self) -> int | None:
        """The loop runs its callbacks in order, so any request that shares this count arrived before it was read."""
        if not self._in_this_turn:
            self._in_this_turn.append(self._store.database.change_count())
            asyncio.get_running_loop().call_soon(self._in_this_turn.clear)
        return self._in_this_turn[0]

    async def look_up(self, ref: str) -> tuple[StoredModel | None, int | None]:
        """The model, if it need not be loaded, and the count to load it under."""
        services = self._services
        # A version can only have been deleted, whereas an alias may have moved, which is worth a longer wait.
        stand_in = services.cached_version(ref)
        changes = await self.count(_BRIEF_SECONDS if stand_in else services.settings.database_timeout_seconds + 1)
        if changes is not None or self._store.embedded:
            return services.known(ref, changes), changes
        if stand_in := stand_in or self._last_in_force(ref):
            return unconfirmed(stand_in), None
        detail = "The registry does not answer, and this server cannot tell without it which model is meant."
        raise UnavailableError("store_unavailable", detail)

    def _last_in_force(self, ref: str) -> StoredModel | None:
        allowed = self._services.settings.stale_alias_seconds
        if allowed is not None and time.monotonic() - self._last_seen_at > allowed:
            return None
        return self._services.known(ref, self._last_seen)

    async def _ask(self) -> int | None:
        async with self._turn:
            self._next = None
            asked = self._asking_since = time.monotonic()
            try:
                self._last_seen = await asyncio.wrap_future(self._thread.submit(self._store.database.change_count))
            except UnavailableError:
                return None
            finally:
                self._asking_since = None
            self._last_seen_at = asked
            return self._last_seen

    def close(self) -> None:
        self._thread.shutdown()
