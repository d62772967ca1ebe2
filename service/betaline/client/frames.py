"""Data frames, dicts and records as Arrow. pandas and numpy are looked at only if the caller has imported them."""

import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from itertools import chain
from numbers import Integral, Number
from typing import TYPE_CHECKING, Any, TypeAlias

from betaline.client.pieces import Pieces
from betaline.client.plain_values import plain

if TYPE_CHECKING:
    import pyarrow as pa

Columns: TypeAlias = Sequence[tuple[str, Any]]

_MOST_JSON_CELLS = 5000
_WIDE_FROM_COLUMNS = 500
_DATE_IN_DIGITS = re.compile(r"(1[89]|2[01])\d\d(0[1-9]|1[0-2])([0-3]\d)?")  # as in 202512 and 20251231


def is_plain(source: object) -> bool:
    """Whether it is records, or lists by name, as JSON has them."""
    parts = list(source.values()) if isinstance(source, Mapping) else source
    kinds = (Mapping, list, tuple, str, int, float, type(None))
    return isinstance(parts, list | tuple) and all(issubclass(kind, kinds) for kind in set(map(type, parts)))


def is_short(source: Any) -> bool:
    """Of a plain table: whether JSON carries it with less ado than Arrow."""
    parts = source.values() if isinstance(source, Mapping) else source
    cells = (len(part) if isinstance(part, Mapping | list | tuple) else 1 for part in parts)
    return len(parts) <= _MOST_JSON_CELLS and sum(cells) <= _MOST_JSON_CELLS


def pandas_index(source: object) -> Any:
    """None for anything but a frame or a series of pandas'."""
    pandas = sys.modules.get("pandas")
    return source.index if pandas and isinstance(source, pandas.DataFrame | pandas.Series) else None


def lined_up(source: Any) -> Any:
    """A dict of pandas' series as a frame, since they line up by their labels and not by position."""
    if isinstance(source, Mapping) and any(pandas_index(cells) is not None for cells in source.values()):
        return sys.modules["pandas"].DataFrame(dict(source))
    return source


def with_index_aside(source: Any, fields: Mapping[str, object]) -> Any:
    """For a request that takes every column by default. An index is then one only if the `fields` name it."""
    source = lined_up(source)
    if (index := pandas_index(source)) is None:
        return source
    said = " ".join(map(str, fields.values()))
    if re.search(r"\blag\s*\(", formula := str(fields.get("formula"))):  # lags follow an index of dates or years
        if not re.search(r"(?<![\w.])\.(?![\w.])", formula):
            return source
        said += " date year"
    names = [name if re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", said, re.I) else None for name in index.names]
    return source.rename_axis(index=names)


def as_holdings(source: Any) -> Any:
    """Values by asset, in a dict or a series, as a table."""
    is_series = pandas_index(source) is not None and source.ndim == 1
    if is_series or (isinstance(source, Mapping) and all(isinstance(value, Number) for value in source.values())):
        pairs = list(source.items())
        return {"asset": [str(asset) for asset, _ in pairs], "value": [value for _, value in pairs]}
    return source


def columns_of(source: Any, index_name: str | None) -> Columns | None:
    """None for the forms that only the server's reader of JSON knows, such as pandas' `split`."""
    source = lined_up(source)
    if pandas_index(source) is not None:
        return _pandas_columns(source if source.ndim == 2 else _series_frame(source), index_name)
    if isinstance(source, Mapping):
        is_columns = all(isinstance(cells, Sized) and not isinstance(cells, Mapping | str) for cells in source.values())
        return _named(source.items()) if is_columns and not {"columns", "data"} <= source.keys() else None
    if isinstance(source, list | tuple):
        if not all(isinstance(record, Mapping) for record in source):
            return None
        names = dict.fromkeys(chain.from_iterable(source))
        if any(len(record) < len(names) for record in source):  # Arrow cannot tell a field left out from a null
            return None
        return _named((name, [record.get(name) for record in source]) for name in names)
    if (numpy := sys.modules.get("numpy")) and isinstance(source, numpy.ndarray):
        if source.dtype.names is None:
            raise TypeError('columns bind by name, and this array has none. Write {"a": x[:, 0], "b": x[:, 1]}')
        return _named((name, source[name]) for name in source.dtype.names)
    if (polars := sys.modules.get("polars")) and isinstance(source, polars.DataFrame | polars.Series):
        return _named((cells.name, cells) for cells in polars.DataFrame(source).get_columns())
    if hasattr(source, "__arrow_c_stream__"):
        return _arrow_columns(source)
    advice = "Call collect() first" if hasattr(source, "collect") else "Pass a data frame, a dict, records or a path"
    raise TypeError(f"it is of type {type(source).__name__}. {advice}")


def _named(pairs: Any) -> Columns:
    columns = []
    for name, cells in pairs:
        if isinstance(name, tuple) and (levels := [str(level) for level in name if level != ""]):
            # Several levels, as yfinance has, are named as the server names a file's two header rows: Close (IBM).
            name = f"{levels[0]} ({', '.join(levels[1:])})" if levels[1:] else levels[0]
        if not isinstance(name, str | Integral):
            raise TypeError(f"a column is named {name!r}, which is neither text nor a whole number. Rename it")
        columns.append((str(name), _without_long_integers(cells)))
    return columns


def _without_long_integers(cells: Any) -> Any:
    """Arrow has no integers of 128 bits, as polars does. A decimal keeps 38 of their digits, and text all."""
    polars = sys.modules.get("polars")
    if not (polars and isinstance(cells, polars.Series) and str(cells.dtype) in ("Int128", "UInt128")):
        return cells
    digits = cells.cast(polars.String)
    is_short = (digits.str.strip_prefix("-").str.len_bytes() <= 38).all()
    return digits.cast(polars.Decimal(38, 0)) if is_short else digits


def _arrow_columns(source: Any) -> Columns:
    import pyarrow as pa

    try:
        table = pa.table(source)
    except pa.ArrowException as error:
        raise TypeError(f"Arrow cannot read it ({error})") from error
    return list(zip(table.column_names, table.columns, strict=True))


def _series_frame(series: Any) -> Any:
    return series.to_frame("value" if series.name is None else series.name)


def _pandas_columns(frame: Any, index_name: str | None) -> Columns:
    """The index comes first, unless it is unnamed numbers that only count rows."""
    # To take thousands of tickers' series out of a frame one by one would take longer than to send them.
    are_doubles = frame.shape[1] >= _WIDE_FROM_COLUMNS and all(kind == "float64" for kind in set(frame.dtypes))
    columns = _named(zip(frame.columns, frame.to_numpy().T, strict=True) if are_doubles else frame.items())
    taken = {name.casefold() for name, _ in columns}
    levels = []
    for at, name in enumerate(frame.index.names):
        labels = frame.index.get_level_values(at)
        if name is None and are_dates(labels):
            name = index_name
        elif name is None and labels.inferred_type in ("integer", "empty"):
            continue
        if name is None or str(name).casefold() in taken:
            name = f"__index_level_{at}__"  # the server takes this for an index, and never for an input
        taken.add(str(name).casefold())
        levels.append((name, labels))
    return [(name, _bands_as_text(cells)) for name, cells in (*_named(levels), *columns)]


def are_dates(labels: Any) -> bool:
    if labels.inferred_type == "integer":
        return all(_DATE_IN_DIGITS.fullmatch(str(label)) for label in labels)
    return labels.inferred_type in ("datetime64", "datetime", "date", "period")


def _bands_as_text(cells: Any) -> Any:
    """What `pandas.cut` makes is a category of intervals, which the server would not know."""
    if not hasattr(cells, "array"):  # it is numpy's already
        return cells
    if cells.dtype.name == "category" and cells.dtype.categories.inferred_type == "interval":
        return cells.array.rename_categories(str)
    return cells.to_numpy() if cells.dtype.name.startswith("Sparse") else cells.array


def as_arrow(columns: Columns) -> "pa.Table | None":
    """None where Arrow would refuse or change a column, or the columns differ in length."""
    import pyarrow as pa

    arrays = [_arrow_array(cells) for _, cells in columns]
    if all(array is not None for array in arrays) and len(set(map(len, arrays))) == 1:
        return pa.table(arrays, names=[name for name, _ in columns])
    for name, count in Counter(name for name, _ in columns).items():
        if count > 1:
            raise TypeError(f"{count} columns are named {name!r}")
    return None


def _arrow_array(cells: Any) -> Any:
    import pyarrow as pa

    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if (
        (numpy := sys.modules.get("numpy"))
        and type(cells) is numpy.ndarray
        and cells.dtype == float
        and cells.ndim == 1
    ):
        return pa.array(cells, from_pandas=True)
    if hasattr(cells, "__arrow_c_stream__"):
        try:
            return pa.chunked_array(cells)
        except pa.ArrowException:
            return None
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        if str(getattr(cells, "dtype", "object")) != "object":
            return pa.array(cells, from_pandas=True)
        values = list(cells)
        array = pa.array(values, from_pandas=True)
        # Arrow would take True among numbers for 1, and move times of several zones to the first one's.
        is_changed = pa.types.is_floating(array.type) and any(isinstance(value, bool) for value in values)
        if is_changed or pa.types.is_timestamp(array.type) or isinstance(array.type, pa.BaseExtensionType):
            return None if is_changed else pa.array(plain(values))
        return array
    return None


def as_stream(table: "pa.Table", *, for_json: bool = False) -> Pieces:
    """`for_json` tells the server that Arrow only carries what could have been JSON, whose rules then apply."""
    import pyarrow as pa

    table = table.replace_schema_metadata({"betaline.stands_for": "json"}) if for_json else table
    sink = Pieces()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=2**16)  # the server stores a long table a batch at a time
    return sink
