"""Gather the small predictions that reach the event loop in the same turn. No request waits for a later one."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from betaline.operations.predictions.batches import Share, most_shared_rows, score_together
from betaline.operations.predictions.plans import RequestPlan


@dataclass
class _Batch:
    """`room` counts the rows that it can still take. Each request but the first waits on one of the `futures`."""

    requests: list[list[Any]]
    room: int
    futures: list[asyncio.Future[Share | None]] = field(default_factory=list)


class Batcher:
    """The first request for a plan lets the others of its turn join it, and then scores them all."""

    def __init__(self) -> None:
        self._open: dict[RequestPlan, _Batch] = {}

    async def share(self, plan: RequestPlan, ref: str, records: list[Any]) -> Share | None:
        """None if the request has to be scored alone."""
        batch = self._open.get(plan)
        if batch is not None and len(records) <= batch.room:
            batch.requests.append(records)
            batch.room -= len(records)
            batch.futures.append(asyncio.get_running_loop().create_future())
            return await batch.futures[-1]
        batch = self._open[plan] = _Batch([records], most_shared_rows(plan) - len(records))
        shares: list[Share | None] = [None]
        try:
            await asyncio.sleep(0)
            if batch.futures:
                shares = score_together(plan, ref, batch.requests)
        finally:
            self._open.pop(plan, None)
            of_others = iter(shares[1:])
            for future in batch.futures:
                share = next(of_others, None)
                if not future.cancelled():
                    future.set_result(share)
        return shares[0]
