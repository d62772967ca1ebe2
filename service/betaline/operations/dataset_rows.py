"""Add rows to a stored dataset, and replace those whose key they repeat.

Files never change. The parts that hold a repeated key are written again, and so is a small last part, which takes the
new rows. One transaction then swaps them in, provided that nobody else has changed the dataset meanwhile.
"""

import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from betaline.engine.numerics.arrays import Ints
from betaline.engine.numerics.progress import checkpoint
from betaline.errors import NotFoundError, UnavailableError, invalid
from betaline.operations.datasets import file_facts
from betaline.operations.row_groups import open_dataset
from betaline.operations.sent_rows import SentRows
from betaline.operations.services import Services
from betaline.operations.sources import Sources
from betaline.schemas.datasets import RowsRequest
from betaline.store.catalog import AlsoCommit, Part, dataset_sha256
from betaline.tables.binary import ROWS_PER_GROUP
from betaline.tables.context import ReadOptions
from betaline.tables.layout import DatasetLayout
from betaline.tables.merging import summarize, with_rows, write_arrow, write_parquet
from betaline.tables.stored import ARROW_SUFFIX
from betaline.tables.table import Table

_ATTEMPTS = 30
_OPEN_PART_CELLS = 2_000_000  # a last part up to this size takes new rows, and is written again each time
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
) -> Upserted:
    """All or nothing. With `create`, a dataset that does not exist is made of these rows. `also` joins the commit."""
    table.require(key, "key")
    with _in_turn(name):
        for attempt in range(_ATTEMPTS):
            try:
                parts = services.store.catalog.get(name)
            except NotFoundError:
                if not create:
                    raise
                parts = []
            if upserted := _Upsert(services, name, parts, SentRows(services, table, key, parts)).commit(also):
                return upserted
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


@dataclass(frozen=True)
class _Upsert:
    services: Services
    name: str
    parts: list[Part]
    sent: SentRows

    def commit(self, also: AlsoCommit | None) -> Upserted | None:
        """None if the dataset has changed since `parts` were read."""
        store = self.services.store
        plans = self.sent.matches()
        added = np.setdiff1d(np.arange(len(self.sent.cells)), np.concatenate([[-1], *plans.values()]))
        if len(added):
            number, rows = self._open_part()
            plans[number] = np.concatenate([plans.get(number, np.full(rows, -1)), added])
        keys = {number: self._new_key(number, len(sources)) for number, sources in plans.items()}
        old = {part.number: part for part in self.parts}
        with store.staging(*keys.values()):
            written = [self._write(number, old.get(number), sources, keys[number]) for number, sources in plans.items()]
            changed = [part for part in written if not _is_same(part, old.get(part.number))]
            counts = {"rows_added": len(added), "rows_replaced": len(self.sent.cells) - len(added)}
            replaced = store.catalog.swap_parts(self.name, self.parts, changed, counts, also)
        in_use = set() if replaced is None else {part.data_key for part in changed}
        store.files.delete(*set(keys.values()) - in_use)
        if replaced is None:
            return None
        store.retire(replaced)
        now = sorted((old | {part.number: part for part in changed}).values(), key=lambda part: part.number)
        rows = sum(part.summary["rows"] for part in now)
        return Upserted(**counts, columns_added=self.sent.new_columns, rows=rows, sha256=dataset_sha256(now))

    def _is_small(self, rows: int) -> bool:
        return rows <= ROWS_PER_GROUP and rows * len(self.sent.joined_layout.types) <= _OPEN_PART_CELLS

    def _open_part(self) -> tuple[int, int]:
        """The number of the part that takes the new rows, and how many it has."""
        if not self.parts:
            return 1, 0
        last = self.parts[-1]
        return (last.number, last.summary["rows"]) if self._is_small(last.summary["rows"]) else (last.number + 1, 0)

    def _new_key(self, number: int, rows: int) -> str:
        stays_open = self._is_small(rows) and all(part.number <= number for part in self.parts)
        return self.services.store.new_key("datasets", ARROW_SUFFIX if stays_open else "parquet")

    def _write(self, number: int, old: Part | None, sources: Ints, key: str) -> Part:
        layout = self.sent.layout if old is None else self.sent.layout_after(DatasetLayout(**old.summary["layout"]))
        context = self.sent.stored_context()
        write = write_arrow if key.endswith(ARROW_SUFFIX) else write_parquet
        with self.services.store.files.writing(key) as path:
            groups = write(self._merged(old, sources), path)
            columns, layout, lengths = summarize(groups, layout, self.sent.types, context)
            facts = file_facts(path)
        reading = asdict(self.sent.table.context.reading) if old is None else old.summary["reading"]
        summary = {
            "rows": len(sources),
            "columns": [vars(column) for column in columns],
            "reading": reading | {"rows": len(sources)},
            "notices": [] if old is None else old.summary["notices"],
            "layout": vars(layout),
            "groups": lengths,
        }
        return Part(self.name, number, summary | facts, key)

    def _merged(self, old: Part | None, sources: Ints) -> Iterator[pa.Table]:
        """A row group at a time. The last one takes the new rows."""
        if old is None:
            yield self.sent.cells if len(sources) == len(self.sent.cells) else self.sent.cells.take(sources)
            return
        dataset = open_dataset(self.services.store, [old], self.name, ReadOptions())
        for group in dataset.groups:
            checkpoint()
            start = group.first_row - 1
            stop = None if group is dataset.groups[-1] else start + group.rows
            stored = dataset.stored.cells(group)
            layout = self.sent.joined_layout
            yield with_rows(stored, self.sent.cells, sources[start:stop], layout, self.sent.stored_context())


def _is_same(new: Part, old: Part | None) -> bool:
    return old is not None and new.summary["sha256"] == old.summary["sha256"]
