"""Arrow and Parquet files."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from itertools import accumulate
from threading import Lock
from typing import IO

import numpy as np
import pyarrow as pa

from betaline.tables.arrow_messages import unpacked_sizes
from betaline.tables.batches import Batch, Batches, arrow_column, is_text
from betaline.tables.columns import Column
from betaline.tables.context import Context, Reading, ReadOptions
from betaline.tables.memory_file import MemoryFile
from betaline.tables.periods import periods_as_dates
from betaline.tables.sizes import expanded_bytes
from betaline.tables.table import Table, distinct_names

ROWS_PER_GROUP = 100_000


@contextmanager
def as_damage(context: Context) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, EOFError, ValueError, TypeError, OverflowError, struct.error) as error:
        reason = str(error).partition("\n")[0][:150]
        raise context.error("unreadable_file", f"the {context.reading.format} file is damaged: {reason}") from error


def _reader(file: IO[bytes]) -> pa.NativeFile:
    file.seek(0)
    # Columns then point into the body itself, with no copy.
    if isinstance(file, MemoryFile):
        return pa.BufferReader(file.getbuffer())
    return pa.BufferReader(file.getvalue()) if isinstance(file, BytesIO) else pa.PythonFile(file, "r")


def read_arrow(file: IO[bytes], context: Context, *, stream: bool) -> Batches:
    context.reading.format = "arrow"

    def opened() -> pa.RecordBatchStreamReader | pa.RecordBatchFileReader:
        return (pa.ipc.open_stream if stream else pa.ipc.open_file)(_reader(file))

    def read() -> Iterator[Batch]:
        size = 0
        with as_damage(context):
            reader = opened()
            for batch in reader if stream else map(reader.get_batch, range(reader.num_record_batches)):
                batch.validate(full=True)
                context.check_unpacked(size := size + expanded_bytes(batch))
                batch = _without_runs(batch)
                yield pa.table(list(map(periods_as_dates, batch.columns, batch.schema)), names=names)

    with as_damage(context):
        for size in accumulate(unpacked_sizes(_reader(file), stream=stream)):
            context.check_unpacked(size)
        names = distinct_names(opened().schema.names)
        return Batches(names, read, context)


def _without_runs(batch: Batch) -> Batch:
    """Run-end encoding only saves space: such a column means what its values do."""
    for position, column in enumerate(batch.schema):
        if pa.types.is_run_end_encoded(column.type) and not pa.types.is_nested(column.type.value_type):
            runs = batch.column(position)
            places = np.searchsorted(runs.run_ends.to_numpy(), np.arange(len(runs)), side="right")
            values = runs.values.cast(pa.large_string()) if is_text(runs.values.type) else runs.values
            with suppress(pa.ArrowNotImplementedError):  # it then stays a column that cannot be used
                batch = batch.set_column(position, column.name, values.take(places))
    return batch


def read_parquet(file: IO[bytes], context: Context) -> Batches:
    from pyarrow.parquet import ParquetFile

    context.reading.format = "parquet"
    with as_damage(context):
        parquet = ParquetFile(_reader(file))
        schema, metadata = parquet.schema_arrow, parquet.metadata
        declared = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        context.check_rows(metadata.num_rows)
        context.check_unpacked(max(declared, metadata.num_rows * len(schema) * 8))
        # Text comes as dictionaries first, since a long value repeated in every row is tiny until it is spelt out.
        texts = [column.name for column in schema if is_text(column.type) or column.type == pa.binary()]
        parquet = ParquetFile(_reader(file), metadata=metadata, read_dictionary=texts)

    def read() -> Iterator[Batch]:
        size = 0
        with as_damage(context):
            for batch in parquet.iter_batches(ROWS_PER_GROUP):
                batch.validate(full=True)
                context.check_unpacked(size := size + expanded_bytes(batch))
                columns = map(_without_dictionary, batch.columns, schema)
                yield pa.table(list(map(periods_as_dates, columns, schema)), names=names)

    names = distinct_names(schema.names)
    return Batches(names, read, context)


def _without_dictionary(cells: pa.Array, column: pa.Field) -> pa.Array:
    if not pa.types.is_dictionary(cells.type) or pa.types.is_dictionary(column.type):
        return cells
    return cells.dictionary.cast(pa.large_string() if is_text(column.type) else pa.large_binary()).take(cells.indices)


def read_own_parquet(file: IO[bytes], context: Context) -> Table:
    """A file that the service wrote. Columns are read from `file` as they are asked for."""
    from pyarrow.parquet import ParquetFile

    with as_damage(context):
        parquet = ParquetFile(file, page_checksum_verification=True)
    positions = {name: position for position, name in enumerate(parquet.schema_arrow.names)}
    lock = Lock()

    def build(name: str) -> Column:
        with lock, as_damage(context):
            return arrow_column(name, parquet.reader.read_column(positions[name]), context)

    return Table(list(positions), parquet.metadata.num_rows, build, context)


def check_own_parquet(file: IO[bytes]) -> None:
    """Reads every page against its checksum."""
    from pyarrow.parquet import ParquetFile

    with as_damage(Context("data", ReadOptions(), Reading("parquet"))):
        parquet = ParquetFile(file, page_checksum_verification=True)
        for group in range(parquet.num_row_groups):
            parquet.read_row_group(group)
