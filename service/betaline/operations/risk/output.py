"""Keep a result's main table in a dataset, in which a later run replaces the rows of the same window."""

from collections.abc import Mapping

import pyarrow as pa

from betaline.errors import ConflictError, NotFoundError, listing, quoted
from betaline.operations.dataset_rows import upsert_rows
from betaline.operations.services import Services
from betaline.store.catalog import AlsoCommit
from betaline.tables.batches import arrow_table
from betaline.tables.context import Context, ReadOptions
from betaline.tables.writing import ResultTable, Values

_KEY = ("asset", "end", "factor")
_MAIN_FIGURES = ("beta", "loading", "contribution", "estimate")


def store_output(services: Services, name: str, columns: Mapping[str, Values], also: AlsoCommit) -> None:
    """A replaced row keeps no figure of the run that made it: a column that this run lacks is blanked."""
    cells = ResultTable(columns).arrow()
    names = cells.column_names
    arrays = [_plain(column) for column in cells.columns]
    for stored in _stored_columns(services, name, names):
        if stored not in columns:
            names.append(stored)
            arrays.append(pa.nulls(len(cells), pa.float64()))
    table = arrow_table(pa.table(arrays, names=names), names, Context("output", ReadOptions()))
    upsert_rows(services, name, table, [key for key in _KEY if key in columns], create=True, also=also)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Long results keep their labels in dictionaries, and a column's type should not depend on that."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _stored_columns(services: Services, name: str, sent: list[str]) -> list[str]:
    """Of a dataset that holds results of the same kind. Any other is refused, so that a slip cannot spoil prices."""
    try:
        parts = services.store.catalog.get(name)
    except NotFoundError:
        return []
    stored = list(dict.fromkeys(column["name"] for part in parts for column in part.summary["columns"]))
    if any((column in stored) != (column in sent) for column in (*_KEY, *_MAIN_FIGURES)):
        detail = f"The dataset {quoted(name)} holds another kind of table: {listing(stored)}. Choose another `output`."
        raise ConflictError("output_mismatch", detail)
    return stored
