"""Parse a large JSON body in a process of its own, since JSON parsers hold the interpreter lock throughout."""

import pickle
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from betaline.errors import BetalineError, TooLargeError
from betaline.tables.batches import arrow_column
from betaline.tables.columns import Column
from betaline.tables.context import Context, ReadOptions
from betaline.tables.json_tables import column_of_values, json_columns, parse_json
from betaline.tables.table import Table

_LARGE_BYTES = 6 * 2**20


@dataclass(frozen=True)
class PackedTable:
    """Columns of one plain type as Arrow arrays, and any other as the list it was."""

    columns: dict[str, Any]
    rows: int

    def table(self, context: Context) -> Table:
        def build(name: str) -> Column:
            cells = self.columns[name]
            return (
                column_of_values(name, cells, context)
                if isinstance(cells, list)
                else arrow_column(name, cells, context)
            )

        return Table(list(self.columns), self.rows, build, context)


def parse_body(body: bytes, table_fields: Collection[str]) -> Any:
    """As `parse_json`, but the tables in a large body come back packed."""
    if len(body) < _LARGE_BYTES:
        return parse_json(body)
    with TemporaryFile() as request, TemporaryFile() as reply:
        request.write(body)
        request.seek(0)
        command = [sys.executable, "-P", "-c", f"from {__name__} import pack_input; pack_input()", *table_fields]
        if subprocess.run(command, stdin=request, stdout=reply, check=False).returncode:
            raise TooLargeError("body_too_large", "The JSON body is too large to parse. Send CSV, Arrow or Parquet.")
        reply.seek(0)
        result = pickle.load(reply)  # written by the function below, never by a caller
    if isinstance(result, Exception):
        raise result
    return result


def pack_input() -> None:
    try:
        result = parse_json(sys.stdin.buffer.read())
        if isinstance(result, list):
            result = _pack(result, "data")
        elif isinstance(result, dict):
            for name in sys.argv[1:]:
                if isinstance(result.get(name), list | dict):
                    result[name] = _pack(result[name], name)
    except (BetalineError, ValueError) as error:
        result = error
    pickle.dump(result, sys.stdout.buffer, protocol=5)


def _pack(value: Any, name: str) -> PackedTable:
    names, rows, values_of = json_columns(value, Context(name, ReadOptions()))
    return PackedTable({column: _compact(values_of(column)) for column in names}, rows)


def _compact(values: list[Any]) -> Any:
    kinds = set(map(type, values)) - {type(None)}
    if not (kinds <= {int, float} or kinds in ({str}, {bool})):
        return values
    try:
        cells = pa.array(values)
    except (OverflowError, pa.ArrowException):
        return values
    return values if float in kinds and pc.any(pc.is_nan(cells)).as_py() else cells
