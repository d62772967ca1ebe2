"""A model's `data_sha256`, which tells the rows of its fit from any others.

The numeric columns of a long dataset are hashed when it is uploaded, so that no fit has to hash them again.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from betaline.engine.data.frame import Frame, level_name
from betaline.runtime.threads import each
from betaline.tables.cells.numbers import to_floats
from betaline.tables.context import Floats

_FROM_ROWS = 100_000  # fewer take no time to hash, and might have thousands of columns


def hashed_bytes(numbers: Floats) -> memoryview:
    """What stands for a column of numbers in a model's `data_sha256`."""
    return np.ascontiguousarray(numbers, "<f8").data


class ColumnDigests:
    def __init__(self, schema: pa.Schema, rows: int) -> None:
        numeric = [column.name for column in schema if column.type == pa.float64() or pa.types.is_integer(column.type)]
        self._digests = {name: hashlib.sha256() for name in numeric if rows >= _FROM_ROWS}

    def add(self, group: pa.Table) -> None:
        for name, digest in self._digests.items():
            digest.update(hashed_bytes(to_floats(group[name])))

    def by_name(self) -> dict[str, str]:
        return {name: digest.hexdigest() for name, digest in self._digests.items()}


class FrameDigest:
    """Depends on the values and their row order: not on the order of columns, their format, or how rows are batched.

    `known` has the digests of any numeric columns that have been hashed already, over all of the rows.
    """

    def __init__(self, known: Mapping[str, str] | None = None) -> None:
        self._known = known or {}
        self._taken_over: dict[str, str] = {}
        self._columns: dict[str, Any] = defaultdict(hashlib.sha256)

    def add(self, frame: Frame, rows: slice = slice(None)) -> None:
        numbers = {**frame.numbers, **frame.times}

        def add_column(name: str) -> None:
            if name in numbers:
                self._columns[name].update(hashed_bytes(numbers[name][rows]))
                return
            column = frame.categories[name]
            marks = b"".join(hashlib.sha256(level_name(label).encode()).digest()[:8] for label in column.labels)
            self._columns[name].update(np.frombuffer(marks + bytes(8), "<u8")[column.codes[rows]].data)

        self._taken_over |= {name: self._known[name] for name in frame.numbers if name in self._known}
        list(each(add_column, list({*numbers, *frame.categories} - self._taken_over.keys())))

    def sha256(self) -> str:
        columns = {name: digest.hexdigest() for name, digest in self._columns.items()} | self._taken_over
        return hashlib.sha256(orjson.dumps(sorted(columns.items()))).hexdigest()


def frame_sha256(frame: Frame, known: Mapping[str, str] | None = None) -> str:
    digest = FrameDigest(known)
    digest.add(frame)
    return digest.sha256()
