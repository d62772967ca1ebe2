"""Parse a large JSON body without stalling other requests, though JSON parsers hold the interpreter lock throughout.

A plain table is parsed here, quickly or in pieces. Any other large body goes to a process of its own.
"""

import pickle
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from betaline.errors import BetalineError, TooLargeError
from betaline.runtime.allowance import WORKSPACE, reserve_memory
from betaline.tables.batches import arrow_column
from betaline.tables.cells.columns import Column
from betaline.tables.context import Bools, Cells, Context, ReadOptions
from betaline.tables.formats.json_arrays import parse_columns
from betaline.tables.formats.json_pieces import parse_in_pieces
from betaline.tables.formats.json_tables import column_of_values, json_columns, parse_json
from betaline.tables.table import Table

_COLUMNS_FROM_BYTES = 2**16
_LARGE_BYTES = 6 * 2**20
_HUGE_BYTES = 48 * 2**20
_PROCESS_BYTES = 50 * 2**20
_WHOLE_BODY = "*"
_MOST_OTHER_VALUES = 1_000_000


@dataclass(frozen=True)
class PackedTable:
    """Columns of one plain type as Arrow arrays, and any other as the list it was."""

    columns: dict[str, Cells | list[object]]
    rows: int
    left_out: dict[str, Bools | None] = field(default_factory=dict)

    def table(self, context: Context) -> Table:
        context.left_out = self.left_out.get

        def build(name: str) -> Column:
            cells = self.columns[name]
            return (
                column_of_values(name, cells, context)
                if isinstance(cells, list)
                else arrow_column(name, cells, context)
            )

        return Table(list(self.columns), self.rows, build, context)


def parse_body(body: bytes, table_fields: Collection[str], *, is_table: bool = False) -> Any:
    """As `parse_json`, but the tables in a large body come back packed. With `is_table`, the whole body is one."""
    if len(body) < _LARGE_BYTES:
        is_worth_arrays = len(body) >= _COLUMNS_FROM_BYTES and not is_table
        return (is_worth_arrays and _with_arrays(body, table_fields)) or parse_json(body)
    places = [_WHOLE_BODY] if is_table else table_fields
    result = _parsed_here(body, places) if places and len(body) < _HUGE_BYTES else None
    result = _parsed_apart(body, places) if result is None else result
    if isinstance(result, Exception):
        raise result
    return result


def _with_arrays(body: bytes, table_fields: Collection[str]) -> dict[str, Any] | None:
    if not (found := parse_columns(body, table_fields)):
        return None
    fields, tables = found
    return fields | {name: PackedTable(table, len(next(iter(table.values())))) for name, table in tables.items()}


def _parsed_here(body: bytes, places: Collection[str]) -> object:
    """None unless its tables are plainly records, rows or columns."""
    if (document := parse_in_pieces(body, places)) is not None:
        return pack_tables(document, places)
    if _WHOLE_BODY in places:
        fields = _with_arrays(b'{"%b":%b}' % (_WHOLE_BODY.encode(), body), places)
        return fields[_WHOLE_BODY] if fields and len(fields) == 1 else None
    fields = _with_arrays(body, places)
    return None if fields is None or _holds_many(list(fields.values())) else fields


def _parsed_apart(body: bytes, places: Collection[str]) -> object:
    reserve_memory(WORKSPACE, _PROCESS_BYTES)
    with TemporaryFile() as request, TemporaryFile() as reply:
        request.write(body)
        request.seek(0)
        command = [sys.executable, "-P", "-c", f"from {__name__} import pack_input; pack_input()", *places]
        if subprocess.run(command, stdin=request, stdout=reply, check=False).returncode:
            raise TooLargeError("body_too_large", "The JSON body is too large to parse. Send CSV, Arrow or Parquet.")
        reply.seek(0)
        return pickle.load(reply)  # written by the function below, never by a caller


def pack_input() -> None:
    try:
        result = pack_tables(parse_json(sys.stdin.buffer.read()), sys.argv[1:])
    except ValueError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer, protocol=5)


def pack_tables(body: object, places: Collection[str]) -> object:
    if _WHOLE_BODY in places or (places and isinstance(body, list)):
        return _packed(body)
    if isinstance(body, dict):
        if places and _holds_many([value for name, value in body.items() if name not in places]):
            detail = f"Outside its tables, the JSON has over {_MOST_OTHER_VALUES} values."
            return TooLargeError("body_too_large", detail)
        return {name: _packed(value) if name in places else value for name, value in body.items()}
    return body


def _holds_many(pending: list[Any]) -> bool:
    """They would all come back to the server as objects, and keep its garbage collector busy."""
    count = 0
    while pending and count <= _MOST_OTHER_VALUES:
        if isinstance(value := pending.pop(), list | dict):
            count += len(value)
            pending.extend(value.values() if isinstance(value, dict) else value)
    return count > _MOST_OTHER_VALUES


def _packed(value: object) -> object:
    """What is no table, be it a list of datasets' names or a mistake, is left for the usual reader to check."""
    context = Context("", ReadOptions())
    try:
        names, rows, values_of = json_columns(value, context)
    except BetalineError:
        return value
    if isinstance(value, list) and len(names) * rows > 4 * sum(map(len, value)):  # mostly cells that were left out
        return value
    columns = {name: _compact(values_of(name)) for name in names}
    with_gaps = [name for name, cells in columns.items() if isinstance(cells, list) or cells.null_count]
    return PackedTable(columns, rows, {name: context.left_out(name) for name in with_gaps if context.left_out})


def _compact(values: list[object]) -> Cells | list[object]:
    """An array only where it means all that the list does."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds not in ({int}, {float}, {int, float}, {str}, {bool}):
        return values
    try:
        cells = pa.array(values, pa.int64() if kinds == {int} else None)
    except (OverflowError, pa.ArrowException):  # a whole number that it would round
        return values
    return values if float in kinds and pc.any(pc.is_nan(cells)).as_py() else cells
