"""The SHA-256 of each numeric column of a long dataset. Taken at the upload, it need not be taken by every fit."""

import hashlib

import numpy as np
import pyarrow as pa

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
