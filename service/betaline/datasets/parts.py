"""A table as a stored dataset: Parquet, written in bounded memory, that reads back as the upload would have.

A delimited file's column of clean numbers is stored as numbers. Any other text is stored as it came, beside what is
needed to read it later, so that a fault in a column still matters only to a request that uses the column.
"""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.datasets.digests import ColumnDigests
from betaline.datasets.layout import DatasetLayout
from betaline.errors import InvalidInputError, Notice, quoted
from betaline.runtime.allowance import WORKSPACE, reserve_memory
from betaline.store.files import Files
from betaline.tables.batches import Batch, Batches, BatchSpool, arrow_column, is_text
from betaline.tables.cells.columns import Column, UnusableColumn, joined_orders, orders_of
from betaline.tables.cells.numbers import has_exponent_codes, matches
from betaline.tables.cells.text import TextColumn
from betaline.tables.context import Cells, Context, Label, Mark, Reading, ReadLimits, ReadOptions
from betaline.tables.files import open_file
from betaline.tables.formats.arrow import REPEATS_COPIES, ROWS_PER_GROUP
from betaline.tables.sizes import nested_bytes
from betaline.tables.table import Table, check_shape, unless_repeated

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetWriter

_MOST_DISTINCT = 100_000
_MOST_GROUP_CELLS = 10_000_000
_FEWEST_GROUP_CELLS = 1_000_000
_GROUP_COPIES = 3
_COLUMN_BYTES = 20_000  # its profile, and what Parquet keeps for it
_INTEGER = "^(0|-?[1-9][0-9]{0,17})?$"


@dataclass
class ColumnSummary:
    name: str
    type: str = "number"
    missing: int = 0
    min: float | str | None = None
    max: float | str | None = None
    levels: int | None = None
    problem: str | None = None


@dataclass(frozen=True)
class DatasetSummary:
    rows: int
    columns: list[ColumnSummary]
    reading: Reading
    notices: list[Notice]
    layout: DatasetLayout
    groups: list[int]  # the rows of each row group
    digests: dict[str, str]


@dataclass
class ColumnProfile:
    """What the batches of one column have shown so far."""

    summary: ColumnSummary
    kinds: set[str] = field(default_factory=set)
    distinct: set[Label] = field(default_factory=set)
    low: float = np.inf
    high: float = -np.inf
    missing_numbers: int = 0
    missing_labels: int = 0
    mark: Mark | None = None
    integers: bool = True  # every cell is written as one, or empty
    like_codes: bool = False  # such as +4420 and 12E3, which a number would not keep

    def add(self, column: Column) -> None:
        try:
            kind = column.kind()
            if kind == "number":
                if isinstance(column, TextColumn):
                    self._add_spelling(column)
                values = column.numbers()
                self.add_range(int(np.isnan(values).sum()), np.fmin.reduce(values), np.fmax.reduce(values))
                return
            self.kinds.add(kind)
            coded = column.labels()
            self.missing_labels += int((coded.codes < 0).sum())
            if len(self.distinct) < _MOST_DISTINCT:
                self.distinct.update(coded.labels)
        except InvalidInputError as error:
            if error.code == "ambiguous_number":
                raise
            self.summary.problem = self.summary.problem or error.detail
            if error.code == "unsupported_type":
                self.summary.type = "other"

    def add_range(self, missing: int, low: float, high: float) -> None:
        """Widen the range by that of a batch of numbers. Its ends are NaN if all of them are missing."""
        self.missing_numbers += missing
        if low <= high:
            self.kinds.add("number")
            self.low = min(self.low, float(low))
            self.high = max(self.high, float(high))

    def _add_spelling(self, column: TextColumn) -> None:
        self.mark = self.mark or column.decimal_mark()
        self.integers = self.integers and not self.mark and bool(matches(column.arrow(), _INTEGER).all())
        if not (self.mark or self.integers or self.like_codes):
            cells = column.arrow()
            self.like_codes = bool(pc.any(pc.starts_with(cells, "+")).as_py()) or has_exponent_codes(cells)

    def stored_type(self, context: Context) -> pa.DataType:
        """The type to store text cells as."""
        name = self.summary.name
        has_unit = name in context.reading.percent_columns or context.currencies.get(name)
        if context.typed or self.kinds != {"number"} or self.summary.problem or has_unit or self.like_codes:
            return pa.large_string()
        if self.integers and not context.options.na_values:
            return pa.int64()
        return pa.float64() if self.mark or max(-self.low, self.high) < 2**53 else pa.large_string()

    def finish(self, context: Context) -> ColumnSummary:
        summary = self.summary
        summary.missing = self.missing_numbers + self.missing_labels
        if self.kinds == {"number"}:
            summary.min = self.low
            summary.max = self.high
        if self.kinds <= {"number"}:
            return summary
        if self.kinds != {"date"}:
            known = len(self.distinct) < _MOST_DISTINCT and "number" not in self.kinds
            return replace(summary, type="category", levels=len(self.distinct) if known else None)
        if len(self.distinct) >= _MOST_DISTINCT:
            return replace(summary, type="date")
        try:
            dates = arrow_column(summary.name, pa.array(sorted(self.distinct)), context).dates()
        except InvalidInputError as error:
            fault = error.faults[0]
            problem = f"{fault.message}; `date_format` may settle it." if fault.row else error.detail
            return replace(summary, type="date", problem=problem)
        return replace(summary, type="date", min=str(dates.min()), max=str(dates.max()))


def write_dataset(upload: IO[bytes] | Table, options: ReadOptions, target: Path) -> DatasetSummary:
    with ExitStack() as stack:

        def scratch() -> IO[bytes]:
            return stack.enter_context(TemporaryFile(dir=target.parent))

        if not isinstance(upload, Table):
            opened = open_file(upload, Context("data", options, from_file=True), scratch, BatchSpool(scratch()))
            if not isinstance(opened, Table):
                return _write(opened, target, {})
            upload = opened
        return _write(_batches_of(upload), target, orders_of(map(upload.column, upload.names)))


def _batches_of(table: Table) -> Batches:
    def cells(name: str) -> Cells:
        try:
            return table.column(name).arrow()
        except InvalidInputError as error:
            raise InvalidInputError(error.code, f"{error.detail} A dataset cannot store it.", error.faults) from error

    data = pa.table([cells(name) for name in table.names], names=list(table.names))
    return Batches(list(table.names), lambda: iter([data]), table.context)


def _columns(batches: Batches) -> Iterator[tuple[Batch, list[Column]]]:
    context = batches.context
    context.first_row = 1
    for batch in in_groups(batches.read(), group_cells(context.options.limits)):
        reserve_memory("nested", REPEATS_COPIES * sum(map(nested_bytes, batch.columns)))
        reserve_memory(WORKSPACE, _GROUP_COPIES * batch.nbytes + _COLUMN_BYTES * batch.num_columns)
        yield batch, [arrow_column(name, batch.column(at), context) for at, name in enumerate(batches.names)]
        context.first_row += batch.num_rows


def group_cells(limits: ReadLimits) -> int:
    """How many cells a row group may have."""
    return int(min(max(limits.max_memory_bytes / 128, _FEWEST_GROUP_CELLS), _MOST_GROUP_CELLS))


def in_groups(batches: Iterator[Batch], cells: int = _MOST_GROUP_CELLS) -> Iterator[Batch]:
    """Regroup into row groups; a very wide table gets shorter ones, so that one still fits in memory."""
    pending = None
    for batch in batches:
        pending = pa.table(batch) if pending is None else pa.concat_tables([pending, pa.table(batch)])
        size = min(ROWS_PER_GROUP, max(cells // max(pending.num_columns, 1), 1))
        while pending.num_rows >= size:
            yield pending[:size]
            pending = pending[size:]
    if pending is not None and pending.num_rows:
        yield pending


def parquet_writer(target: Path, schema: pa.Schema) -> "ParquetWriter":
    from pyarrow.parquet import ParquetWriter

    repetitive = [column.name for column in schema if not pa.types.is_floating(column.type)]
    return ParquetWriter(target, schema, use_dictionary=repetitive, write_page_checksum=True)


def _write(batches: Batches, target: Path, orders: dict[str, list[str]]) -> DatasetSummary:
    """`orders` are those of any ordered categories whose batches no longer show them."""
    context, names = batches.context, batches.names
    profiles = [ColumnProfile(ColumnSummary(name)) for name in names]
    rows = 0
    for batch, columns in _columns(batches):
        rows += batch.num_rows
        orders = joined_orders([orders, orders_of(columns)])
        for profile, column in zip(profiles, columns, strict=True):
            profile.add(unless_repeated(column))
    check_shape(names, rows if names else 0, context)
    context.reading.rows = rows
    context.reading.percent_columns = list(dict.fromkeys(context.reading.percent_columns))
    kinds = [profile.stored_type(context) for profile in profiles]
    groups = []
    with ExitStack() as stack:
        writer = None
        for batch, columns in _columns(batches):
            group = pa.table(
                [_stored(*parts) for parts in zip(batch.columns, columns, kinds, strict=True)], names=names
            )
            schema, group = group.schema, _without_dictionaries(group)
            if writer is None:
                _check_storable(group, context)
                writer = stack.enter_context(parquet_writer(target, group.schema))
                digests = ColumnDigests(schema, rows)
            writer.write_table(group)
            digests.add(group)
            groups.append(group.num_rows)
    summaries = [profile.finish(context) for profile in profiles]
    marks = {profile.summary.name: profile.mark for profile in profiles if profile.mark}
    layout = DatasetLayout.of(schema, [column.name for column in summaries if column.missing == rows], marks, context)
    layout = replace(layout, orders=orders)
    return DatasetSummary(rows, summaries, context.reading, context.notices, layout, groups, digests.by_name())


def _without_dictionaries(group: Batch) -> Batch:
    """But for those of text. Parquet would lose the type of any other's values, a time zone for one."""
    for position, column in enumerate(group.schema):
        if pa.types.is_dictionary(column.type) and not is_text(column.type.value_type):
            with suppress(pa.ArrowNotImplementedError):
                values = [chunk.dictionary_decode() for chunk in group.column(position).chunks]
                group = group.set_column(position, column.name, pa.chunked_array(values, column.type.value_type))
    return group


def _check_storable(group: Batch, context: Context) -> None:
    """Parquet has no place for some of Arrow's types, such as intervals, unions and empty structs."""
    from pyarrow.parquet import write_table

    for column in group.schema:
        if isinstance(arrow_column(column.name, group[column.name][:0], context), UnusableColumn):
            try:
                write_table(group.select([column.name]), pa.MockOutputStream())
            except pa.ArrowException as error:
                detail = f"a dataset cannot store {quoted(column.name)}, of the type {quoted(str(column.type))}."
                raise context.error("unsupported_type", f"{detail} Leave it out.", column.name) from error


def _stored(cells: Cells, column: Column, stored_type: pa.DataType) -> Cells:
    if is_text(cells.type) and stored_type == pa.float64():
        return pa.array(column.numbers(), from_pandas=True)
    if is_text(cells.type):
        text = pc.cast(cells, pa.large_string())
        return pc.cast(pc.if_else(pc.equal(text, ""), None, text), pa.int64()) if stored_type == pa.int64() else text
    if pa.types.is_dictionary(cells.type) and is_text(cells.type.value_type):
        return column.arrow()
    return cells


def write_part(files: Files, key: str, upload: IO[bytes] | Table, options: ReadOptions) -> dict[str, Any]:
    """Write an upload or a table as a part, and return the summary that the registry keeps."""
    with files.writing(key) as path:
        return asdict(write_dataset(upload, options, path)) | file_facts(path)


def file_facts(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return {"bytes": path.stat().st_size, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def joined_column(parts: list[tuple[int, dict[str, Any]]], total_rows: int) -> dict[str, Any]:
    """Summarize a column from each part's row count and summary. With several parts, its levels are not counted."""
    first, *others = filled = [column for rows, column in parts if column["missing"] < rows] or [parts[0][1]]
    joined = first | {"missing": total_rows - sum(rows - column["missing"] for rows, column in parts)}
    if not others:
        return joined
    alike = all(column["type"] == first["type"] for column in others)
    ranged = alike and all(column["min"] is not None for column in filled)
    return joined | {
        "type": first["type"] if alike else "category",
        "min": min(column["min"] for column in filled) if ranged else None,
        "max": max(column["max"] for column in filled) if ranged else None,
        "levels": None,
        "problem": next(filter(None, (column["problem"] for column in filled)), None),
    }
