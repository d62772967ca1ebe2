"""Parse a body whose tables are JSON columns, with no Python object for each number. That is three times as fast."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from betaline.tables.context import Cells
from betaline.tables.sizes import count_to

_MOST_COLUMNS = 5000  # a key is found by a linear search
_EXACT_INTEGERS = 2**53
_RECORDS = re.compile(rb'"\s*:\s*\[\s*{')  # which would be parsed here only to be declined

Columns = dict[str, Cells | list[object]]


def parse_columns(body: bytes, table_fields: Collection[str]) -> tuple[dict[str, Any], dict[str, Columns]] | None:
    """The other fields, and the tables. None for any body that is not plainly of this form, or is not valid."""
    try:
        import simdjson
    except ImportError:  # it is left out wherever installing it would take a compiler
        return None
    has_nul = b"\\" in body and b"\\u0000" in body  # simdjson would cut a key short there
    if has_nul or not body.startswith(b"{") or _RECORDS.search(body, 0, 1000):
        return None
    try:
        document: Any = simdjson.Parser().parse(body)
    except (ValueError, RuntimeError):
        return None
    if not _has_plain_keys(document):
        return None
    fields = {name: document[name] for name in document}
    tables = {name: fields.pop(name) for name in table_fields if name in fields}
    if not (tables and all(isinstance(table, simdjson.Object) and _has_plain_keys(table) for table in tables.values())):
        return None
    arrays = {name: {column: table[column] for column in table} for name, table in tables.items()}
    for columns in arrays.values():
        lengths = {len(array) if isinstance(array, simdjson.Array) else 0 for array in columns.values()}
        if len(lengths) != 1 or 0 in lengths or "data" in columns:
            return None
    # simdjson would flatten nested arrays, so every bracket must be accounted for.
    brackets = sum(map(len, arrays.values())) + sum(isinstance(value, simdjson.Array) for value in fields.values())
    has_objects = any(isinstance(value, simdjson.Object) for value in fields.values())
    if has_objects or count_to(body, b"[", brackets + 1) != brackets:
        return None
    return (
        {name: value.as_list() if isinstance(value, simdjson.Array) else value for name, value in fields.items()},
        {name: {column: _cells(array) for column, array in columns.items()} for name, columns in arrays.items()},
    )


def _has_plain_keys(mapping: Any) -> bool:
    return len(mapping) <= _MOST_COLUMNS and len(set(mapping)) == len(mapping)


def _cells(array: Any) -> Cells | list[object]:
    """Whole numbers stay whole. A list serves for all that an array would not keep exactly."""
    with suppress(TypeError, ValueError):
        return pa.array(np.frombuffer(array.as_buffer(of_type="i"), np.int64))
    with suppress(TypeError, ValueError):
        numbers = np.frombuffer(array.as_buffer(of_type="d"))
        if np.abs(numbers).max() < _EXACT_INTEGERS:
            return pa.array(numbers)
    return list(array.as_list())
