"""Add rows to a stored dataset, and replace those whose key they repeat.

Files never change. Those that hold a repeated key are written again, and the new rows get a file of their own. One
transaction then swaps them in, provided that nobody else has changed the dataset meanwhile.
"""

import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from betaline.datasets.segments import Rewrite
from betaline.datasets.sources import Sources
from betaline.datasets.upserts import SentRows
from betaline.errors import ConflictError, NotFoundError, UnavailableError, invalid
from betaline.operations.services import Services
from betaline.schemas.datasets import RowsRequest
from betaline.store.catalog import AlsoCommit, Part, dataset_sha256
from betaline.tables.table import Table

_ATTEMPTS = 30
# Requests in one process take turns, as all but one would otherwise do their work in vain.
_TURNS = [threading.Lock() for _ in range(64)]


@dataclass(frozen=True)
class Upserted:
    rows_added: int
    rows_replaced: int
    columns_added: list[str]
    rows: int
    sha256: str


def add_rows(services: Services, name: str, request: RowsRequest) -> dict[str, Any]:
    """The rows are read with the codes for missing, and any date format or zone, that the dataset was uploaded with."""
    if isinstance(request.data, str):
        raise invalid("invalid_request", "`data` must be a table here, not the name of one.", field="data")
    layout = services.store.catalog.get(name)[0].summary["layout"]
    inherited = {name: getattr(request, name) or layout.get(name) for name in ("date_format", "timezone")}
    request = request.model_copy(update=inherited)
    with Sources(services, request, tuple(layout["na_values"])) as sources:
        upserted = upsert_rows(services, name, sources.table("data"), request.key)
    return {"name": name, **asdict(upserted), "reading": sources.readings, "warnings": sources.notices}


def upsert_rows(
    services: Services,
    name: str,
    table: Table,
    key: Sequence[str],
    *,
    create: bool = False,
    also: AlsoCommit | None = None,
    replacing: Sequence[str] = (),
) -> Upserted:
    """All or nothing. With `create`, a dataset that does not exist is made of these rows. `also` joins the commit.

    `replacing` names some of the key's columns, such as a date. Of the stored rows that have a sent value in those,
    only the ones that are sent again remain.
    """
    table.require(key, "key")
    with _in_turn(name):
        for attempt in range(_ATTEMPTS):
            try:
                parts = services.store.catalog.get(name)
            except NotFoundError:
                if not create:
                    raise
                parts = []
            try:
                if upserted := _commit(services, name, parts, SentRows(services, table, key, parts), replacing, also):
                    return upserted
            except ConflictError:
                if not parts or services.store.catalog.get(name) == parts:  # else its files may just have gone
                    raise
            time.sleep(random.uniform(0, 0.01 * attempt))
    raise UnavailableError("dataset_busy", "Other requests keep changing this dataset. Nothing was stored; try again.")


@contextmanager
def _in_turn(name: str) -> Iterator[None]:
    """It only saves work, so the wait is short: whoever has the turn may be waiting for this request's memory."""
    turn = _TURNS[hash(name) % len(_TURNS)]
    has_turn = turn.acquire(timeout=10)
    try:
        yield
    finally:
        if has_turn:
            turn.release()


def _commit(
    services: Services, name: str, parts: list[Part], sent: SentRows, replacing: Sequence[str], also: AlsoCommit | None
) -> Upserted | None:
    """None if the dataset has changed since `parts` were read."""
    store = services.store
    plans = sent.matches(replacing)
    matched = np.concatenate([[-1], *(sources[sources >= 0] for sources in plans.values())])
    added = np.setdiff1d(np.arange(len(sent.cells)), matched)
    counts = {"rows_added": len(added), "rows_replaced": len(sent.cells) - len(added)}
    with Rewrite(services, name, parts, sent) as rewrite:
        rewrite.apply(plans, added)
        replaced = store.catalog.swap_parts(name, parts, rewrite.old, rewrite.new, counts, also)
    if replaced is None:
        store.files.delete(*(part.data_key for part in rewrite.new))
        return None
    store.retire(name, replaced)
    now = sorted(
        [*(part for part in parts if part.data_key not in replaced), *rewrite.new], key=lambda part: part.place
    )
    rows = sum(part.summary["rows"] for part in now)
    return Upserted(**counts, columns_added=sent.new_columns, rows=rows, sha256=dataset_sha256(now))
