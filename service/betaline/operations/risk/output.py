"""Keep a result's tables in datasets, in which a later run replaces the rows of the same date."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from sqlalchemy import Connection

from betaline.errors import ConflictError, NotFoundError, invalid, listing, quoted
from betaline.operations.datasets.rows import upsert_rows
from betaline.operations.services import Services
from betaline.tables.batches import arrow_table
from betaline.tables.context import Context, ReadOptions
from betaline.tables.table import Table
from betaline.tables.writing import ResultTable, Values

_KEY = ("asset", "end", "factor", "name", "date")
_MAIN_FIGURES = ("beta", "loading", "contribution", "estimate", "value_at_risk", "profit", "exceptions")

Receipts = dict[str, dict[str, object]]


@dataclass(frozen=True)
class Output:
    """The `cells` of the result's `table`, bound for a `dataset`."""

    table: str
    dataset: str
    cells: pa.Table


def outputs_of(datasets: Mapping[str, str], figures: Mapping[str, Any], window: Mapping[str, Values]) -> list[Output]:
    """The tables that `datasets` names. One with no dates of its own gains those of the `window`."""
    tables = {name: columns for name, part in figures.items() if (columns := _columns(part))}
    if absent := [name for name in datasets if name not in tables]:
        detail = f"`output` names {listing(absent)}, but this answer has rows only in {listing(list(tables))}."
        raise invalid("invalid_request", detail, field="output")
    if shared := [name for name, count in Counter(datasets.values()).items() if count > 1]:
        raise invalid("invalid_request", f"Each table needs a dataset of its own: {listing(shared)}.", field="output")
    dates = ResultTable(window).arrow()
    outputs = []
    for name, dataset in datasets.items():
        cells = ResultTable(tables[name]).arrow()
        if "date" not in cells.column_names:
            cells = cells.drop_columns([column for column in window if column in cells.column_names])
            for column in window:
                cells = cells.append_column(column, pa.repeat(dates[column][0], len(cells)))
        outputs.append(Output(name, dataset, cells))
    return outputs


def _columns(part: object) -> Mapping[str, Values]:
    """The columns of a table, of records or of a single record. Anything else has none."""
    if isinstance(part, ResultTable):
        return part.columns if part.rows else {}
    records = [part] if isinstance(part, dict) else part if isinstance(part, list) else []
    return {name: [record[name] for record in records] for name in (records[0] if records else ())}


def store_output(
    services: Services,
    outputs: Sequence[Output],
    whole_dates: bool,
    conclude: Callable[[Connection, Receipts], None],
) -> None:
    """With `whole_dates`, the stored rows of a date go even if this run has none like them, as a sold position's do.

    Every table is checked before any is stored, and `conclude` joins the last one's transaction.
    """
    tables = [_to_store(services, output) for output in outputs]
    receipts: Receipts = {}

    def note(output: Output, connection: Connection, counts: Mapping[str, int]) -> None:
        receipts[output.table] = {"dataset": output.dataset, **counts}
        if output is outputs[-1]:
            conclude(connection, receipts)

    for output, table in zip(outputs, tables, strict=True):
        key = [name for name in _KEY if name in output.cells.column_names]
        replacing = ["end"] if whole_dates and "end" in key and len(key) > 1 else []
        upsert_rows(services, output.dataset, table, key, create=True, also=partial(note, output), replacing=replacing)


def _to_store(services: Services, output: Output) -> Table:
    """A replaced row keeps no figure of the run that made it: a column that this run lacks is blanked."""
    cells = output.cells
    names = cells.column_names
    if "name" in names and len(set(labels := cells["name"].to_pylist())) < len(labels):
        detail = f"To be stored, each row of {quoted(output.table)} needs a name of its own."
        raise invalid("duplicate_keys", detail, field="output")
    arrays = [_plain(column) for column in cells.columns]
    for stored in _stored_columns(services, output.dataset, names):
        if stored not in cells.column_names:
            names.append(stored)
            arrays.append(pa.nulls(len(cells), pa.float64()))
    return arrow_table(pa.table(arrays, names=names), names, Context("output", ReadOptions()))


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column's type should not depend on whether a long result keeps it as a dictionary, or on its being blank."""
    if pa.types.is_null(column.type):
        return column.cast(pa.float64())
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _stored_columns(services: Services, name: str, sent: list[str]) -> list[str]:
    """The dataset's columns. One that holds another kind of table is refused, so that a slip cannot spoil prices."""
    try:
        parts = services.store.catalog.get(name)
    except NotFoundError:
        return []
    stored = list(dict.fromkeys(column["name"] for part in parts for column in part.summary["columns"]))
    if any((column in stored) != (column in sent) for column in (*_KEY, *_MAIN_FIGURES)):
        detail = f"The dataset {quoted(name)} holds another kind of table: {listing(stored)}. Choose another `output`."
        raise ConflictError("output_mismatch", detail)
    return stored
