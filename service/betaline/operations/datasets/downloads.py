"""A dataset's rows for download. A long answer is encoded a batch at a time, into a temporary file."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa

from betaline.datasets.frames import row_filter, rows_where
from betaline.datasets.stored import OpenDataset, RowGroup, open_dataset
from betaline.datasets.streaming import GroupReader
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.formula.variables import column_uses
from betaline.engine.numerics.arrays import Bools
from betaline.errors import Notice
from betaline.operations.answers import Answer, Outline, check_result_size
from betaline.operations.services import Services
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.progress import checkpoint
from betaline.schemas.datasets import RowRange
from betaline.store.files import as_unavailable
from betaline.tables.cells.timestamps import Timestamps
from betaline.tables.context import Cells, ReadOptions
from betaline.tables.writing import ResultTable, TableFormat, encode_json, write_in_pieces

_JSON_ROWS = 1000
_BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class DatasetDownload:
    """The rows from `start` to `stop` of those that pass the filter. `passing` is None if there is none."""

    services: Services
    dataset: OpenDataset
    passing: list[Bools] | None
    start: int
    stop: int
    facts: dict[str, Any]

    @classmethod
    def of(cls, services: Services, name: str, wanted: RowRange, *, as_json: bool) -> "DatasetDownload":
        parts = services.store.catalog.get(name)
        dataset = open_dataset(services.store, parts, "data", ReadOptions(limits=services.read_limits))
        return cls.of_open(services, dataset, wanted, as_json=as_json, facts={})

    @classmethod
    def of_open(
        cls, services: Services, dataset: OpenDataset, wanted: RowRange, *, as_json: bool, facts: dict[str, Any]
    ) -> "DatasetDownload":
        """`facts` are further fields of the answer."""
        total = sum(group.rows for group in dataset.groups)
        where = row_filter(wanted.where)
        passing = None if where is None else _passing(services, dataset, where)
        count = total if passing is None else sum(map(np.count_nonzero, passing))
        stop = min(wanted.offset + (wanted.limit or (_JSON_ROWS if as_json else total)), count)
        paging = {"next_offset": stop if stop < count else None} | (
            {} if where is None else {"filtered": total - count}
        )
        return cls(services, dataset, passing, min(wanted.offset, stop), stop, paging | facts)

    @property
    def notices(self) -> list[Notice]:
        return list(self.facts.get("warnings", ()))

    @property
    def _cells(self) -> int:
        return (self.stop - self.start) * len(self.dataset.stored.layout.types)

    @property
    def is_long(self) -> bool:
        """By its cells or, where those hold long texts, by its share of the dataset's files."""
        rows, size = (sum(part.summary[fact] for part in self.dataset.parts) for fact in ("rows", "bytes"))
        most = min(_BATCH_CELLS, self.services.settings.max_memory_bytes // 64)
        return bool(max(self._cells, (self.stop - self.start) * size / rows / 8) > most)

    def answer(self, *, as_json: bool) -> Answer:
        check_result_size(self._cells, self.services.settings, as_json=as_json)
        rows = pa.concat_tables(self._batches())
        columns = zip(rows.column_names, rows.columns, strict=True)
        table = ResultTable({name: _for_json(cells) if as_json else cells for name, cells in columns})
        document = {"rows": table, **self.facts}
        outline = partial(Outline.of_records, document, "rows")
        return Answer(lambda: document, lambda: table, self.notices, outline=outline)

    def file(self, table_format: TableFormat) -> IO[bytes]:
        """It is whole before any of it is sent, so a fault gets its own status and a slow reader holds no memory."""
        outline = Outline(self.facts, {"rows": {name: name for name in self.dataset.stored.layout.types}})
        metadata = {"outline": encode_json(outline)} if table_format == "arrow" else None
        with ExitStack() as unless_written, as_unavailable("The temporary folder"):
            file = unless_written.enter_context(TemporaryFile())
            write_in_pieces(self._batches(), table_format, file, metadata)
            unless_written.pop_all()
        return file

    def _batches(self) -> Iterator[pa.Table]:
        """At least one, and all of the same types. Only the row groups that hold the rows are read."""
        stored, types = self.dataset.stored, None
        length = max(_BATCH_CELLS // len(stored.layout.types), 1)
        before = 0
        for at, group in enumerate(self.dataset.groups):
            rows = np.arange(group.rows) if self.passing is None else np.flatnonzero(self.passing[at])
            chosen = rows[max(self.start - before, 0) : max(self.stop - before, 0)]
            before += len(rows)
            if len(chosen):
                cells = self._read(group)
                types = types or self._types(group, cells)
                for first in range(0, len(chosen), length):
                    checkpoint()
                    some = chosen[first : first + length]
                    piece = cells.slice(some[0], len(some)) if self.passing is None else cells.take(some)
                    reserve_memory("batch", 2 * max(piece.nbytes, 8 * len(some) * len(types)))
                    yield self._all_typed(piece, types)
        if types is None:
            last = self.dataset.groups[-1]
            yield pa.table({name: pa.nulls(0, kind) for name, kind in self._types(last, self._read(last)).items()})

    def _read(self, group: RowGroup) -> pa.Table:
        stored = self.dataset.stored
        reserve_memory("row group", 8 * group.rows * (len(stored.layout.types) - len(group.absent)))
        cells = stored.cells(group)
        reserve_memory("row group", cells.nbytes)
        return cells

    def _types(self, group: RowGroup, cells: pa.Table) -> dict[str, pa.DataType]:
        """Each column's, from these cells or, if their file lacks it, from one that has it."""
        stored = self.dataset.stored
        types = {name: pa.float64() for name in stored.layout.types if stored.layout.holds_doubles(name)}
        wanted = stored.layout.types.keys() - types.keys()
        for other in [group, *sorted(self.dataset.groups, key=lambda each: each.rows)]:
            if names := list(wanted - other.absent):
                found = cells if other is group else stored.read([other], names, stored.context())
                types |= {name: self._typed(name, found[name][:0]).type for name in names}
                wanted &= other.absent
        return {name: types[name] for name in stored.layout.types}

    def _all_typed(self, piece: pa.Table, types: dict[str, pa.DataType]) -> pa.Table:
        cells = dict(zip(piece.column_names, piece.columns, strict=True))
        return pa.table([self._typed(name, cells[name], kind) for name, kind in types.items()], list(types))

    def _typed(self, name: str, cells: Cells, kind: pa.DataType | None = None) -> Cells:
        if kind is not None and pa.types.is_null(cells.type):
            return pa.nulls(len(cells), kind)
        if kind == cells.type == pa.float64():
            return cells
        stored = self.dataset.stored
        typed = stored.layout.column(name, [cells], stored.context()).arrow()
        return typed if kind in (None, typed.type) else typed.cast(kind)


def _for_json(cells: Cells) -> Cells:
    """Python's times, which JSON is made from, have no nanoseconds."""
    if not (pa.types.is_timestamp(cells.type) and cells.type.unit == "ns"):
        return cells
    moments = Timestamps.of_arrow(cells)
    return moments.texts() if moments.finer.any() else cells


def _passing(services: Services, dataset: OpenDataset, where: RowFilter) -> list[Bools]:
    """For each row group. A filter reads them one at a time if it can, and the dataset is too long to hold."""
    whole = dataset.stored.whole(dataset.groups)
    has_lags = any(use.lag for use in column_uses([where.condition]))
    if has_lags or 64 * whole.rows * len(where.columns) <= services.settings.max_memory_bytes:
        return np.split(rows_where(whole, where), [group.first_row - 1 for group in dataset.groups[1:]])
    reader = GroupReader.for_filter(services, dataset, where, (), whole)
    return [rows_where(reader.table(where.columns, group), where) for group in dataset.groups]
