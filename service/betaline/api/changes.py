"""Whether the registry has changed, asked before each prediction and without holding up the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from betaline.errors import UnavailableError
from betaline.store import Store

_PATIENCE_WHILE_DOWN = 0.25


class ChangeCounter:
    """Requests share one query to a remote database, but only one that starts after they have arrived."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1, "betaline-changes")
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[int | None] | None = None
        self._down = False
        self.last_seen: int | None = None

    async def count(self) -> int | None:
        """None if the registry cannot tell now."""
        if self._store.embedded:
            return self._store.database.change_count()
        query = self._next = self._next or asyncio.create_task(self._ask())
        await asyncio.wait([query], timeout=_PATIENCE_WHILE_DOWN if self._down else None)
        return query.result() if query.done() else None

    async def _ask(self) -> int | None:
        async with self._turn:
            self._next = None
            try:
                self.last_seen = await asyncio.wrap_future(self._thread.submit(self._store.database.change_count))
            except UnavailableError:
                self._down = True
                return None
            self._down = False
            return self.last_seen

    def close(self) -> None:
        self._thread.shutdown(wait=False)
