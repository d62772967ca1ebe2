"""Python's, numpy's and pandas' values as JSON."""

import datetime
import json
import math
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from uuid import UUID

from betaline.client.records import Record


def as_json(value: object) -> str:
    """An infinity is written out, for the server to refuse by its row and column."""
    return json.dumps(plain(value))


def plain(value: object) -> object:
    """NaN, NaT and pandas' NA become None. Whole numbers keep all their digits."""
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
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == value.to_integral_value() else plain(float(value))
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.generic | numpy.ndarray):
        is_dated = value.dtype.kind == "M"  # nanoseconds would come out as integers
        return plain((value.astype("datetime64[us]") if is_dated else value).tolist())
    if hasattr(value, "as_py"):  # one of Arrow's scalars
        return plain(value.as_py())
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [plain(item) for item in value]
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent")
