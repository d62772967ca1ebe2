"""Open a stored dataset, and read it whole or a row group at a time, on any machine that sees the store."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby, islice
from math import inf
from threading import Lock
from typing import IO, TYPE_CHECKING

import pyarrow as pa

from betaline.datasets.layout import DatasetLayout
from betaline.errors import DatasetFileError, InvalidInputError, listing, quoted
from betaline.runtime.allowance import WORKSPACE, Claim, reserve_memory
from betaline.runtime.threads import thread_count
from betaline.store import Store
from betaline.store.catalog import Part, numbered_parts
from betaline.store.locations import files_at
from betaline.tables.cells.columns import Column
from betaline.tables.context import Cells, Context, Reading, ReadOptions
from betaline.tables.formats.arrow import as_damage
from betaline.tables.table import Table

_WORKING_COLUMNS = 20

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData

Opener = Callable[[str], AbstractContextManager[IO[bytes]]]  # of a file's key

ARROW_SUFFIX = "arrows"  # of a segment of a small last part, which rows are being added to; any other is Parquet

_WIDE_FROM_COLUMNS = 100
_READ_AHEAD_BYTES = 2**27

_FIXED_AT_UPLOAD = ("delimiter", "quote", "sheet", "encoding", "header_line", "column_names", "totals")


@dataclass(frozen=True)
class RowGroup:
    """`absent` names the dataset's columns that its part lacks. `sha256` is that of its file."""

    key: str
    number: int  # within its file
    first_row: int
    rows: int
    sha256: str
    absent: frozenset[str]


@dataclass(frozen=True)
class StoredTable:
    """Reads a dataset's files, on any machine. A request may add missing markers, a date format or a zone."""

    field: str
    options: ReadOptions
    layout: DatasetLayout
    open: Opener

    def context(self) -> Context:
        return self.context_of(self.field, self.options, self.layout)

    @staticmethod
    def context_of(field: str, given: ReadOptions, layout: DatasetLayout) -> Context:
        options = replace(
            given,
            decimal=layout.decimal,
            date_format=given.date_format or layout.date_format,
            timezone=given.timezone or layout.timezone,
            na_values=(*layout.na_values, *given.na_values),
            limits=replace(given.limits, max_rows=inf),
        )
        facts = layout.from_file, layout.typed, layout.point_is_usual, layout.point_is_usual
        return Context(field, options, Reading("dataset"), *facts)

    def whole(self, groups: Sequence[RowGroup]) -> Table:
        """These row groups as one table, whose columns are read as they are asked for."""
        context, given, rows = self.context(), self.options, sum(group.rows for group in groups)
        fixed = [key for key in _FIXED_AT_UPLOAD if getattr(given, key)]
        if fixed := fixed + ["decimal"] * (given.decimal not in (None, self.layout.decimal)):
            message = f"`{self.field}` is a dataset, read when it was uploaded: {listing(fixed)} came too late."
            context.warn("option_ignored", message)
        reader = _ColumnReader(self, groups, context)
        return Table(list(self.layout.types), rows, reader.column, context, reader.read_ahead)

    def row_group(self, group: RowGroup, wanted: Iterable[str]) -> Table:
        """One row group as a table, in which only the `wanted` columns can be asked for."""
        context = self.context()
        data = self.read([group], list(wanted), context)
        return Table(
            list(self.layout.types),
            group.rows,
            lambda name: self.layout.column(name, [data.column(name)], context),
            context,
        )

    def cells(self, group: RowGroup) -> pa.Table:
        """Every column, as it is stored."""
        return self.read([group], list(self.layout.types), self.context())

    def read(self, groups: Sequence[RowGroup], names: list[str], context: Context) -> pa.Table:
        """These columns, and perhaps more, of some row groups of one file."""
        first = groups[0]
        present = [name for name in names if name not in first.absent]
        try:
            with self.open(first.key) as file, as_damage(context):
                data = (
                    _read_arrow(file, first)
                    if first.key.endswith(ARROW_SUFFIX)
                    else read_row_groups(file, first.key, [group.number for group in groups], present)
                )
                if not set(present) <= set(data.column_names):
                    raise ValueError("a column is missing")
        except InvalidInputError as error:
            detail = f"{error.detail}. Upload it again, or restore {first.key} from a backup."
            raise DatasetFileError.of(first.key, detail) from error
        if not first.absent:
            return data
        nulls = pa.nulls(sum(group.rows for group in groups))
        return pa.table(dict(zip(data.column_names, data.columns, strict=True)) | dict.fromkeys(first.absent, nulls))


class _ColumnReader:
    """Opening a file takes time in proportion to its columns. So in a wide table, each read also takes the numbers
    that follow, the more the more have been asked for, and a request for them all makes only a few reads.
    """

    def __init__(self, stored: StoredTable, groups: Sequence[RowGroup], context: Context) -> None:
        self._stored = stored
        self._by_file = [list(own) for _, own in groupby(groups, lambda group: group.key)]
        self._rows = sum(group.rows for group in groups)
        self._context = context
        self._lock = Lock()
        self._unread = dict.fromkeys(stored.layout.types)
        self._ready: dict[str, list[Cells]] = {}
        self._whole_files: dict[str, pa.Table] = {}
        self._asked = 0
        self._bytes = 0
        self._claim = Claim(("stored", context.name))

    def column(self, name: str) -> Column:
        with self._lock:
            self._context.check_memory(self._bytes + 8 * self._rows)
            if name not in self._ready:
                self._read([name, *self._following(name)])
            self._asked += 1
            parts = self._ready.pop(name)
            self._bytes += (
                8 * self._rows if self._stored.layout.holds_doubles(name) else sum(cells.nbytes for cells in parts)
            )
            self._context.check_memory(self._bytes)
        return self._stored.layout.column(name, parts, self._context)

    def read_ahead(self, names: list[str]) -> None:
        """Read the numeric columns among these in one call. Only their size is known beforehand."""
        with self._lock:
            numbers = [name for name in names if name in self._unread and self._stored.layout.holds_numbers(name)]
            if numbers:
                self._context.check_memory(self._bytes + 8 * self._rows * len(numbers))
                self._read(numbers)

    def _following(self, name: str) -> list[str]:
        layout = self._stored.layout
        if len(layout.types) < _WIDE_FROM_COLUMNS or name not in self._unread:
            return []
        unread = list(self._unread)
        after = unread.index(name)
        room = min(_READ_AHEAD_BYTES, self._context.options.limits.max_memory_bytes - self._bytes) // (8 * self._rows)
        count = int(min(self._asked * max(self._asked, 4) ** 2, room - len(self._ready)))
        return list(islice(filter(layout.holds_numbers, unread[after + 1 :] + unread[:after]), max(count, 0)))

    def _read(self, names: list[str]) -> None:
        for name in names:
            self._unread.pop(name, None)
        tables: list[pa.Table] = []
        size = self._bytes
        for groups in self._by_file:
            expected = 8 * len(names) * sum(group.rows for group in groups)
            self._claim.add(expected)
            data = self._read_file(groups, names).select(names)
            size += data.column(0).nbytes
            self._claim.add(max(data.nbytes - expected, 0))
            self._context.check_memory(size)
            if tables and tables[-1].schema == data.schema:  # joined for all of the columns in one call
                data = pa.concat_tables([tables.pop(), data])
            tables.append(data)
        self._ready |= {name: parts for name, *parts in zip(names, *(data.columns for data in tables), strict=True)}

    def _read_file(self, groups: list[RowGroup], names: list[str]) -> pa.Table:
        """An Arrow file is small, and can only be read whole, so it is read once."""
        key = groups[0].key
        if key in self._whole_files:
            return self._whole_files[key]
        data = self._stored.read(groups, names, self._context)
        if key.endswith(ARROW_SUFFIX):
            self._claim.add(data.get_total_buffer_size())
            self._whole_files[key] = data
        return data


def read_row_groups(file: IO[bytes], key: str, numbers: Sequence[int], names: list[str]) -> pa.Table:
    from pyarrow.parquet import ParquetFile

    known = _metadata_of(key)
    is_wide = len(names) >= _WIDE_FROM_COLUMNS
    parquet = ParquetFile(file, metadata=known[0], page_checksum_verification=True, pre_buffer=is_wide)
    known[0] = parquet.metadata
    return parquet.read_row_groups(numbers, names, use_threads=is_wide or len(numbers) > 1)


def _read_arrow(file: IO[bytes], group: RowGroup) -> pa.Table:
    """Arrow's format has no checksums of its own."""
    file.seek(0)
    content = file.read()
    if hashlib.sha256(content).hexdigest() != group.sha256:
        raise ValueError("its checksum is wrong")
    return pa.ipc.open_stream(content).read_all()


@lru_cache(32)
def _metadata_of(key: str) -> list["FileMetaData | None"]:
    """A place for a file's footer, which is slow to parse for each of hundreds of row groups. Files never change."""
    return [None]


@dataclass(frozen=True)
class OpenDataset:
    """A dataset's files and row groups. `identity` changes with its content, and with its codes for missing."""

    stored: StoredTable
    groups: list[RowGroup]
    identity: str
    parts: list[Part]

    @property
    def column_digests(self) -> dict[str, str]:
        """The columns' hashes from the upload, if they cover every row and no stored number counts as missing."""
        if len(self.parts) > 1 or self.stored.context().options.na_values:
            return {}
        return dict(self.parts[0].summary.get("digests", {}))

    @property
    def lineage(self) -> list[tuple[str, int]]:
        """Each part's origin, and its rows now. While the origin stays, appends and corrections move none of them."""
        parts = numbered_parts(self.parts).values()
        return [(segments[0].origin, sum(sum(each.summary["groups"]) for each in segments)) for segments in parts]

    def reserve_for_sweeps(self, columns: int) -> None:
        """Reserve memory for every thread to hold a few copies of one row group."""
        rows = max(group.rows for group in self.groups)
        reserve_memory(WORKSPACE, min(thread_count(), len(self.groups)) * 8 * rows * (3 * columns + _WORKING_COLUMNS))


def joined_layout(parts: list[Part]) -> DatasetLayout:
    return DatasetLayout.joined([DatasetLayout(**part.summary["layout"]) for part in parts])


def open_dataset(store: Store, parts: list[Part], field: str, options: ReadOptions) -> OpenDataset:
    layout = joined_layout(parts)
    groups = []
    first_row = 1
    for part in parts:
        absent = frozenset(layout.types.keys() - part.summary["layout"]["types"].keys())
        for number, rows in enumerate(part.summary["groups"]):
            groups.append(RowGroup(part.data_key, number, first_row, rows, part.summary["sha256"], absent))
            first_row += rows
    opener = partial(_open_file, store.files.location, parts[0].name)
    identity = [part.summary["sha256"] for part in parts] + sorted({*layout.na_values, *options.na_values})
    return OpenDataset(StoredTable(field, options, layout, opener), groups, repr(identity), parts)


def _open_file(location: str, name: str, key: str) -> IO[bytes]:
    try:
        return files_at(location).open_for_arrow(key)
    except OSError as error:
        detail = f"A file of dataset {quoted(name)} is missing: the store is damaged, or out of a Dask worker's sight."
        raise DatasetFileError.of(key, detail) from error
