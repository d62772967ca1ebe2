"""A few rows of a data frame as records, which are quicker to write and to read than Arrow."""

import sys
from typing import Any

from betaline.client.frames import are_dates, pandas_index

_MOST_CELLS = 2000
# The types of column, by pandas' and polars' names, whose values JSON carries unchanged.
_PLAIN_TYPES = {"float64", "int64", "bool", "str", "object", "Float64", "Int64", "Boolean", "String"}
_PLAIN_CELLS = {float, int, bool, str, type(None)}


def short_records(frame: Any) -> list[dict[str, Any]] | None:
    """None for any other table, and for a frame that is long or holds more than numbers, booleans and text."""
    index = pandas_index(frame)
    if index is None and not isinstance(frame, getattr(sys.modules.get("polars"), "DataFrame", ())):
        return None
    if len(shape := frame.shape) != 2 or not 0 < shape[0] * shape[1] <= _MOST_CELLS:
        return None
    types = frame.dtypes if index is None else frame.dtypes.tolist()
    if not _PLAIN_TYPES.issuperset(map(str, set(types))):
        return None
    if index is None:
        return list(frame.to_dicts())
    names, rows = frame.columns.tolist(), frame.to_numpy(dtype=object).tolist()
    if index.name is not None and str(index.dtype) in _PLAIN_TYPES:
        names, rows = [index.name, *names], [[label, *row] for label, row in zip(index.tolist(), rows, strict=True)]
    elif index.name is not None or index.dtype.kind != "i" or are_dates(index):
        return None
    if set(map(type, names)) != {str} or len(set(map(str.casefold, names))) < len(names):
        return None
    is_plain = all(_PLAIN_CELLS.issuperset(map(type, row)) for row in rows)
    return [dict(zip(names, row, strict=True)) for row in rows] if is_plain else None
