"""Result tables as CSV, Arrow, Parquet or JSON records."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from betaline.engine.data.frame import Categorical
from betaline.runtime.allowance import WORKSPACE, reserve_memory
from betaline.runtime.threads import each
from betaline.tables.batches import is_text
from betaline.tables.context import Cells
from betaline.tables.json_records import joined_records, number_cells, value_cells

TableFormat: TypeAlias = Literal["csv", "arrow", "parquet"]
Values: TypeAlias = np.ndarray[Any, Any] | Categorical | Sequence[Any]

_SLICE_CELLS = 200_000
_FEWEST_SLICE_ROWS = 1024
_JSON_BY_COLUMN_FROM_ROWS = 200
_TABLE_PLACE = b"\0"  # which JSON never holds
_JSON_VALUE_BYTES = 16
_ENCODED_CELL_BYTES = {"arrow": 8, "parquet": 20, "csv": 45}  # the last two grow by doubling
_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"


class ResultTable:
    """Named columns of one length. A number that is not finite is null in every format.

    Arrow and Parquet carry the `metadata` in their schema.
    """

    def __init__(self, columns: Mapping[str, Values], metadata: Mapping[str, bytes] | None = None) -> None:
        self.columns = columns
        self.metadata = metadata

    @classmethod
    def from_parquet(cls, file: IO[bytes]) -> "ResultTable":
        from pyarrow.parquet import ParquetFile

        table = ParquetFile(file, page_checksum_verification=True).read()
        metadata = {name.decode(): value for name, value in (table.schema.metadata or {}).items()}
        return cls(dict(zip(table.column_names, table.columns, strict=True)), metadata)

    @property
    def rows(self) -> int:
        first = next(iter(self.columns.values()), ())
        return len(first.codes if isinstance(first, Categorical) else first)

    def take(self, rows: slice) -> "ResultTable":
        def cut(values: Values) -> Values:
            return Categorical(values.codes[rows], values.labels) if isinstance(values, Categorical) else values[rows]

        return ResultTable({name: cut(values) for name, values in self.columns.items()})

    def records(self) -> list[dict[str, Any]]:
        lists = [as_list(values) for values in self.columns.values()]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*lists, strict=True)]

    def arrow(self) -> pa.Table:
        return pa.table({name: _as_arrow(values) for name, values in self.columns.items()}, metadata=self.metadata)

    def encode(self, table_format: TableFormat) -> memoryview:
        reserve_memory(WORKSPACE, self.rows * len(self.columns) * _ENCODED_CELL_BYTES[table_format])
        if table_format == "arrow":
            return _as_stream(self.arrow())
        if table_format == "csv":
            return memoryview(b"".join(self._csv_pieces()))
        sink = pa.BufferOutputStream()
        self.write_parquet(sink)
        return memoryview(sink.getvalue()).cast("B")

    def write_parquet(self, target: Path | pa.NativeFile, *, declare_complete: bool = False) -> None:
        """A column that is declared to have no nulls takes a third less time to write."""
        from pyarrow.parquet import write_table

        table = self.arrow()
        if declare_complete:
            fields = [column.with_nullable(table[column.name].null_count > 0) for column in table.schema]
            table = pa.table(table.columns, schema=pa.schema(fields, table.schema.metadata))
        write_table(table, target, **_parquet_options(table.schema))

    def _slices(self) -> list[slice]:
        """Text is written a slice at a time, on several threads, between which other requests get their turns."""
        size = max(_SLICE_CELLS // max(len(self.columns), 1), _FEWEST_SLICE_ROWS)
        return [slice(start, start + size) for start in range(0, max(self.rows, 1), size)]

    def _csv_pieces(self) -> Iterator[pa.Buffer]:
        table = _for_csv(self.arrow())

        def piece(rows: slice) -> pa.Buffer:
            sink = pa.BufferOutputStream()
            arrow_csv.write_csv(table[rows], sink, arrow_csv.WriteOptions(include_header=rows.start == 0))
            return sink.getvalue()

        return each(piece, self._slices())

    def json_pieces(self) -> list[bytes | memoryview]:
        """Joined, they are the list of records."""
        reserve_memory(WORKSPACE, 2 * self.rows * sum(len(name) + _JSON_VALUE_BYTES for name in self.columns))
        if self.rows < _JSON_BY_COLUMN_FROM_ROWS:
            return [orjson.dumps(self.records(), str)]
        names = list(self.columns)
        writers = [_json_writer(self.columns[name], b"}" if name == names[-1] else b",") for name in names]
        first, *others = each(lambda rows: joined_records(names, [write(rows) for write in writers]), self._slices())
        return [b"[", first[1:], *others, b"]"]


def _json_writer(values: Values, end: bytes) -> Callable[[slice], pa.Array]:
    """It gives the JSON of the values in some rows, each followed by `end`."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf" and values.ndim == 1:
        return lambda rows: number_cells(values[rows], end)
    if isinstance(values, Categorical):
        labels = value_cells([None, *values.labels], end)
        return lambda rows: labels.take(values.codes[rows].astype(np.int64) + 1)
    if isinstance(values, pa.ChunkedArray | pa.Array):
        if values.type == pa.float64() or (pa.types.is_integer(values.type) and not values.null_count):
            return _json_writer(values.to_numpy(zero_copy_only=False), end)
        if is_text(values.type) or pa.types.is_date(values.type) or pa.types.is_dictionary(values.type):
            return lambda rows: _repeated_cells(_decoded(values[rows]), end)
    return lambda rows: value_cells(as_list(values[rows]), end)


def _repeated_cells(cells: Cells, end: bytes) -> pa.Array:
    whole = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    coded = pc.dictionary_encode(pc.cast(whole, pa.large_string()) if is_text(whole.type) else whole, "encode")
    return value_cells(coded.dictionary.to_pylist(), end).take(coded.indices)


def write_in_pieces(
    pieces: Iterator[pa.Table], table_format: TableFormat, file: IO[bytes], metadata: Mapping[str, bytes] | None = None
) -> None:
    """One table, of which only a piece is in memory at a time. There is at least one, and all have the same types."""
    from pyarrow.parquet import ParquetWriter

    def writer_of(schema: pa.Schema) -> Any:
        if table_format == "parquet":
            return ParquetWriter(file, schema, **_parquet_options(schema))
        return pa.ipc.new_stream(file, schema) if table_format == "arrow" else arrow_csv.CSVWriter(file, schema)

    with ExitStack() as stack:
        writer = None
        for piece in pieces:
            reserve_memory(WORKSPACE, piece.num_rows * piece.num_columns * _ENCODED_CELL_BYTES[table_format])
            table = _for_csv(piece) if table_format == "csv" else piece.replace_schema_metadata(metadata)
            writer = writer or stack.enter_context(writer_of(table.schema))
            writer.write_table(table)


def _parquet_options(schema: pa.Schema) -> dict[str, object]:
    repetitive = [column.name for column in schema if not pa.types.is_floating(column.type)]
    return {"use_dictionary": repetitive, "write_statistics": False, "write_page_checksum": True}


def _for_csv(table: pa.Table) -> pa.Table:
    names = _formulas_escaped(pa.array(table.column_names)).to_pylist()
    return pa.table(list(map(_csv_cells, table.columns)), names=names)


def _csv_cells(cells: pa.ChunkedArray) -> Cells:
    if not (pa.types.is_dictionary(cells.type) and cells.num_chunks):
        return _formulas_escaped(_decoded(cells))
    return pa.chunked_array([_formulas_escaped(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks])


def encode_json(document: object) -> bytes:
    """A `ResultTable` inside it stands for its records, which are spliced in so that they are copied only once."""
    tables: list[ResultTable] = []

    def encode_other(value: object) -> object:
        if isinstance(value, ResultTable):
            tables.append(value)
            return orjson.Fragment(_TABLE_PLACE)
        if isinstance(value, np.ndarray):  # one that is not contiguous
            return value.tolist()
        raise TypeError

    text = orjson.dumps(document, default=encode_other, option=orjson.OPT_SERIALIZE_NUMPY)
    if not tables:
        return text
    start, *between = text.split(_TABLE_PLACE)
    pieces: list[bytes | memoryview] = [start]
    for table, after in zip(tables, between, strict=True):
        pieces += [*table.json_pieces(), after]
    return b"".join(pieces)


def _as_stream(table: pa.Table) -> memoryview:
    """Measured first, since a buffer that grows by doubling would hold the result up to three times."""

    def write(sink: pa.NativeFile) -> pa.NativeFile:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return sink

    buffer = np.empty(write(pa.MockOutputStream()).size(), np.uint8)
    write(pa.FixedSizeBufferWriter(pa.py_buffer(buffer)))
    return buffer.data


def as_list(values: Values) -> list[Any]:
    if isinstance(values, Categorical):
        return values.values()
    if isinstance(values, pa.ChunkedArray | pa.Array):
        return list(_decoded(values).to_pylist())
    if not isinstance(values, np.ndarray):
        return list(values)
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        values = np.where(finite, values, None)  # type: ignore[call-overload]
    return list(values.tolist())


def _labels_array(labels: Sequence[object]) -> Cells:
    try:
        return pa.array(labels)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # mixed types, or integers past 64 bits
        return pa.array([None if label is None else str(label) for label in labels])


def _as_arrow(values: Values) -> Cells:
    if isinstance(values, Categorical):
        indices, labels = pa.array(values.codes, mask=values.codes < 0), _labels_array(values.labels)
        # Long results repeat their few labels, which a dictionary stores once.
        repeats = is_text(labels.type) and len(indices) > 100_000
        return pa.DictionaryArray.from_arrays(indices, labels) if repeats else labels.take(indices)
    if not isinstance(values, np.ndarray):
        return values if isinstance(values, pa.ChunkedArray | pa.Array) else _labels_array(values)
    if values.dtype.kind != "f" or (finite := np.isfinite(values)).all():
        return pa.array(values)
    buffers = [pa.py_buffer(np.packbits(finite, bitorder="little")), pa.py_buffer(np.ascontiguousarray(values, float))]
    return pa.Array.from_buffers(pa.float64(), len(values), buffers)


def _decoded(cells: Cells) -> Cells:
    return pc.cast(cells, cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _formulas_escaped(cells: Cells) -> Cells:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return (
        pc.replace_substring_regex(cells, _FORMULA_START, r"'\1", max_replacements=1) if is_text(cells.type) else cells
    )
