"""Cells as the record stores them, in a few types. Any two of those have a common one, so no caller breaks another."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from betaline.datasets.conforming import new_cells
from betaline.engine.data.frame import Categorical, Input, level_name
from betaline.errors import InvalidInputError
from betaline.tables.cells.columns import Column, NumberColumn
from betaline.tables.cells.text import TextColumn
from betaline.tables.context import Cells

TEXT = pa.large_string()
MOMENT = pa.timestamp("us", "UTC")
TYPES = {
    str(kind): kind
    for kind in (pa.null(), pa.bool_(), pa.int64(), pa.float64(), TEXT, pa.date32(), pa.timestamp("us"), MOMENT)
}


def joined_types(parts: Iterable[Mapping[str, str]], exact: str = "") -> dict[str, str]:
    """Each column's common type: doubles for numbers, and else text. The column `exact` never becomes doubles."""
    found: dict[str, set[str]] = {}
    for part in parts:
        for name, kind in part.items():
            found.setdefault(name, set()).update({kind} - {"null"})

    def common(name: str, kinds: set[str]) -> str:
        if len(kinds) < 2:
            return next(iter(kinds), "null")
        return "double" if kinds == {"int64", "double"} and name != exact else str(TEXT)

    return {name: common(name, kinds) for name, kinds in found.items()}


def types_of(table: pa.Table) -> dict[str, str]:
    return {column.name: str(column.type) for column in table.schema}


def conformed(table: pa.Table, types: Mapping[str, str], rows: int | None = None) -> pa.Table:
    """The table with exactly these columns. One that it lacks is missing throughout."""
    rows = table.num_rows if rows is None else rows
    present = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table({name: as_type(present.get(name), TYPES[kind], rows) for name, kind in types.items()})


def as_type(cells: Cells | None, kind: pa.DataType, rows: int) -> Cells:
    if cells is None:
        return pa.chunked_array([pa.nulls(rows, kind)])
    return cells if cells.type == kind else pc.cast(cells, kind, safe=False)


def as_text(cells: Cells) -> Cells:
    return cells if cells.type == TEXT else pc.cast(cells, TEXT)


def coded_cells(coded: Categorical) -> Cells:
    """Labels keep their type if they share one."""
    kinds = set(map(type, coded.labels))
    labels = None
    if len(kinds) <= 1 or kinds == {int, float}:
        with suppress(OverflowError, pa.ArrowInvalid):
            labels = pa.array(coded.labels, TEXT if kinds == {str} else None)
    if labels is None:
        labels = pa.array([label if isinstance(label, str) else level_name(label) for label in coded.labels], TEXT)
    return labels.take(pa.array(coded.codes, mask=coded.codes < 0))


def input_cells(column: Column, known: Input) -> Cells:
    """An input as the model read it, with any decimal mark, unit and code for missing already dealt with."""
    if known.type == "number":
        return pa.array(column.numbers_despite_typos()[0], from_pandas=True)
    return coded_cells(column.texts() if known.type == "text" else column.labels(known.positions))


def other_cells(column: Column) -> Cells | None:
    """A column that the model did not read. One that cannot be read is kept as text, or failing that left out."""
    with suppress(InvalidInputError, pa.ArrowException):
        return _in_a_stored_type(_read(column))
    with suppress(InvalidInputError, pa.ArrowException):
        return as_text(column.arrow())
    return None


def _read(column: Column) -> Cells:
    options = column.context.options
    if isinstance(column, NumberColumn) and pa.types.is_integer(column.arrow().type) and not options.na_values:
        return column.arrow()
    if isinstance(column, TextColumn):
        if column.context.typed and not (options.na_values or options.date_format):
            return column.arrow()
        if column.kind() == "number" and column.decimal_mark():
            return pa.array(column.numbers(), from_pandas=True)
        if column.kind() == "category":
            return coded_cells(column.labels())
    elif column.kind() == "date":
        return column.arrow()
    return new_cells(column, ".")


def _in_a_stored_type(cells: Cells) -> Cells:
    kind = cells.type
    if cells.null_count == len(cells):
        return pa.nulls(len(cells))
    if str(kind) in TYPES:
        return cells
    if pa.types.is_integer(kind):
        return pc.cast(cells, pa.int64())
    if pa.types.is_timestamp(kind):
        return pc.cast(cells, MOMENT if kind.tz else pa.timestamp("us"))
    return pc.cast(cells, pa.date32()) if pa.types.is_date(kind) else as_text(cells)
