"""Arrow files, and the Parquet files that the service wrote itself."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import SEEK_END, BytesIO
from threading import Lock
from typing import IO

import numpy as np
import pyarrow as pa

from betaline.runtime.allowance import WORKSPACE, Claim, reserve_memory
from betaline.tables.batches import ARRAY_BYTES, Batch, Batches, arrow_column, is_text
from betaline.tables.cells.columns import Column
from betaline.tables.context import Context, Reading, ReadOptions
from betaline.tables.formats.arrow_messages import unpacked_sizes
from betaline.tables.formats.periods import periods_as_dates
from betaline.tables.memory_file import MemoryFile
from betaline.tables.sizes import expanded_bytes
from betaline.tables.table import Table, distinct_names

ROWS_PER_GROUP = 100_000
REPEATS_COPIES = 2  # of a value that is stored once and spelt out for each row


@contextmanager
def as_damage(context: Context) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, EOFError, ValueError, TypeError, OverflowError, struct.error) as error:
        reason = str(error).partition("\n")[0][:150]
        if "more than 64 bits" in reason:  # as polars writes them, outside Arrow's standard
            detail = "the file has a column of 128-bit integers, which Arrow cannot read. Cast it, or leave it out."
            raise context.error("unsupported_type", detail) from error
        raise context.error("unreadable_file", f"the {context.reading.format} file is damaged: {reason}") from error


def native_file(file: IO[bytes]) -> pa.NativeFile:
    file.seek(0)
    # Columns then point into the body itself, with no copy.
    if isinstance(file, MemoryFile):
        return pa.BufferReader(file.getbuffer())
    return pa.BufferReader(file.getvalue()) if isinstance(file, BytesIO) else pa.PythonFile(_Reserving(file), "r")


class _Reserving:
    """A file on disk, of which pyarrow reads a whole batch at once, however large."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, SEEK_END)
        file.seek(0)

    def read(self, size: int) -> bytes:
        size = min(size, self._size)
        reserve_memory(WORKSPACE, size)
        return self._file.read(size)

    def __getattr__(self, name: str) -> object:
        return getattr(self._file, name)


def read_arrow(file: IO[bytes], context: Context, *, stream: bool) -> Batches:
    context.reading.format = "arrow"

    def opened() -> pa.RecordBatchStreamReader | pa.RecordBatchFileReader:
        return (pa.ipc.open_stream if stream else pa.ipc.open_file)(native_file(file))

    def read(claim: Claim | None = None) -> Iterator[Batch]:
        size = 0
        reserve_memory(WORKSPACE, max(unpacked, default=0) if claim is None else 0)
        with as_damage(context):
            reader = opened()
            for batch in reader if stream else map(reader.get_batch, range(reader.num_record_batches)):
                batch.validate(full=True)
                context.check_unpacked(size := size + (expanded := expanded_bytes(batch)))
                if claim is None:
                    reserve_memory("repeats", REPEATS_COPIES * (expanded - batch.nbytes))
                else:
                    claim.add(REPEATS_COPIES * (expanded - batch.nbytes) + ARRAY_BYTES * len(names))
                batch = _without_runs(batch)
                yield pa.table(list(map(periods_as_dates, batch.columns, batch.schema)), names=names)

    def whole(_: Batches) -> Table:
        claim = Claim()
        claim.add(sum(unpacked) + (0 if is_in_memory else file.seek(0, SEEK_END)))
        return Batches(names, partial(read, claim), context).table()

    is_in_memory = isinstance(file, MemoryFile | BytesIO)
    with as_damage(context):
        unpacked = []
        total = 0
        for size in unpacked_sizes(native_file(file), stream=stream):
            context.check_unpacked(total := total + size)
            unpacked.append(size)
        schema = opened().schema
        context.stands_for_json = (schema.metadata or {}).get(b"betaline.stands_for") == b"json"
        names = distinct_names(schema.names)
        return Batches(names, read, context, whole)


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


def read_own_parquet(file: IO[bytes], context: Context) -> Table:
    """A file that the service wrote. Columns are read from `file` as they are asked for."""
    from pyarrow.parquet import ParquetFile

    with as_damage(context):
        parquet = ParquetFile(file, page_checksum_verification=True)
    positions = {name: position for position, name in enumerate(parquet.schema_arrow.names)}
    lock = Lock()

    def build(name: str) -> Column:
        with lock, as_damage(context):
            cells = parquet.reader.read_column(positions[name])
            reserve_memory(("kept", name), cells.nbytes)
            return arrow_column(name, cells, context)

    return Table(list(positions), parquet.metadata.num_rows, build, context)


def check_own_parquet(file: IO[bytes]) -> None:
    """Reads every page against its checksum."""
    from pyarrow.parquet import ParquetFile

    with as_damage(Context("data", ReadOptions(), Reading("parquet"))):
        parquet = ParquetFile(file, page_checksum_verification=True)
        for group in range(parquet.num_row_groups):
            parquet.read_row_group(group)
