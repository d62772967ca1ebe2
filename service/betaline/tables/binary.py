"""Arrow and Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import IO, Any

import pyarrow as pa

from betaline.errors import TooLargeError
from betaline.tables.batches import Batch, Batches
from betaline.tables.context import Context

ROWS_PER_GROUP = 100_000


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
    return pa.BufferReader(file.read()) if isinstance(file, BytesIO) else pa.PythonFile(file, "r")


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
