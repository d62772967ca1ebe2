"""The record's Parquet files, and the names of their columns.

A file of rows has the record's own columns, and each column that was sent under the prefix SENT. A file of outcomes
has KEY, AT, and the target's columns under that prefix.
"""

import io
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.datasets.parts import file_facts, in_groups
from betaline.datasets.served.cells import conformed, joined_types
from betaline.datasets.stored import read_row_groups
from betaline.errors import DatasetFileError, quoted
from betaline.runtime.threads import each
from betaline.store import Store
from betaline.store.locations import files_at
from betaline.store.served import Kind, Record, ServedFile
from betaline.tables.context import Ints

AT = "served_at"  # or, of an outcome, when it was received
REQUEST_ID = "request_id"
VERSION = "version"
ID = "id"
KEY = "key"
SCORE = "score"  # the mean on the model's scale, the event's probability, or else the position of the class
SHOWN = "shown"  # the prediction, where that is not the score: a class, or a value with its logarithm undone
BATCH = "batch"  # the number under which a row was added. Only a file that has been written again has this column
SENT = "sent."

# The record's own columns as users see them, each with the stored columns that it is taken from.
OWN_COLUMNS = {AT: (AT,), REQUEST_ID: (REQUEST_ID,), VERSION: (VERSION,), ID: (ID,), "prediction": (SHOWN, SCORE)}

_SMALL_BYTES = 2**17
_GROUP_CELLS = 2_000_000


def is_small(file: ServedFile) -> bool:
    """A reader takes such a file into memory as it opens the record, so it can be deleted once it is merged."""
    return bool(file.summary["bytes"] <= _SMALL_BYTES)


def common_types(files: Iterable[ServedFile]) -> dict[str, str]:
    return joined_types((file.types for file in files), ID)


def write_file(
    store: Store, name: str, kind: Kind, tables: Iterable[pa.Table], types: Mapping[str, str], **facts: Any
) -> ServedFile | None:
    """Write the tables as one file with these columns, for the registry to number. None if they have no rows."""
    from pyarrow.parquet import ParquetWriter

    key = store.new_key("served")
    schema = conformed(pa.table({}), types).schema
    repetitive = [column for column, kind in types.items() if kind != "double" and column not in (ID, KEY)]
    options = {"use_dictionary": repetitive, "write_statistics": False, "write_page_checksum": True}
    groups: list[int] = []
    moments: list[int] = []
    without_id = 0
    with store.files.writing(key) as path:
        with ParquetWriter(path, schema, **options) as writer:
            for group in in_groups((conformed(table, types) for table in tables), _GROUP_CELLS):
                writer.write_table(group)
                groups.append(group.num_rows)
                moments += pc.min_max(pc.cast(group[AT], pa.int64())).as_py().values()
                without_id += group[ID].null_count if ID in types else 0
        facts |= file_facts(path)
    if not groups:
        store.files.delete(key)
        return None
    span = {"oldest": min(moments) / 1e6, "newest": max(moments) / 1e6}
    summary = facts | span | {"types": dict(types), "groups": groups, "without_id": without_id}
    return ServedFile(key, name, kind, 0, summary)


@dataclass(frozen=True)
class FileReader:
    """Reads a record's files, on any machine. `held` has the content of the small ones."""

    location: str
    held: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    def open(self, key: str) -> IO[bytes]:
        return io.BytesIO(self.held[key]) if key in self.held else files_at(self.location).open_for_arrow(key)

    def read(self, file: ServedFile, numbers: Sequence[int], types: Mapping[str, str]) -> pa.Table:
        """Some row groups, with exactly these columns."""
        rows = sum(file.summary["groups"][number] for number in numbers)
        present = [name for name in types if name in file.summary["types"]]
        try:
            with self.open(file.data_key) as content:
                table = read_row_groups(content, file.data_key, numbers, present) if present else pa.table({})
        except (OSError, pa.ArrowException) as error:
            raise unreadable(file) from error
        if BATCH in types and BATCH not in present:
            table = pa.table({**{name: table[name] for name in present}, BATCH: np.full(rows, file.number)})
        return conformed(table, types, rows)

    def groups(self, files: Iterable[ServedFile], types: Mapping[str, str]) -> Iterator[pa.Table]:
        return (self.read(file, [number], types) for file, number in groups_of(files))

    def integers(self, files: Sequence[ServedFile], column: str) -> Ints:
        """A whole column that has no gaps, (rows,). Times are in microseconds."""
        found = np.empty(sum(file.rows for file in files), np.int64)
        start = 0
        for table in each(lambda at: self.read(at[0], [at[1]], {column: "int64"}), groups_of(files)):
            found[start : start + table.num_rows] = table[column]
            start += table.num_rows
        return found


def groups_of(files: Iterable[ServedFile]) -> list[tuple[ServedFile, int]]:
    return [(file, number) for file in files for number in range(len(file.summary["groups"]))]


def unreadable(file: ServedFile) -> DatasetFileError:
    detail = (
        f"A file of the record of {quoted(file.name)} is missing or damaged. Restore {file.data_key} from a backup, "
        "or erase the whole record."
    )
    return DatasetFileError.of(file.data_key, detail)


def open_record(store: Store, name: str, kinds: Collection[Kind] = ("rows", "outcomes")) -> tuple[Record, FileReader]:
    """One moment of the record, which merging cannot take from its reader."""
    held: dict[str, bytes] = {}
    record = store.records.get(name)
    while True:
        try:
            for file in record.files:
                if file.kind in kinds and is_small(file) and file.data_key not in held:
                    with store.files.open(file.data_key) as content:
                        held[file.data_key] = content.read()
            return record, FileReader(store.files.location, held)
        except OSError as error:
            if file in (record := store.records.get(name)).files:
                raise unreadable(file) from error
