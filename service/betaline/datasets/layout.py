"""How a dataset's stored cells become columns. Its parts may have come in different formats."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from betaline.errors import ConflictError, listing, quoted
from betaline.tables.batches import arrow_column, is_text
from betaline.tables.cells.columns import CategoryColumn, Column, OrderedColumn, UnusableColumn, joined_orders
from betaline.tables.cells.numbers import number_text
from betaline.tables.cells.text import TextColumn
from betaline.tables.context import Cells, Context, Mark

Value = TypeVar("Value")

_TEXT = "large_string"
_NUMBER = "double"
_INTEGER = "int64"
_MIXED = "mixed "
_LONG_INTEGER = "decimal256(76, 0)"
_WHOLE_TYPE = re.compile(r"u?int\d+|decimal\d+\(\d+, 0\)")
_TIMESTAMP = re.compile(r"timestamp\[(\w+)(?:, tz=(.+))?\]")
_TIME_UNITS = ("s", "ms", "us", "ns")
_INTEGER_TYPES = ("int", "uint")
_NUMERIC_TYPES = (*_INTEGER_TYPES, "double", "float", "halffloat", "decimal")


@dataclass(frozen=True)
class DatasetLayout:
    """What it takes to read stored cells as their upload would have been. It is kept in the registry."""

    types: dict[str, str]  # Arrow's, by column
    empty: list[str]
    marks: dict[str, Mark]  # of the columns whose numbers are still text
    deliberate: list[str]  # the columns that were typed as text on purpose
    typed: bool
    from_file: bool
    point_is_usual: bool
    decimal: Mark | None
    date_format: str | None
    na_values: list[str]
    timezone: str | None = None
    orders: dict[str, list[str]] = field(default_factory=dict)  # the levels of each ordered category

    @classmethod
    def of(cls, schema: pa.Schema, empty: list[str], marks: Mapping[str, Mark], context: Context) -> "DatasetLayout":
        options, types = context.options, {column.name: str(column.type) for column in schema}
        decimal = options.decimal or (None if context.typed else context.reading.decimal)
        texts = [name for name, kind in types.items() if kind == _TEXT]
        by_column = types, empty, {name: marks[name] for name in texts if name in marks}, texts * context.typed
        facts = context.typed, context.from_file, context.point_is_usual
        return cls(*by_column, *facts, decimal, options.date_format, sorted(options.na_values), options.timezone)

    @classmethod
    def joined(cls, parts: Sequence["DatasetLayout"]) -> "DatasetLayout":
        """A column whose type differs between parts is read as numbers if each part has those, and else as text.

        A column that some part lacks is missing in its rows.
        """
        first = parts[0]
        if len(parts) == 1:
            return first
        types: dict[str, str] = {}
        differing = set()
        for part in parts:
            differing |= {name for name, kind in part.types.items() if types.setdefault(name, kind) != kind}

        def joined_type(name: str) -> str:
            filled = [part.types[name] for part in parts if name in part.types and name not in part.empty]
            if all(map(_WHOLE_TYPE.fullmatch, filled)) and any(kind.startswith("decimal") for kind in filled):
                return _MIXED + _LONG_INTEGER
            stamps = list(filter(None, map(_TIMESTAMP.fullmatch, filled)))
            if len(stamps) == len(filled) and len({stamp[2] for stamp in stamps}) == 1:
                return _MIXED + max(stamps, key=lambda stamp: _TIME_UNITS.index(stamp[1]))[0]
            for kinds, joined in ((_INTEGER_TYPES, _INTEGER), (_NUMERIC_TYPES, _NUMBER), ("dictionary", "dictionary")):
                if all(kind.startswith(kinds) for kind in filled):
                    return _MIXED + joined
            return _MIXED + _TEXT

        marks = {
            name: _agreed(
                f"the decimal mark of {quoted(name)}", [each.marks[name] for each in parts if name in each.marks]
            )
            for name in {name for part in parts for name in part.marks}
        }
        deliberate = {name for part in parts for name in part.deliberate}
        untyped = {
            name for part in parts if not part.typed for name in deliberate & part.types.keys() if part.holds_text(name)
        }
        decimals = {part.decimal for part in parts} - {None}
        return cls(
            types | {name: joined_type(name) for name in differing},
            [],
            marks,
            sorted(deliberate - untyped),
            all(part.typed for part in parts),
            any(part.from_file for part in parts),
            all(part.point_is_usual for part in parts),
            decimals.pop() if len(decimals) == 1 else None,
            _agreed("`date_format`", [part.date_format for part in parts]),
            _agreed("`na_values`", [part.na_values for part in parts]),
            _agreed("`timezone`", [part.timezone for part in parts]),
            joined_orders(part.orders for part in parts),
        )

    def only(self, names: Container[str]) -> "DatasetLayout":
        """The layout of these columns alone, with no trace of any other."""
        return replace(
            self,
            types={name: kind for name, kind in self.types.items() if name in names},
            empty=[name for name in self.empty if name in names],
            marks={name: mark for name, mark in self.marks.items() if name in names},
            deliberate=[name for name in self.deliberate if name in names],
            orders={name: order for name, order in self.orders.items() if name in names},
        )

    def holds_text(self, name: str) -> bool:
        return self.types[name].removeprefix(_MIXED) == _TEXT

    def holds_numbers(self, name: str) -> bool:
        return self.types[name].removeprefix(_MIXED).startswith(_NUMERIC_TYPES)

    def holds_doubles(self, name: str) -> bool:
        return self.types.get(name) in (_NUMBER, _MIXED + _NUMBER)

    def holds_dictionary(self, name: str) -> bool:
        return self.types[name].removeprefix(_MIXED).startswith("dictionary")

    def _context(self, name: str, context: Context) -> Context:
        if name not in self.marks:
            return context
        return replace(context, options=replace(context.options, decimal=self.marks[name]))

    def cells(self, name: str, parts: list[Cells], context: Context) -> Cells:
        """The cells of several parts, in one type. Raises an ArrowException if there is none that keeps them all."""
        kind = self.types[name]
        if kind.startswith(_MIXED):
            parts = [_conformed(name, cells, kind, self._context(name, context)) for cells in parts]
        if len(parts) == 1:
            return parts[0]
        common = next((cells.type for cells in parts if not pa.types.is_null(cells.type)), pa.null())
        alike = (cells if cells.type == common else pc.cast(cells, common) for cells in parts)
        return pa.chunked_array([chunk for cells in alike for chunk in cells.chunks], common)

    def column(self, name: str, parts: list[Cells], context: Context) -> Column:
        try:
            cells = self.cells(name, parts, context)
        except pa.ArrowException:
            return UnusableColumn(name, context, "of types that differ between the dataset's parts")
        context = self._context(name, context)
        if name in self.orders:
            return OrderedColumn(name, context, arrow_column(name, cells, context), self.orders[name])
        if name in self.deliberate and is_text(cells.type):
            return TextColumn(name, context, cells, deliberate=True)
        column = arrow_column(name, cells, context)
        # Parquet forgets that a column of numbers was a dictionary.
        forgotten = self.holds_dictionary(name) and not isinstance(column, CategoryColumn)
        return CategoryColumn(name, context, column) if forgotten else column


def check_same_columns(new: DatasetLayout, others: Sequence[DatasetLayout]) -> None:
    """A part that is uploaded whole has all of the dataset's columns, and no other."""
    names = {name for part in others for name in part.types}
    if others and (odd := sorted(names ^ new.types.keys())):
        raise ConflictError("part_mismatch", f"The parts must have the same columns, but differ in {listing(odd)}.")


def _agreed(what: str, values: list[Value]) -> Value:
    if others := [value for value in values if value != values[0]]:
        detail = f"The parts must agree on {what}, but have both {quoted(values[0])} and {quoted(others[0])}."
        raise ConflictError("part_mismatch", detail)
    return values[0]


def _conformed(name: str, cells: Cells, kind: str, context: Context) -> Cells:
    """Raises rather than round an integer, which may be an identifier."""
    if kind == _MIXED + _LONG_INTEGER:
        is_whole = _WHOLE_TYPE.fullmatch(str(cells.type))
        return pc.cast(cells if is_whole else pa.chunked_array([pa.nulls(len(cells))]), pa.decimal256(76))
    if stamp := _TIMESTAMP.fullmatch(kind.removeprefix(_MIXED)):
        stamps = cells if pa.types.is_timestamp(cells.type) else pa.chunked_array([pa.nulls(len(cells))])
        return pc.cast(stamps, pa.timestamp(stamp[1], stamp[2]))
    if (numeric := kind.removeprefix(_MIXED)) in (_INTEGER, _NUMBER):
        if not str(cells.type).startswith(_INTEGER_TYPES if numeric == _INTEGER else _NUMERIC_TYPES):  # so empty
            return pa.chunked_array([pa.nulls(len(cells), numeric)])
        if pa.types.is_decimal(cells.type) and pc.any(pc.greater(pc.abs(pc.cast(cells, "double")), 2.0**53)).as_py():
            raise pa.ArrowInvalid("a double cannot keep these digits")
        as_written = pa.types.is_decimal(cells.type) or pa.types.is_float32(cells.type)
        return pc.cast(pc.cast(cells, pa.string()) if as_written else cells, numeric)
    if is_text(cells.type):
        return cells
    coded, mark = arrow_column(name, cells, context).labels(), context.options.decimal
    texts = [number_text(label, mark) if type(label) is float else str(label) for label in coded.labels]
    return pa.chunked_array([pa.array(texts, pa.large_string()).take(pa.array(coded.codes, mask=coded.codes < 0))])
