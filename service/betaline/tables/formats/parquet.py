"""A Parquet file that a caller sent. A request decodes only the columns that it uses, and each in pieces."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from threading import Lock
from typing import IO

import pyarrow as pa

from betaline.runtime.allowance import WORKSPACE, Claim, reserve_memory
from betaline.tables.batches import Batch, Batches, arrow_column, is_text
from betaline.tables.cells.columns import Column, UnusableColumn
from betaline.tables.context import Cells, Context
from betaline.tables.formats.arrow import REPEATS_COPIES, ROWS_PER_GROUP, as_damage, native_file
from betaline.tables.formats.periods import periods_as_dates
from betaline.tables.sizes import expanded_bytes, nested_bytes
from betaline.tables.table import Table, distinct_names

_PIECE_BYTES = 2**26
_LARGEST_WORST_CASE = 2**30


def read_parquet(file: IO[bytes], context: Context) -> Batches:
    context.reading.format = "parquet"
    with as_damage(context):
        parquet = _SentParquet(file, context)
    return Batches(parquet.names, parquet.batches, context, lambda _: parquet.table())


class _SentParquet:
    """Parquet's own columns are the leaves of the table's: a list or a struct may have several."""

    def __init__(self, file: IO[bytes], context: Context) -> None:
        from pyarrow.parquet import ParquetFile

        self._context = context
        plain = ParquetFile(native_file(file))
        self._fields = list(plain.schema_arrow)
        self._footer = footer = plain.metadata
        context.check_rows(footer.num_rows)
        self.names = distinct_names([field.name for field in self._fields])
        self._positions = {name: position for position, name in enumerate(self.names)}
        ends = accumulate((_leaf_count(field.type) for field in self._fields), initial=0)
        self._leaves = [range(start, stop) for start, stop in pairwise(ends)]
        self._groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
        # Text comes as dictionaries first, since a long value repeated in every row is tiny until it is spelt out.
        texts = [leaf for leaf in range(footer.num_columns) if self._can_be_dictionary(leaf)]
        self._file = ParquetFile(native_file(file), metadata=footer, read_dictionary=texts, pre_buffer=False)
        self._lock = Lock()
        self._ready: dict[str, Cells] = {}
        self._unpacked = 0
        self._claim = Claim()

    def batches(self) -> Iterator[Batch]:
        """Every column, for a dataset."""
        everything = range(len(self.names))
        self._context.check_unpacked(sum(map(self._declared_bytes, everything)))
        # One row may hold all the values of a nested column.
        nested = [position for position in everything if pa.types.is_nested(self._fields[position].type)]
        reserve_memory("nested", REPEATS_COPIES * sum(self._largest_group_bytes(position) for position in nested))
        self._unpacked = 0
        for piece in self._pieces(everything):
            yield pa.table(piece, names=self.names)

    def table(self) -> Table:
        return Table(self.names, self._footer.num_rows, self._column, self._context, self._read_ahead)

    def _column(self, name: str) -> Column:
        if isinstance(empty := self._without_cells(name), UnusableColumn):
            return empty
        with self._lock:
            if name not in self._ready:
                self._read([name])
            return arrow_column(name, self._ready.pop(name), self._context)

    def _without_cells(self, name: str) -> Column:
        field = self._fields[self._positions[name]]
        with as_damage(self._context):
            return arrow_column(name, periods_as_dates(pa.nulls(0, field.type), field), self._context)

    def _read_ahead(self, names: list[str]) -> None:
        with self._lock:
            self._read([name for name in names if not isinstance(self._without_cells(name), UnusableColumn)])

    def _read(self, names: list[str]) -> None:
        positions = sorted(self._positions[name] for name in names if name not in self._ready)
        if not positions:
            return
        expected = sum(map(self._declared_bytes, positions))
        self._context.check_unpacked(self._unpacked + expected)
        self._claim.add(expected)
        pieces = []
        for piece in self._pieces(positions):
            pieces.append(piece)
            expected -= sum(cells.nbytes for cells in piece)
            if expected < 0:
                self._claim.add(-expected)
                expected = 0
        for position, chunks in zip(positions, zip(*pieces, strict=True), strict=True):
            self._ready[self.names[position]] = pa.chunked_array(chunks)

    def _pieces(self, positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        leaves = [leaf for position in positions for leaf in self._leaves[position]]
        fields = [self._fields[position] for position in positions]
        rows = 0
        with as_damage(self._context):
            groups = range(len(self._groups))
            for batch in self._file.reader.iter_batches(self._rows_at_once(positions), groups, leaves):
                batch.validate(full=True)
                expanded = expanded_bytes(batch) + sum(map(nested_bytes, batch.columns))
                self._unpacked += expanded
                self._context.check_unpacked(self._unpacked)
                reserve_memory("repeats", REPEATS_COPIES * (expanded - batch.nbytes))
                rows += batch.num_rows
                yield list(map(periods_as_dates, map(_spelt_out, batch.columns, fields), fields))
            if rows != self._footer.num_rows:
                raise ValueError(f"it has {rows} rows, and says that it has {self._footer.num_rows}")

    def _rows_at_once(self, positions: Sequence[int]) -> int:
        """And reserves what so many may take."""
        total = max(int(self._footer.num_rows), 1)
        row_bytes = max(sum(map(self._declared_bytes, positions)) // total, 1)
        rows = min(_PIECE_BYTES // row_bytes, ROWS_PER_GROUP, total)
        # A value that shares its start with the one before can be as long as all that is stored.
        longest = sum(
            self._largest_group_bytes(position)
            for position in positions
            if any("DELTA_BYTE_ARRAY" in self._encodings(leaf) for leaf in self._leaves[position])
        )
        room = min(self._context.options.limits.max_memory_bytes / 4, _LARGEST_WORST_CASE)
        rows = max(int(min(rows, room // max(longest, 1))), 1)
        reserve_memory(WORKSPACE, rows * (2 * row_bytes + longest))
        return rows

    def _declared_bytes(self, position: int) -> int:
        return max(sum(self._bytes_by_group(position)), 8 * int(self._footer.num_rows))

    def _largest_group_bytes(self, position: int) -> int:
        return max(self._bytes_by_group(position), default=0)

    def _bytes_by_group(self, position: int) -> Iterator[int]:
        widths = {leaf: max(8, self._footer.schema.column(leaf).length) for leaf in self._leaves[position]}
        for group in self._groups:
            chunks = [(group.column(leaf), width) for leaf, width in widths.items()]
            yield sum(max(chunk.total_uncompressed_size, chunk.num_values * width) for chunk, width in chunks)

    def _can_be_dictionary(self, leaf: int) -> bool:
        column = self._footer.schema.column(leaf)
        holds_text = column.physical_type == "BYTE_ARRAY" and column.logical_type.type in ("STRING", "NONE")
        return holds_text and self._encodings(leaf).isdisjoint({"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"})

    def _encodings(self, leaf: int) -> set[str]:
        return {name for group in self._groups for name in group.column(leaf).encodings}


def _leaf_count(kind: pa.DataType) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaf_count(kind.field(number).type) for number in range(kind.num_fields)) or 1


def _spelt_out(cells: pa.Array, field: pa.Field) -> pa.Array:
    """As the file's own schema has it."""
    if pa.types.is_dictionary(field.type) and pa.types.is_dictionary(cells.type) and field.type.ordered:
        return pa.DictionaryArray.from_arrays(cells.indices, cells.dictionary, ordered=True)
    if cells.type == field.type or pa.types.is_dictionary(field.type):
        return cells
    if pa.types.is_dictionary(cells.type):
        return cells.dictionary.cast(pa.large_string() if is_text(field.type) else pa.large_binary()).take(
            cells.indices
        )
    if hasattr(cells, "sizes"):  # views of lists, which Arrow cannot cast
        values = _spelt_out(cells.values, field.type.value_field)
        return type(cells).from_arrays(cells.offsets, cells.sizes, values, mask=cells.is_null())
    return cells.cast(field.type)
