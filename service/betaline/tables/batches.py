"""A table as a repeatable run of Arrow record batches, so that one too large for memory can still be read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from betaline.engine.data.frame import level_name
from betaline.errors import quoted
from betaline.runtime.allowance import Claim
from betaline.tables.cells.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    NumberColumn,
    OrderedColumn,
    UnusableColumn,
    code_cells,
    joined_orders,
)
from betaline.tables.cells.text import TextColumn
from betaline.tables.context import Cells, Context
from betaline.tables.table import Table, check_shape

Batch: TypeAlias = pa.RecordBatch | pa.Table

ARRAY_BYTES = 1000  # of an array without its cells, which matters in a very wide table


@dataclass
class Batches:
    """A format may have a better way to the `whole` table than to join its batches."""

    names: list[str]
    read: Callable[[], Iterator[Batch]]
    context: Context
    whole: Callable[["Batches"], Table] | None = None

    def table(self) -> Table:
        return arrow_table(self.joined(), self.names, self.context) if self.whole is None else self.whole(self)

    def joined(self) -> pa.Table:
        parts = [batch if isinstance(batch, pa.Table) else pa.Table.from_batches([batch]) for batch in self.read()]
        if not parts:
            check_shape(self.names, 0, self.context)
        return pa.concat_tables(parts)


class BatchSpool:
    """Holds batches in memory or, given a scratch file, on disk."""

    def __init__(self, scratch: IO[bytes] | None = None) -> None:
        self._scratch = scratch
        self._items: list[Batch | tuple[int, int]] = []  # each batch, or its start and length on disk
        self._claim = Claim()
        self.rows = 0

    @property
    def is_in_memory(self) -> bool:
        return self._scratch is None

    def clear(self) -> None:
        self._items.clear()
        self.rows = 0
        self._claim.release()
        if self._scratch is not None:
            self._scratch.truncate(0)

    def add(self, batch: pa.Table) -> None:
        self.rows += batch.num_rows
        if self._scratch is None:
            arrays = batch.num_columns * batch.column(0).num_chunks  # a parser cuts all columns alike
            self._claim.add(batch.get_total_buffer_size() + ARRAY_BYTES * arrays)
            self._items.append(batch)
            return
        start = self._scratch.seek(0, 2)
        with pa.ipc.new_stream(pa.PythonFile(self._scratch, "w"), batch.schema) as writer:
            writer.write(batch)
        self._items.append((start, self._scratch.tell() - start))

    def __iter__(self) -> Iterator[Batch]:
        for item in self._items:
            if self._scratch is not None:
                self._scratch.seek(item[0])
                item = pa.ipc.open_stream(self._scratch.read(item[1])).read_all()
            yield item


def arrow_table(data: Batch, names: list[str], context: Context) -> Table:
    positions = {name: position for position, name in enumerate(names)}
    return Table(names, data.num_rows, lambda name: arrow_column(name, data.column(positions[name]), context), context)


def is_text(arrow_type: pa.DataType) -> bool:
    return bool(
        pa.types.is_string(arrow_type) or pa.types.is_large_string(arrow_type) or pa.types.is_string_view(arrow_type)
    )


def _declared_order(name: str, cells: Cells, context: Context) -> list[str]:
    """The names of an ordered dictionary's levels. Each chunk has a dictionary, mostly the same."""
    dictionaries: list[pa.Array] = []
    for chunk in cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]:
        if not (dictionaries and chunk.dictionary.equals(dictionaries[-1])):
            dictionaries.append(chunk.dictionary)
    labels = (arrow_column(name, each, context).labels().values() for each in dictionaries)
    names = (dict.fromkeys(level_name(label) for label in each if label is not None) for each in labels)
    return joined_orders({name: list(each)} for each in names).get(name, [])


def arrow_column(name: str, cells: Cells, context: Context) -> Column:
    arrow_type = cells.type
    if pa.types.is_dictionary(arrow_type):
        if isinstance(arrow_column(name, pa.nulls(0, arrow_type.value_type), context), UnusableColumn):
            return UnusableColumn(name, context, quoted(str(arrow_type)))
        if pa.types.is_string_view(arrow_type.value_type):
            cells = pc.cast(cells, pa.dictionary(arrow_type.index_type, pa.large_string()))
        values = arrow_column(name, pc.cast(cells, cells.type.value_type), context)
        if arrow_type.ordered:
            return OrderedColumn(name, context, values, _declared_order(name, cells, context))
        return CategoryColumn(name, context, values)
    if is_text(arrow_type):
        cells = pc.cast(cells, pa.large_string()) if pa.types.is_string_view(arrow_type) else cells
        return TextColumn(name, context, cells, deliberate=context.typed)
    if pa.types.is_null(arrow_type):
        return NumberColumn(name, context, pc.cast(cells, pa.float64()))
    if pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type) or pa.types.is_decimal(arrow_type):
        return NumberColumn(name, context, cells)
    if pa.types.is_boolean(arrow_type):
        return CategoryColumn(name, context, code_cells(cells))
    if pa.types.is_date(arrow_type) or pa.types.is_timestamp(arrow_type):
        return DateColumn(name, context, cells)
    return UnusableColumn(name, context, quoted(str(arrow_type)))
