"""A table as a stored dataset: Parquet, written in bounded memory, that reads back as the upload would have.

A column that holds clean numbers is stored as numbers. Any other text is stored as it came, beside what is needed to
read it later, so that a fault in a column still matters only to a request that uses the column.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from betaline.errors import InvalidInputError, Notice, listing
from betaline.tables.batches import Batch, Batches, Shelf, arrow_column, is_text
from betaline.tables.binary import CATEGORIES_KEY, ROWS_PER_GROUP, read_own_parquet
from betaline.tables.columns import Column
from betaline.tables.context import Context, Reading, ReadOptions
from betaline.tables.files import open_file
from betaline.tables.table import Table, check_shape

_METADATA_KEY = b"betaline"
_MOST_DISTINCT = 100_000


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


@dataclass
class _Tally:
    """What the batches of one column have shown so far."""

    summary: ColumnSummary
    kinds: set[str] = field(default_factory=set)
    distinct: set[Any] = field(default_factory=set)
    low: float = np.inf
    high: float = -np.inf
    missing_numbers: int = 0
    missing_labels: int = 0

    def add(self, column: Column) -> None:
        try:
            kind = column.kind()
            if kind == "number":
                values = column.numbers()
                missing = int(np.isnan(values).sum())
                self.missing_numbers += missing
                if missing < len(values):
                    self.kinds.add(kind)
                    self.low = float(np.nanmin(values, initial=self.low))
                    self.high = float(np.nanmax(values, initial=self.high))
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

    def is_clean_number(self, context: Context) -> bool:
        exact = max(-self.low, self.high) < 2**53 and self.summary.name not in context.reading.percent_columns
        return self.kinds == {"number"} and self.summary.problem is None and exact

    def finish(self, context: Context) -> ColumnSummary:
        summary = replace(self.summary, missing=self.missing_numbers + self.missing_labels)
        if self.kinds <= {"number"}:
            return replace(summary, min=float(self.low), max=float(self.high)) if self.kinds else summary
        if self.kinds != {"date"}:
            known = len(self.distinct) < _MOST_DISTINCT and "number" not in self.kinds
            return replace(summary, type="category", levels=len(self.distinct) if known else None)
        if len(self.distinct) >= _MOST_DISTINCT:
            return replace(summary, type="date")
        try:
            dates = arrow_column(summary.name, pa.array(sorted(self.distinct)), context).dates()
        except InvalidInputError as error:
            return replace(summary, type="date", problem=f"{error.faults[0].message}; `date_format` may settle it.")
        return replace(summary, type="date", min=str(dates.min()), max=str(dates.max()))


def write_dataset(upload: IO[bytes] | Table, options: ReadOptions, target: Path) -> DatasetSummary:
    with ExitStack() as stack:

        def scratch() -> IO[bytes]:
            return stack.enter_context(TemporaryFile(dir=target.parent))

        if not isinstance(upload, Table):
            opened = open_file(upload, Context("data", options, from_file=True), scratch, Shelf(scratch()))
            return _write(_batches_of(opened) if isinstance(opened, Table) else opened, target)
        return _write(_batches_of(upload), target)


def _batches_of(table: Table) -> Batches:
    def cells(name: str) -> Any:
        try:
            return table.column(name).arrow()
        except InvalidInputError as error:
            raise InvalidInputError(error.code, f"{error.detail} A dataset cannot store it.", error.faults) from error

    data = pa.table([cells(name) for name in table.names], names=list(table.names))
    return Batches(list(table.names), lambda: iter([data]), table.context)


def _columns(batches: Batches) -> Iterator[tuple[Batch, list[Column]]]:
    context = batches.context
    context.first_row = 1
    for batch in _in_groups(batches.read()):
        yield batch, [arrow_column(name, batch.column(at), context) for at, name in enumerate(batches.names)]
        context.first_row += batch.num_rows


def _in_groups(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Regroup into row groups; a very wide table gets shorter ones, so that one still fits in memory."""
    held = None
    for batch in batches:
        held = pa.table(batch) if held is None else pa.concat_tables([held, pa.table(batch)])
        size = min(ROWS_PER_GROUP, max(10_000_000 // max(held.num_columns, 1), 1))
        while held.num_rows >= size:
            yield held[:size]
            held = held[size:]
    if held is not None and held.num_rows:
        yield held


def _write(batches: Batches, target: Path) -> DatasetSummary:
    from pyarrow.parquet import ParquetWriter

    context, names = batches.context, batches.names
    tallies = [_Tally(ColumnSummary(name)) for name in names]
    rows = 0
    for batch, columns in _columns(batches):
        rows += batch.num_rows
        for tally, column in zip(tallies, columns, strict=True):
            tally.add(column)
    check_shape(names, rows if names else 0, context)
    context.reading.rows = rows
    context.reading.percent_columns = list(dict.fromkeys(context.reading.percent_columns))
    clean = [tally.is_clean_number(context) for tally in tallies]
    options = replace(context.options, decimal=context.options.decimal or context.reading.decimal)  # type: ignore[arg-type]
    how = {name: asdict(options)[name] for name in ("decimal", "date_format", "na_values")}
    how |= {"format": 1, "typed": context.typed, "from_file": context.from_file, "point": context.point_is_usual}
    with ExitStack() as stack:
        writer = None
        for batch, columns in _columns(batches):
            stored = [_stored(*parts) for parts in zip(batch.columns, columns, clean, strict=True)]
            categories = [name for name, cells in zip(names, stored, strict=True) if pa.types.is_dictionary(cells.type)]
            metadata = {_METADATA_KEY: orjson.dumps(how), CATEGORIES_KEY: orjson.dumps(categories)}
            group = pa.table(stored, names=names, metadata=metadata)
            if writer is None:
                repetitive = [name for name, cells in zip(names, stored, strict=True) if is_text(cells.type)]
                writer = stack.enter_context(ParquetWriter(target, group.schema, use_dictionary=repetitive))
            writer.write_table(group)
    return DatasetSummary(rows, [tally.finish(context) for tally in tallies], context.reading, context.notices)


def _stored(cells: Any, column: Column, is_clean_number: bool) -> Any:
    if is_text(cells.type):
        return pa.array(column.numbers(), from_pandas=True) if is_clean_number else pc.cast(cells, pa.large_string())
    if pa.types.is_dictionary(cells.type) and is_text(cells.type.value_type):
        return column.arrow()
    return cells


def read_dataset(file: IO[bytes], name: str, options: ReadOptions) -> Table:
    """Columns are read from `file` as they are asked for. A request may still add missing markers or a date format."""
    context = Context(name, options, Reading("dataset"))
    table, metadata = read_own_parquet(file, context)
    how = orjson.loads(metadata[_METADATA_KEY])
    context.from_file, context.typed = how["from_file"], how["typed"]
    context.point_is_certain = context.point_is_usual = how["point"]
    fixed = [key for key in ("delimiter", "sheet", "encoding", "header_line", "totals") if getattr(options, key)]
    if fixed := fixed + ["decimal"] * (options.decimal not in (None, how["decimal"])):
        context.warn(
            "option_ignored", f"`{name}` is a dataset, read when it was uploaded: {listing(fixed)} came too late."
        )
    context.options = replace(
        options,
        decimal=how["decimal"],
        date_format=options.date_format or how["date_format"],
        na_values=(*how["na_values"], *options.na_values),
    )
    return table
