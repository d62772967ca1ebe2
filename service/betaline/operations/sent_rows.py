"""Rows that are sent to a dataset: in the dataset's own names and types, and indexed by their keys."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from betaline.caching import cached_property
from betaline.engine.numerics.arrays import Ints
from betaline.errors import InvalidInputError, listing, quoted
from betaline.operations.datasets import joined_column
from betaline.operations.row_groups import open_dataset
from betaline.operations.services import Services
from betaline.store.catalog import Part
from betaline.tables.columns import Column, NumberColumn, UnusableColumn
from betaline.tables.conforming import StoredColumn, conformed_cells, new_cells, plain_numbers
from betaline.tables.context import Cells, Context, Mark, ReadOptions
from betaline.tables.keys import KeyIndex
from betaline.tables.layout import DatasetLayout
from betaline.tables.merging import as_matrix, in_one_type
from betaline.tables.stored import StoredTable
from betaline.tables.table import Table, is_unnamed
from betaline.tables.text import TextColumn

_DAY_ORDERS = ("DD/MM/YYYY", "MM/DD/YYYY")


class SentRows:
    """`cells` hold the rows as they will be stored. Making one refuses rows that the dataset cannot take."""

    def __init__(self, services: Services, table: Table, key: Sequence[str], parts: list[Part]) -> None:
        self.table = table
        self._services = services
        self._parts = parts
        self._samples: dict[str, Table] = {}  # each part's first row group, by the key of its file
        self._summaries = [{column["name"]: column for column in part.summary["columns"]} for part in parts]
        self._layouts = [DatasetLayout(**part.summary["layout"]) for part in parts]
        self._base = DatasetLayout.joined(self._layouts or [DatasetLayout.of(pa.schema([]), [], {}, table.context)])
        self._timezone = table.context.options.timezone or self._base.timezone  # in which keys are compared
        self._marks: dict[str, Mark] = {}
        self._stored: dict[str, StoredColumn] = {}
        names = self._stored_names(key)
        self.new_columns = [name for name in names.values() if name not in self._base.types]
        self.cells = self._conformed(names)
        self.layout = self._own_layout()
        self.joined_layout = DatasetLayout.joined([*self._layouts, self.layout])
        self._check_types()
        self._keys = self._as_stored(self.cells)
        self._holds_dates = {names[name]: self._is_date(names[name]) for name in table.found(key)}
        self._index = KeyIndex(self._keys, self._holds_dates)

    def _stored_names(self, key: Sequence[str]) -> dict[str, str]:
        """The dataset's spelling of each column that is sent. A data frame's index is left out, unless it is known."""
        known = Table(list(self._base.types), 1, self.table.column, self.stored_context())
        keys = self.table.found(key)
        names = {name: known.find(name) or name for name in self.table.names}
        names = {
            name: own for name, own in names.items() if own in self._base.types or name in keys or not is_unnamed(name)
        }
        if len(set(names.values())) < len(names):
            raise self.table.context.error("duplicate_columns", "two columns stand for one of the dataset's.")
        if self._parts and (absent := [name for name in keys if names[name] not in self._base.types]):
            detail = f"the dataset has no column {listing(absent)} to serve as a key. It has {listing(known.names)}."
            raise self.table.context.error("unknown_column", detail, absent[0])
        return names

    def _conformed(self, names: dict[str, str]) -> pa.Table:
        columns = {own: self.table.column(name) for name, own in names.items()}
        ready = {} if self.table.context.options.na_values else self._ready_doubles(columns)
        return pa.table({own: ready[own] if own in ready else self._cells(own, sent) for own, sent in columns.items()})

    def _ready_doubles(self, columns: dict[str, Column]) -> dict[str, Cells]:
        """A day of thousands of prices needs only a check, which is made of all of them at once."""
        double = pa.float64()
        numbers = {own: sent.arrow() for own, sent in columns.items() if isinstance(sent, NumberColumn)}
        ready = {own: cells for own, cells in numbers.items() if cells.type == double and self._base.holds_doubles(own)}
        return {} if not ready or np.isinf(as_matrix(pa.table(ready))).any() else ready

    def _cells(self, name: str, sent: Column) -> Cells:
        if self._base.holds_doubles(name) and sent.holds_numbers():
            return plain_numbers(sent, pa.float64())
        mark = self._base.marks.get(name) or self._base.decimal or "."
        stored = self._stored_column(name, mark)
        if stored is not None:
            self._stored[name] = stored
            if stored.kind == "date":
                self._settle_day_order(name, sent)
        cells = new_cells(sent, mark) if stored is None else conformed_cells(sent, stored)
        is_number = sent.kind() == "number" if stored is None else stored.kind == "number"
        if is_number and cells.type == pa.large_string():
            self._marks[name] = mark
        return cells

    def _stored_column(self, name: str, mark: Mark) -> StoredColumn | None:
        """None if the dataset has no value in it."""
        summaries = zip(self._parts, self._summaries, strict=True)
        present = [(part, columns[name]) for part, columns in summaries if name in columns]
        filled = [part for part, column in present if column["missing"] < part.summary["rows"]]
        if not filled:
            return None
        whole = joined_column([(part.summary["rows"], column) for part, column in present], 0)
        sample = self._sample(filled[-1], name)
        return StoredColumn(whole["type"], sample, mark, bool(whole["problem"]) and isinstance(sample, TextColumn))

    def _sample(self, part: Part, name: str) -> Column:
        """From the last row group of a part or, if that has no value, from all of it."""
        dataset = open_dataset(self._services.store, [part], part.name, ReadOptions())
        stored = replace(dataset.stored, layout=self._base)
        if part.data_key not in self._samples:
            self._samples[part.data_key] = stored.whole(dataset.groups[-1:])
        sample = self._samples[part.data_key].column(name)
        if isinstance(sample, UnusableColumn) or sample.arrow().null_count < len(sample.arrow()):
            return sample
        return stored.whole(dataset.groups).column(name)

    def _day_order(self, name: str) -> str | None:
        """Whether the day or the month comes first in a column, where its own dates have shown that."""
        found = (part.summary["reading"]["date_formats"].get(name) for part in self._parts)
        return next((order for order in found if order in _DAY_ORDERS), None)

    def _settle_day_order(self, name: str, sent: Column) -> None:
        """One day's rows often cannot tell 01/02 from 02/01."""
        try:
            sent.dates()
        except InvalidInputError as error:
            if error.code != "ambiguous_date" or (order := self._day_order(name)) is None:
                raise
            sent.context = replace(sent.context, options=replace(sent.context.options, date_format=order))
            message = f"{quoted(sent.name)} is read as {order}, as the dataset's dates are. If not, set `date_format`."
            sent.context.warn("date_format_assumed", message)

    @cached_property
    def types(self) -> dict[str, tuple[pa.DataType, str]]:
        """Each column's type, and its name in a layout. Parquet gives some types back changed, so theirs are kept."""
        found = {
            name: (kind, str(kind)) for name, kind in zip(self.cells.column_names, self.cells.schema.types, strict=True)
        }
        for name, stored in self._stored.items():
            kind = found[name][0]
            if pa.types.is_temporal(kind) and kind == stored.sample.arrow().type:
                found[name] = kind, self._base.types[name]
        return found

    def _own_layout(self) -> DatasetLayout:
        types = {name: called for name, (_, called) in self.types.items()}
        texts = [name for name, kind in types.items() if kind == "large_string"]
        deliberate = [
            name
            for name in texts
            if name in self._base.deliberate
            or (name in self.new_columns and self._base.typed and name not in self._marks)
        ]
        empty = [name for name, cells in zip(types, self.cells.columns, strict=True) if cells.null_count == len(cells)]
        return replace(self._base, types=types, empty=empty, marks=self._marks, deliberate=deliberate)

    def layout_after(self, before: DatasetLayout) -> DatasetLayout:
        """Of a part that takes some of these rows, but for its types."""
        deliberate = sorted({*before.deliberate, *self.layout.deliberate})
        return replace(before, marks=before.marks | self._marks, deliberate=deliberate)

    def _check_types(self) -> None:
        """Rows that start a part of their own would otherwise clash with the others only when they are read."""
        for name, stored in self._stored.items():
            if self.joined_layout.types[name] != self._base.types[name]:
                in_one_type(name, stored.sample.arrow(), self.cells[name], self.joined_layout, self.stored_context())

    def stored_context(self) -> Context:
        return StoredTable.context_of(self.table.context.name, ReadOptions(), self._base)

    def _as_stored(self, cells: pa.Table) -> Table:
        context = StoredTable.context_of(self.table.context.name, ReadOptions(timezone=self._timezone), self._base)
        return Table(
            cells.column_names, len(cells), lambda name: self.layout.column(name, [cells[name]], context), context
        )

    def _is_date(self, name: str) -> bool:
        return (self._stored[name].kind if name in self._stored else self._keys.column(name).kind()) == "date"

    def matches(self) -> dict[int, Ints]:
        """By the number of each part that has any of the keys: for each of its rows, the sent row, or -1.

        Refuses a key that several stored rows share, which is how a key that lacks a column would wipe them out.
        """
        found = {part.number: rows for part in self._parts if (rows := self._matches_in(part)) is not None}
        matched = np.concatenate([[-1], *found.values()])
        counts = np.bincount(matched[matched >= 0])
        if len(shared := np.flatnonzero(counts > 1)):
            advice = "If they differ in another column, add it to `key`. If not, upload the dataset without repeats."
            raise self.table.context.cell_error(
                "duplicate_key",
                list(self._holds_dates)[-1],
                shared,
                lambda row: f"{counts[row]} rows of the dataset have this key",
                advice,
            )
        return found

    def _matches_in(self, part: Part) -> Ints | None:
        summaries = self._summaries[self._parts.index(part)]
        if not all(name in summaries and self._may_overlap(name, summaries[name]) for name in self._holds_dates):
            return None
        orders = (self._day_order(name) for name, is_date in self._holds_dates.items() if is_date)
        date_format = self._base.date_format or next(filter(None, orders), None)
        options = ReadOptions(date_format=date_format, timezone=self._timezone)
        dataset = open_dataset(self._services.store, [part], part.name, options)
        groups = (dataset.stored.row_group(group, self._holds_dates) for group in dataset.groups)
        matches = np.concatenate([self._index.rows_matching(group) for group in groups])
        return matches if (matches >= 0).any() else None

    def _may_overlap(self, name: str, summary: dict[str, Any]) -> bool:
        """A new day lies past the dates of every part, and so none needs reading."""
        if summary["min"] is None or summary["problem"] or self._timezone != self._base.timezone:
            return True
        keys = self._key_columns[name]
        if keys is None or (summary["type"] == "date") != self._holds_dates[name]:
            return True
        low, high = np.array([summary["min"], summary["max"]], dtype=keys.dtype)
        return bool(((low <= keys) & (keys <= high)).any())

    @cached_property
    def _key_columns(self) -> dict[str, Any]:
        """As dates or numbers; None for text."""
        columns = dict.fromkeys(self._holds_dates)
        for name, is_date in self._holds_dates.items():
            column = self._keys.column(name)
            if is_date:
                columns[name] = column.dates()
            elif column.kind() == "number":
                with suppress(InvalidInputError):  # tickers, of which only most are numbers
                    columns[name] = column.numbers()
        return columns
