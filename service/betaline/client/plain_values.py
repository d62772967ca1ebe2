"""Python's, numpy's and pandas' values as JSON."""

import datetime
import json
import math
import sys
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from enum import Enum
from operator import eq
from typing import Any
from uuid import UUID

from betaline.client.records import Record

_PLAIN_TYPES = {str, int, float, bool, type(None)}
_SHORT_FLOATS = {"float32": 32, "float": 32, "float[pyarrow]": 32, "float16": 16, "halffloat": 16}  # by a type's name


def as_json(value: object) -> str:
    """An infinity is written out, for the server to refuse by its row and column."""
    return json.dumps(plain(value))


def plain(value: object) -> object:
    """NaN, NaT and pandas' NA become None. Whole numbers keep all their digits."""
    if type(value) is list and _are_plain(value):
        return value
    if type(value) is dict and _are_plain(value.values()) and {str}.issuperset(map(type, value)):
        return value
    if type(value) is list:
        return [plain(item) for item in value]
    if isinstance(value, Enum):
        return plain(value.value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime.date):
        return value.isoformat()
    if pandas and isinstance(value, pandas.Period):  # its last day, as the server reads a period in Arrow
        is_whole_days = value.end_time.date() > value.start_time.date() or value.freqstr in ("D", "B")
        return plain(value.end_time.date() if is_whole_days else value.start_time)
    if isinstance(value, datetime.time) or (pandas and isinstance(value, pandas.Interval)):
        return str(value)
    if isinstance(value, datetime.timedelta):
        return {"duration": str(value)}  # it has no one unit, so the server refuses it if its column is used
    if bits := _SHORT_FLOATS.get(str(getattr(value, "dtype", getattr(value, "type", None))).lower()):
        return plain(_as_printed(value, bits))
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == value.to_integral_value() else plain(float(value))
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.generic | numpy.ndarray):
        is_timed = value.dtype.kind in "Mm"  # nanoseconds would come out as integers
        return plain((value.astype(f"{value.dtype.kind}8[us]") if is_timed else value).tolist())
    if hasattr(value, "as_py"):  # one of Arrow's scalars
        return plain(value.as_py())
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [plain(item) for item in value]
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent")


def _are_plain(cells: Collection[object]) -> bool:
    """Whether JSON takes them as they are, found without a call for each. Only NaN differs from itself."""
    return _PLAIN_TYPES.issuperset(map(type, cells)) and all(map(eq, cells, cells))


def _as_printed(cells: Any, bits: int) -> object:
    """A float32 means the decimal that it prints as: 0.3, and not 0.30000001192."""
    import numpy as np

    floats = np.asarray(cells.as_py() if hasattr(cells, "as_py") else cells, dtype=f"float{bits}")
    return floats.astype(str).astype(float).tolist()
