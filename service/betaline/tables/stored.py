"""Read a stored dataset, whole or a row group at a time. Its parts may have come in different formats."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from math import inf
from threading import Lock
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from betaline.errors import ConflictError, InvalidInputError, listing, quoted
from betaline.tables.batches import arrow_column, is_text
from betaline.tables.binary import as_damage
from betaline.tables.columns import CategoryColumn, Column, UnusableColumn
from betaline.tables.context import Cells, Context, Mark, Reading, ReadOptions
from betaline.tables.table import Table

Opener = Callable[[str], AbstractContextManager[IO[bytes]]]  # of a file's key

_TEXT, _NUMBER, _MIXED = "large_string", "double", "mixed "
_NUMERIC_TYPES = ("int", "uint", "double", "float", "halffloat", "decimal")


@dataclass(frozen=True)
class Layout:
    """What it takes to read stored cells as their upload would have been. It is kept in the registry."""

    types: dict[str, str]  # Arrow's, by column
    empty: list[str]
    typed: bool
    from_file: bool
    point_is_usual: bool
    decimal: Mark | None
    date_format: str | None
    na_values: list[str]

    @classmethod
    def of(cls, schema: Any, empty: list[str], context: Context) -> "Layout":
        options = context.options
        decimal: Any = options.decimal or context.reading.decimal
        types = {column.name: str(column.type) for column in schema}
        facts = context.typed, context.from_file, context.point_is_usual
        return cls(types, empty, *facts, decimal, options.date_format, sorted(options.na_values))

    @classmethod
    def joined(cls, parts: Sequence["Layout"]) -> "Layout":
        """A column whose type differs between parts is read as numbers if each part has those, and else as text."""
        first = parts[0]
        if len(parts) == 1:
            return first
        if odd := sorted({name for part in parts for name in part.types.keys() ^ first.types.keys()}):
            raise ConflictError("part_mismatch", f"The parts must have the same columns, but differ in {listing(odd)}.")

        def joined_type(name: str) -> str:
            if all(part.types[name] == first.types[name] for part in parts):
                return first.types[name]
            filled = [part.types[name] for part in parts if name not in part.empty]
            if all(kind.startswith(_NUMERIC_TYPES) for kind in filled):
                return _MIXED + _NUMBER
            return _MIXED + ("dictionary" if all(kind.startswith("dictionary") for kind in filled) else _TEXT)

        # The decimal mark matters only to cells that are still text.
        with_text = [part for part in parts if _TEXT in part.types.values()]
        return cls(
            {name: joined_type(name) for name in first.types},
            [],
            all(part.typed for part in parts),
            any(part.from_file for part in parts),
            all(part.point_is_usual for part in parts),
            _agreed("decimal", [part.decimal for part in with_text if part.decimal] or [None]),
            _agreed("date_format", [part.date_format for part in parts]),
            _agreed("na_values", [part.na_values for part in parts]),
        )

    def holds_text(self, name: str) -> bool:
        return self.types[name].removeprefix(_MIXED) == _TEXT


def _agreed(option: str, values: list[Any]) -> Any:
    if others := [value for value in values if value != values[0]]:
        detail = f"The parts must agree on `{option}`, but have both {quoted(values[0])} and {quoted(others[0])}."
        raise ConflictError("part_mismatch", detail)
    return values[0]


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
    layout: Layout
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
            return self.column(name, chunks, context)

        return Table(list(self.layout.types), rows, build, context)

    def stretch(self, group: RowGroup, wanted: Iterable[str]) -> Table:
        """Only the `wanted` columns can be asked for."""
        context = self.context()
        data = self._read(group.key, [group.number], list(wanted), context)
        return Table(
            list(self.layout.types), group.rows, lambda name: self.column(name, [data.column(name)], context), context
        )

    def column(self, name: str, parts: list[Cells], context: Context) -> Column:
        kind = self.layout.types[name]
        try:
            parts = [self._conformed(cells, kind) for cells in parts] if kind.startswith(_MIXED) else parts
        except pa.ArrowException:
            return UnusableColumn(name, context, "of types that differ between the dataset's parts")
        column = arrow_column(
            name, pa.chunked_array([chunk for cells in parts for chunk in cells.chunks], parts[0].type), context
        )
        # Parquet forgets that a column of numbers was a dictionary.
        forgotten = kind.removeprefix(_MIXED).startswith("dictionary") and not isinstance(column, CategoryColumn)
        return CategoryColumn(name, context, column) if forgotten else column

    def _conformed(self, cells: Cells, kind: str) -> Cells:
        numeric = str(cells.type).startswith(_NUMERIC_TYPES)
        if kind == _MIXED + _NUMBER:
            if not numeric:  # and so empty
                return pa.chunked_array([pa.nulls(len(cells), pa.float64())])
            return pc.cast(
                pc.cast(cells, pa.string()) if pa.types.is_decimal(cells.type) else cells, pa.float64(), safe=False
            )
        text = cells if is_text(cells.type) else pc.cast(cells, pa.large_string())
        return pc.replace_substring(text, ".", ",") if numeric and self.layout.decimal == "," else text

    def _read(self, key: str, numbers: list[int], names: list[str], context: Context) -> Any:
        from pyarrow.parquet import ParquetFile

        try:
            with self.open(key) as file, as_damage(context):
                known = _metadata_of(key)
                parquet = ParquetFile(file, metadata=known[0], page_checksum_verification=True, pre_buffer=False)
                known[0] = parquet.metadata
                return parquet.read_row_groups(numbers, names, use_threads=False)
        except InvalidInputError as error:
            detail = f"{error.detail}. Upload it again, or restore {key} from a backup."
            raise ConflictError("dataset_damaged", detail) from error


@lru_cache(16)
def _metadata_of(key: str) -> list[Any]:
    """A place for a file's footer, which is slow to parse for each of hundreds of row groups. Files never change."""
    return [None]
