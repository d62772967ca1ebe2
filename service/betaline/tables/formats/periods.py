"""pandas' periods, which Arrow and Parquet hold as counts of months, weeks or the like since 1970."""

import re

import numpy as np
import pyarrow as pa

from betaline.tables.context import Dates, Ints

_EXTENSION = "pandas.period"
_FREQUENCY = re.compile(rb'"freq": ?"\d*([A-Za-z]+)(?:-([A-Z]{3}))?"')
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS_LONG = {"M": 1, "Q": 3, "Y": 12, "A": 12}
_SECONDS_LONG = {"h": 3600, "H": 3600, "min": 60, "T": 60, "s": 1, "S": 1}
_FRACTIONS = {"ms": "ms", "L": "ms", "us": "us", "U": "us", "ns": "ns", "N": "ns"}


def periods_as_dates(cells: pa.Array, column: pa.Field) -> pa.Array:
    """A period of a day or more stands for its last day. Any other column is returned as it is."""
    metadata = column.metadata or {}
    if getattr(column.type, "extension_name", None) == _EXTENSION:  # where pandas has registered its type
        described = column.type.__arrow_ext_serialize__()
        cells = cells.storage
    elif metadata.get(b"ARROW:extension:name") == _EXTENSION.encode():
        described = metadata.get(b"ARROW:extension:metadata", b"")
    else:
        return cells
    frequency = _FREQUENCY.search(described)
    if frequency is None:
        raise ValueError("a column of periods has no frequency")
    counts = cells.cast(pa.int64()).fill_null(0).to_numpy()
    dates = _dates(counts, frequency[1].decode(), (frequency[2] or b"").decode())
    return pa.array(dates, mask=cells.is_null().to_numpy(zero_copy_only=False))


def _dates(counts: Ints, unit: str, last: str) -> Dates:
    """`last` names the month that ends the year, or the day that ends the week."""
    if unit in _MONTHS_LONG:
        following = (counts + 1) * _MONTHS_LONG[unit] + _MONTHS.index(last or "DEC") - 11
        return np.asarray(following.astype("datetime64[M]").astype("datetime64[D]") - np.timedelta64(1, "D"))
    if unit == "W":  # week 0 ends on or after Sunday 28 December 1969
        return (7 * counts - 4 + _WEEKDAYS.index(last or "SUN")).astype("datetime64[D]")
    if unit == "B":
        return np.busday_offset(np.zeros(len(counts), "datetime64[D]"), counts)
    if unit in _SECONDS_LONG:
        return (counts * _SECONDS_LONG[unit]).astype("datetime64[s]")
    return counts.astype(f"datetime64[{_FRACTIONS.get(unit, unit)}]")
