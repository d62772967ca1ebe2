"""Columns as the text of JSON records, made a column at a time and with no Python object for a number."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

_TEXT = pa.large_binary()


def number_cells(values: np.ndarray[Any, Any], end: bytes) -> pa.Array:
    """The JSON of each number or boolean, followed by the one byte `end`. A number that is not finite is null."""
    values = np.ascontiguousarray(values, float if values.dtype.kind == "f" else values.dtype.newbyteorder("="))
    text = np.frombuffer(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)[1:].copy()
    text[-1] = ord(",")
    ends = np.flatnonzero(text == ord(","))
    if end != b",":
        text[ends] = ord(end)
    offsets = np.concatenate([[0], ends + 1])
    return pa.Array.from_buffers(_TEXT, len(values), [None, pa.py_buffer(offsets), pa.py_buffer(text)])


def value_cells(values: Iterable[object], end: bytes) -> pa.Array:
    """As `number_cells`, for values of any type."""
    return pa.array([orjson.dumps(value, str) + end for value in values], _TEXT)


def joined_records(names: Sequence[str], columns: Sequence[pa.Array]) -> memoryview:
    """Each record, with a comma before it. The cells of the last column end in a brace, and the others in a comma."""
    keys = [orjson.dumps(name) + b":" for name in names]
    keys[0] = b",{" + keys[0]
    parts = [part for key, cells in zip(keys, columns, strict=True) for part in (pa.scalar(key, _TEXT), cells)]
    records = pc.binary_join_element_wise(*parts, pa.scalar(b"", _TEXT))
    _, offsets, text = records.buffers()
    return memoryview(text).cast("B")[: np.frombuffer(offsets, np.int64)[len(records)]]
