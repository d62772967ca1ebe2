"""Tables from parsed JSON: records, columns, or one of pandas' forms."""

import struct
from collections.abc import Callable, Container
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from math import isnan
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from betaline.engine.data.frame import Categorical
from betaline.errors import ErrorLocation, InvalidInputError, quoted
from betaline.runtime.allowance import Claim
from betaline.tables.cells.columns import CategoryColumn, Column, Kind, UnusableColumn, number_label
from betaline.tables.cells.numbers import number_text
from betaline.tables.cells.text import TextColumn
from betaline.tables.context import Cells, Context, Floats
from betaline.tables.table import Table, check_shape, distinct_names, unnamed

_Columns: TypeAlias = tuple[list[str], int, Callable[[str], list[Any]]]  # names, rows, and the values under a name

_FORMS = 'Send records [{"x": 1}], columns {"x": [1]}, or {"columns": ["x"], "data": [[1]]}.'


def parse_json(text: bytes | str) -> Any:
    """Raises ValueError. NaN and 1e999 get through, so that the cell or field that holds them can be named.

    Whole numbers keep all their digits, which orjson would round past 64 bits.
    """
    return from_json(text, allow_inf_nan=True)


def json_table(value: object, context: Context) -> Table:
    names, rows, values_of = json_columns(value, context)
    claim = Claim()

    def build(name: str) -> Column:
        claim.add(8 * rows)  # a column keeps its list, which records with few keys in common have not paid for
        return column_of_values(name, values_of(name), context)

    return Table(names, rows, build, context)


def json_columns(value: object, context: Context) -> _Columns:
    if isinstance(value, list) and context.options.column_names and value and isinstance(value[0], list):
        return _from_split({"columns": list(context.options.column_names), "data": value}, context)
    if isinstance(value, list):
        return _from_records(value, context)
    if not isinstance(value, dict):
        raise context.error("not_a_table", f"this is not a table. {_FORMS}")
    rows = value.get("data")
    if isinstance(rows, list) and isinstance(value.get("columns"), list) and all(type(row) is list for row in rows[:1]):
        return _from_split(value, context)
    if isinstance(rows, list) and rows and isinstance(rows[0], dict) and value.keys() <= {"data", "schema"}:
        return _from_records(rows, context)
    kinds = set(map(type, value.values()))
    if kinds == {dict}:
        index = list(dict.fromkeys(chain.from_iterable(value.values())))
        given = value
        context.left_out = lambda name: np.array([key not in given[name] for key in index]) if name in given else None
        value = {unnamed(0): index} | {name: [cells.get(key) for key in index] for name, cells in value.items()}
    elif kinds != {list}:
        return _from_records([value] if value else [], context)
    return _from_columns(value, context)


def _from_records(records: list[Any], context: Context) -> _Columns:
    if set(map(type, records)) - {dict}:
        row = next(row for row, record in enumerate(records, 1) if not isinstance(record, dict))
        detail = f"Row {row} of `{context.name}` is not an object: columns bind by name. {_FORMS}"
        raise InvalidInputError("not_a_table", detail, [ErrorLocation(detail, context.name, row=row)])
    names = list(records[0]) if len(records) == 1 else list(dict.fromkeys(chain.from_iterable(records)))
    context.left_out = lambda name: np.array([name not in record for record in records])
    return names, len(records), lambda name: [record.get(name) for record in records]


def _from_columns(columns: dict[str, list[Any]], context: Context) -> _Columns:
    first, *_ = names = list(columns)
    rows = len(columns[first])
    for name in names:
        if len(columns[name]) != rows:
            detail = f"{quoted(name)} has {len(columns[name])} values, but {quoted(first)} has {rows}."
            raise context.error("ragged_table", detail, name)
    return names, rows, columns.__getitem__


def _from_split(value: dict[str, Any], context: Context) -> _Columns:
    rows, index = value["data"], value.get("index")
    if any(type(name) not in (str, int) for name in value["columns"]):
        raise context.error("not_a_table", "`columns` must list the names of the columns.")
    names = distinct_names([str(name) for name in value["columns"]])
    check_shape(names, len(rows), context)
    for number, row in enumerate(rows, 1):
        if type(row) is not list or len(row) != len(names):
            detail = f"Row {number} of `{context.name}` is not a list of {len(names)} values, one for each column."
            raise InvalidInputError("ragged_table", detail, [ErrorLocation(detail, context.name, row=number)])
    positions = {name: position for position, name in enumerate(names)}

    def values_of(name: str) -> list[Any]:
        return [row[positions[name]] for row in rows] if name in positions else list(value["index"])

    indexed = isinstance(index, list) and len(index) == len(rows) and unnamed(0) not in positions
    return [unnamed(0), *names] if indexed else names, len(rows), values_of


def column_of_values(name: str, values: list[Any], context: Context) -> Column:
    if (numbers := _surely_numbers(values)) is not None:
        return _NumberList(name, context, values, numbers)
    kinds = set(map(type, values)) - {NoneType}
    if kinds <= {int, float}:
        return _NumberList(name, context, values)
    if kinds == {str}:
        return TextColumn(name, context, values, deliberate=True)
    if kinds == {bool}:
        return CategoryColumn(name, context, Categorical.of(values))
    if kinds & {list, dict}:
        row = next(row for row, value in enumerate(values) if isinstance(value, list | dict))
        return UnusableColumn(name, context, "a list or an object", row)
    mark = context.options.decimal
    texts = [
        number_text(value, mark) if type(value) is float else None if value is None else str(value) for value in values
    ]
    return TextColumn(name, context, texts, deliberate=False)


def _surely_numbers(values: list[Any]) -> Floats | None:
    """The quickest way through a long list. It takes booleans for 0 and 1, so where those occur, types are checked."""
    try:
        numbers = np.frombuffer(struct.pack(f"{len(values)}d", *values))
    except (struct.error, OverflowError):
        return None
    return None if ((numbers == 0) | (numbers == 1)).any() and bool in set(map(type, values)) else numbers


class _NumberList(Column):
    def __init__(self, name: str, context: Context, values: list[float | None], numbers: Floats | None = None) -> None:
        super().__init__(name, context)
        self._values, self._numbers = values, numbers

    def kind(self) -> Kind:
        return "number"

    def numbers(self) -> Floats:
        try:
            numbers = np.array(self._values, dtype=float) if self._numbers is None else self._numbers
        except OverflowError:
            raise self.not_finite(np.array([abs(value or 0) > 1e308 for value in self._values])) from None
        if not np.isfinite(numbers).all() and np.isnan(numbers).sum() > self._values.count(None):
            raise self.not_finite(np.array([value != value for value in self._values]))
        return self.checked(numbers)

    def labels(self, known: Container[str] | None = None) -> Categorical:
        pairs = zip(self._values, np.isnan(self.numbers()).tolist(), strict=True)
        return Categorical.of([None if missing or value is None else number_label(value) for value, missing in pairs])

    def arrow(self) -> Cells:
        whole = float not in set(map(type, self._values))
        for kind in (None, pa.uint64())[: 1 + whole]:
            with suppress(OverflowError, pa.ArrowInvalid):
                return pa.array(self._values, kind)
        numbers = self.numbers()
        exact = [None if value is None else Decimal(repr(value)) for value in self._values]
        pairs = zip(exact, numbers.tolist(), strict=True)
        rounded = np.flatnonzero([not isnan(number) and value != Decimal(repr(number)) for value, number in pairs])
        if whole or len(rounded):
            with suppress(pa.ArrowInvalid):  # a decimal has at most 76 digits
                return pa.array(exact)
        if len(rounded):
            fault, advice = "the number has too many digits to keep", "Send it as text."
            raise self.context.cell_error("too_many_digits", self.name, rounded, lambda _: fault, advice)
        return pa.array(numbers, from_pandas=True)
