"""Arrow and Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from threading import Lock
from typing import IO, Any

import orjson
import pyarrow as pa

from betaline.errors import TooLargeError
from betaline.tables.batches import Batch, Batches, arrow_column
from betaline.tables.columns import CategoryColumn, Column
from betaline.tables.context import Context
from betaline.tables.table import Table

ROWS_PER_GROUP = 100_000
CATEGORIES_KEY = b"betaline.categories"  # Parquet forgets that a column of numbers was a dictionary


@contextmanager
def as_damage(context: Context) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        reason = str(error).partition("\n")[0][:150]
        raise context.error("unreadable_file", f"the {context.reading.format} file is damaged: {reason}") from error


def check_unpacked(size: int, context: Context) -> None:
    if size > (limit := context.options.max_unpacked_bytes):
        detail = f"`{context.name}` unpacks to more than {limit} bytes (BETALINE_MAX_UNPACKED_BYTES)."
        raise TooLargeError("unpacked_too_large", detail)


def _reader(file: IO[bytes]) -> Any:
    file.seek(0)
    # Columns then point into the body itself, with no copy.
    return pa.BufferReader(file.getvalue()) if isinstance(file, BytesIO) else pa.PythonFile(file, "r")


def read_arrow(file: IO[bytes], context: Context, *, stream: bool) -> Batches:
    context.reading.format = "arrow"

    def opened() -> Any:
        return (pa.ipc.open_stream if stream else pa.ipc.open_file)(_reader(file))

    def read() -> Iterator[Batch]:
        size = 0
        with as_damage(context):
            reader = opened()
            for batch in reader if stream else map(reader.get_batch, range(reader.num_record_batches)):
                batch.validate(full=True)
                size += max(batch.nbytes, batch.num_rows * max(batch.num_columns, 1))
                check_unpacked(size, context)
                yield batch

    with as_damage(context):
        return Batches(opened().schema.names, read, context)


def read_parquet(file: IO[bytes], context: Context) -> Batches:
    from pyarrow.parquet import ParquetFile

    context.reading.format = "parquet"
    with as_damage(context):
        parquet = ParquetFile(_reader(file))
        names = parquet.schema_arrow.names
    check_unpacked(parquet.metadata.num_rows * len(names) * 8, context)

    def read() -> Iterator[Batch]:
        size = 0
        with as_damage(context):
            for batch in parquet.iter_batches(ROWS_PER_GROUP):
                batch.validate(full=True)
                size += batch.nbytes
                check_unpacked(size, context)
                yield batch

    return Batches(names, read, context)


def read_own_parquet(file: IO[bytes], context: Context) -> tuple[Table, dict[bytes, bytes]]:
    """A file that the service wrote, and its metadata. Columns are read from `file` as they are asked for."""
    from pyarrow.parquet import ParquetFile

    with as_damage(context):
        parquet = ParquetFile(file)
    metadata = parquet.schema_arrow.metadata or {}
    positions = {name: position for position, name in enumerate(parquet.schema_arrow.names)}
    lock = Lock()

    def build(name: str) -> Column:
        with lock, as_damage(context):
            cells = parquet.reader.read_column(positions[name])
        column = arrow_column(name, cells, context)
        return CategoryColumn(name, context, column) if name in categories else column

    categories = set(orjson.loads(metadata.get(CATEGORIES_KEY, b"[]")))
    return Table(list(positions), parquet.metadata.num_rows, build, context), metadata
