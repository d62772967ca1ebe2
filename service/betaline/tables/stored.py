"""Read a stored dataset, whole or a row group at a time."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from math import inf
from threading import Lock
from typing import IO, TYPE_CHECKING

import pyarrow as pa

from betaline.errors import ConflictError, InvalidInputError, listing
from betaline.tables.binary import as_damage
from betaline.tables.columns import Column
from betaline.tables.context import Context, Reading, ReadOptions
from betaline.tables.layout import DatasetLayout
from betaline.tables.table import Table

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData

Opener = Callable[[str], AbstractContextManager[IO[bytes]]]  # of a file's key


@dataclass(frozen=True)
class RowGroup:
    key: str
    number: int  # within its file
    first_row: int
    rows: int


@dataclass(frozen=True)
class StoredTable:
    """Small enough to send to another machine. A request may still add missing markers or a date format."""

    field: str
    options: ReadOptions
    layout: DatasetLayout
    open: Opener

    def context(self) -> Context:
        layout, given = self.layout, self.options
        options = replace(
            given,
            decimal=layout.decimal,
            date_format=given.date_format or layout.date_format,
            na_values=(*layout.na_values, *given.na_values),
            limits=replace(given.limits, max_rows=inf),
        )
        facts = layout.from_file, layout.typed, layout.point_is_usual, layout.point_is_usual
        return Context(self.field, options, Reading("dataset"), *facts)

    def whole(self, groups: Sequence[RowGroup]) -> Table:
        """Columns are read as they are asked for."""
        context, given, rows = self.context(), self.options, sum(group.rows for group in groups)
        fixed = [key for key in ("delimiter", "sheet", "encoding", "header_line", "totals") if getattr(given, key)]
        if fixed := fixed + ["decimal"] * (given.decimal not in (None, self.layout.decimal)):
            message = f"`{self.field}` is a dataset, read when it was uploaded: {listing(fixed)} came too late."
            context.warn("option_ignored", message)
        lock, size = Lock(), 0

        def build(name: str) -> Column:
            nonlocal size
            chunks = []
            with lock:
                context.check_memory(size + 8 * rows)
                for key, own in groupby(groups, lambda group: group.key):
                    cells = self._read(key, [group.number for group in own], [name], context).column(name)
                    context.check_memory(size := size + cells.nbytes)
                    chunks.append(cells)
            return self.layout.column(name, chunks, context)

        return Table(list(self.layout.types), rows, build, context)

    def row_group(self, group: RowGroup, wanted: Iterable[str]) -> Table:
        """Only the `wanted` columns can be asked for."""
        context = self.context()
        data = self._read(group.key, [group.number], list(wanted), context)
        return Table(
            list(self.layout.types),
            group.rows,
            lambda name: self.layout.column(name, [data.column(name)], context),
            context,
        )

    def _read(self, key: str, numbers: list[int], names: list[str], context: Context) -> pa.Table:
        from pyarrow.parquet import ParquetFile

        try:
            with self.open(key) as file, as_damage(context):
                known = _metadata_of(key)
                parquet = ParquetFile(file, metadata=known[0], page_checksum_verification=True, pre_buffer=False)
                known[0] = parquet.metadata
                data = parquet.read_row_groups(numbers, names, use_threads=False)
                if not set(names) <= set(data.column_names):
                    raise ValueError("a column is missing")
                return data
        except InvalidInputError as error:
            detail = f"{error.detail}. Upload it again, or restore {key} from a backup."
            raise ConflictError("dataset_damaged", detail) from error


@lru_cache(16)
def _metadata_of(key: str) -> list["FileMetaData | None"]:
    """A place for a file's footer, which is slow to parse for each of hundreds of row groups. Files never change."""
    return [None]
