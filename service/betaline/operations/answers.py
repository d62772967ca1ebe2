"""What an operation gives back, before a format is chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from betaline.engine.data.frame import Label
from betaline.errors import ErrorLocation, InvalidInputError, Notice, over_limit
from betaline.runtime.allowance import reserve_memory
from betaline.settings import Settings
from betaline.tables.writing import ResultTable, TableFormat, encode_json

# Each cell as a number, and then as it is sent.
_CELL_BYTES = 16
_JSON_CELL_BYTES = 56


@dataclass(frozen=True)
class Outline:
    """An answer less its table. Arrow carries it as metadata, so that a client can put the whole document together."""

    fields: dict[str, Any]
    # Each other field has an item for each row: a column's name stands for its cell, in any lists and objects.
    layout: dict[str, Any]
    null_with: str | None = None  # where this column is null, so is each item that is a list or an object

    @classmethod
    def of_records(cls, document: dict[str, Any], name: str) -> "Outline":
        """The table is the document's field `name`."""
        fields = dict(document)
        return cls(fields, {name: {column: column for column in fields.pop(name).columns}})


@dataclass(frozen=True)
class Answer:
    """Each form is made only if it is asked for. A `ResultTable` inside the document stands for its records."""

    document: Callable[[], dict[str, Any]]
    table: Callable[[], ResultTable] | None = None
    notices: Sequence[Notice] = ()
    model: str | None = None
    text: Callable[[], str] | None = None
    html: Callable[[], str] | None = None
    workbook: Callable[[], bytes] | None = None
    timings: dict[str, float] = field(default_factory=dict)
    replayed: bool = False
    positive_class: Label | None = None
    outline: Callable[[], Outline] | None = None  # for a table that can be too long for JSON

    def encoded_table(self, table_format: TableFormat) -> memoryview:
        assert self.table is not None
        table = self.table()
        if table_format == "arrow" and self.outline is not None:
            table = ResultTable(table.columns, {**(table.metadata or {}), "outline": encode_json(self.outline())})
        return table.encode(table_format)


def check_result_size(cells: int, settings: Settings, *, as_json: bool) -> None:
    what = f"The result would have {cells} cells"
    if cells > settings.max_result_cells:
        raise over_limit("result_too_large", what, settings.max_result_cells, "max_result_cells", "Split the request.")
    if 8 * cells > settings.max_memory_bytes:
        what = f"The result would take {8 * cells} bytes"
        limit = settings.max_memory_bytes
        raise over_limit("result_too_large", what, limit, "max_memory_bytes", "Split the request.")
    if as_json and cells > settings.max_json_cells:
        advice = "Ask for Arrow or Parquet, with ?format=arrow or ?format=parquet."
        raise over_limit("result_too_large", f"{what} of JSON", settings.max_json_cells, "max_json_cells", advice)
    reserve_memory("result", cells * (_JSON_CELL_BYTES if as_json else _CELL_BYTES))


def refuse_warnings(notices: Sequence[Notice], what: str, allow: Sequence[str] | None = None) -> None:
    """What `strict` does to those whose codes it does not `allow`. `what` has them: a fit, or a result."""
    if notices := [notice for notice in notices if notice.code not in (allow or ())]:
        faults = [ErrorLocation(f"{notice.code}: {notice.message}", "strict") for notice in notices]
        codes = ", ".join(dict.fromkeys(notice.code for notice in notices))
        detail = f"Nothing was stored, as the {what} has warnings: {codes}. List any that you accept in `allow`."
        raise InvalidInputError("strict_warnings", detail, faults)


def page(items: Sequence[dict[str, Any]], limit: int, key: str) -> dict[str, Any]:
    """One page of a list. `items` holds one more than `limit` if there is a next page."""
    return {"items": items[:limit], "next_cursor": str(items[limit - 1][key]) if len(items) > limit else None}
