"""Rows that are sent to a dataset: in the dataset's own names and types, and indexed by their keys."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from betaline.caching import cached_property
from betaline.datasets.access import DataAccess
from betaline.datasets.conforming import StoredColumn, check_key_kept, conformed_cells, new_cells, plain_numbers
from betaline.datasets.keys import KeyIndex, KeyKind, Keys
from betaline.datasets.layout import DatasetLayout
from betaline.datasets.merging import DROP, KEEP, as_matrix, in_one_type
from betaline.datasets.parts import joined_column
from betaline.datasets.stored import StoredTable, open_dataset
from betaline.engine.numerics.arrays import Ints
from betaline.errors import InvalidInputError, listing, quoted
from betaline.store.catalog import Part
from betaline.tables.batches import is_text
from betaline.tables.cells.columns import Column, NumberColumn, UnusableColumn, joined_orders, orders_of
from betaline.tables.cells.text import TextColumn
from betaline.tables.cells.timestamps import Timestamps
from betaline.tables.context import Bools, Cells, Context, Mark, ReadOptions
from betaline.tables.table import Table, is_unnamed

_DAY_ORDERS = ("DD/MM/YYYY", "MM/DD/YYYY")
_SAMPLE_CELLS = 200
_WIDEST_OFFSETS = np.timedelta64(2, "D")  # between the dates that two zones give one instant


class SentRows:
    """`cells` hold the rows as they will be stored. Making one refuses rows that the dataset cannot take."""

    def __init__(self, access: DataAccess, table: Table, key: Sequence[str], parts: list[Part]) -> None:
        self.table = table
        self._access = access
        self._parts = parts
        self._samples: dict[str, Table] = {}  # each part's first row group, by the key of its file
        self._summaries = [{column["name"]: column for column in part.summary["columns"]} for part in parts]
        self._layouts = [DatasetLayout(**part.summary["layout"]) for part in parts]
        self._base = DatasetLayout.joined(self._layouts or [DatasetLayout.of(pa.schema([]), [], {}, table.context)])
        self._timezone = table.context.options.timezone or self._base.timezone  # in which keys are compared
        self._marks: dict[str, Mark] = {}
        self._stored: dict[str, StoredColumn] = {}
        self._names = names = self._stored_names(key)
        self._key = {names[name]: table.column(name) for name in table.found(key)}
        self.new_columns = [name for name in names.values() if name not in self._base.types]
        self.cells = self._conformed(names)
        self.layout = self._own_layout()
        self.joined_layout = DatasetLayout.joined([*self._layouts, self.layout])
        self._check_types()
        self.left_out = self._left_out()
        for name, sent in self._key.items():
            check_key_kept(sent, self.cells[name], self._stored.get(name))
        self._keys = self._as_stored(self.cells)
        self._kinds = {name: self._key_kind(name) for name in self._key}
        self._index = KeyIndex(Keys(self._keys, self._kinds))
        self._index.refuse_repeats()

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

    def _left_out(self) -> dict[str, Bools]:
        """For each column that only some JSON records name, those that do not."""
        lacking = self.table.context.left_out
        filled = zip(self._names.items(), self.cells.columns, strict=True)
        found = {own: lacking(name) for (name, own), cells in filled if lacking and cells.null_count}
        return {name: rows for name, rows in found.items() if rows is not None and rows.any()}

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
        kind, sample = whole["type"], self._sample(filled[-1], name)
        has_words = bool(whole["problem"]) and isinstance(sample, TextColumn)
        is_boolean = kind == "category" and all(self._holds_booleans(part, name) for part in reversed(filled))
        if (
            kind == "number"
            and name in self._key
            and name in self._base.deliberate
            and isinstance(self._key[name], TextColumn)
        ):
            kind = "category"  # text keys that only look like numbers
        return StoredColumn(kind, sample, mark, has_words, is_boolean)

    def _holds_booleans(self, part: Part, name: str) -> bool:
        sample = self._sample(part, name)
        first = self._base.column(name, [pa.chunked_array(sample.arrow().drop_null()[:_SAMPLE_CELLS])], sample.context)
        return all(type(label) is bool for column in (first, sample) for label in column.labels().labels)

    def _sample(self, part: Part, name: str) -> Column:
        """From the last row group of a part or, if that has no value, from all of it."""
        if part.data_key not in self._samples:
            self._samples[part.data_key] = self._whole(part, slice(-1, None))
        sample = self._samples[part.data_key].column(name)
        if isinstance(sample, UnusableColumn) or sample.arrow().null_count < len(sample.arrow()):
            return sample
        return self._whole(part).column(name)

    def _whole(self, part: Part, groups: slice = slice(None)) -> Table:
        dataset = open_dataset(self._access.store, [part], part.name, ReadOptions())
        return replace(dataset.stored, layout=self._base).whole(dataset.groups[groups])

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
        declared = orders_of(map(self.table.column, self._names))
        orders = joined_orders([self._base.orders, {self._names[name]: order for name, order in declared.items()}])
        return replace(self._base, types=types, empty=empty, marks=self._marks, deliberate=deliberate, orders=orders)

    def layout_after(self, part: Part | None) -> DatasetLayout:
        """Of a file that takes some of these rows and is otherwise like `part`, but for its types."""
        before = self.layout if part is None else self._layouts[self._parts.index(part)]
        deliberate = sorted({*before.deliberate, *self._base.deliberate, *self.layout.deliberate})
        return replace(before, marks=self._base.marks | self._marks, deliberate=deliberate, orders=self.layout.orders)

    def _check_types(self) -> None:
        """Rows in a file of their own would otherwise clash with the others only when they are read."""
        for name in self._names.values():
            if self._base.types.get(name) not in (None, self.joined_layout.types[name]):
                stored = self._stored.get(name)
                columns = [stored.sample] if stored else []
                columns += [self._whole(part).column(name) for part in self._parts_past_doubles(name)]
                for column in columns:
                    in_one_type(name, column.arrow(), self.cells[name], self.joined_layout, self.stored_context())

    def _parts_past_doubles(self, name: str) -> Iterator[Part]:
        """Those with a number in this column that a double may not hold exactly."""
        for part, columns in zip(self._parts, self._summaries, strict=True):
            column = columns.get(name, {})
            if isinstance(column.get("max"), float) and max(column["max"], -column["min"]) >= 2**53:
                yield part

    def stored_context(self) -> Context:
        return StoredTable.context_of(self.table.context.name, ReadOptions(), self._base)

    def _as_stored(self, cells: pa.Table) -> Table:
        context = StoredTable.context_of(self.table.context.name, ReadOptions(timezone=self._timezone), self._base)
        return Table(
            cells.column_names, len(cells), lambda name: self.layout.column(name, [cells[name]], context), context
        )

    def _key_kind(self, name: str) -> KeyKind:
        stored = self._stored.get(name)
        if (stored.kind if stored else self._keys.column(name).kind()) == "date":
            return "date"
        if pa.types.is_boolean(self.cells[name].type) or (stored and stored.is_boolean):
            return "boolean"
        return "number" if self.joined_layout.holds_numbers(name) and not is_text(self.cells[name].type) else "text"

    def matches(self, replacing: Sequence[str] = ()) -> dict[int, Ints]:
        """By the number of each file that they change: for each of its rows, the sent row, or KEEP, or DROP.

        A row is dropped if its key is not sent, but its values of the key's columns in `replacing` are. Refuses a key
        that several stored rows share, which is how a key that lacks a column would wipe them out.
        """
        found = self._find(self._index, self._kinds)
        matched = np.concatenate([[KEEP], *found.values()])
        counts = np.bincount(matched[matched >= 0])
        if len(shared := np.flatnonzero(counts > 1)):
            advice = "If they differ in another column, add it to `key`. If not, upload the dataset without repeats."
            raise self.table.context.cell_error(
                "duplicate_key",
                list(self._kinds)[-1],
                shared,
                lambda row: f"{counts[row]} rows of the dataset have this key",
                advice,
            )
        if kinds := {self._names[name]: self._kinds[self._names[name]] for name in self.table.found(replacing)}:
            for number, rows in self._find(KeyIndex(Keys(self._keys, kinds)), kinds).items():
                sources = found.get(number, np.full(len(rows), KEEP))
                found[number] = np.where((sources == KEEP) & (rows >= 0), DROP, sources)
        return found

    def _find(self, index: KeyIndex, kinds: Mapping[str, KeyKind]) -> dict[int, Ints]:
        found = {}
        for part, summaries in zip(self._parts, self._summaries, strict=True):
            may_have = all(name in summaries and self._may_overlap(name, summaries[name]) for name in kinds)
            if may_have and (rows := self._find_in(part, index, kinds)) is not None:
                found[part.number] = rows
        return found

    def _find_in(self, part: Part, index: KeyIndex, kinds: Mapping[str, KeyKind]) -> Ints | None:
        """A row group is read once for the hashes of its keys, and after that only if it seems to have a sent one."""
        orders = (self._day_order(name) for name, kind in kinds.items() if kind == "date")
        date_format = self._base.date_format or next(filter(None, orders), None)
        options = ReadOptions(date_format=date_format, timezone=self._timezone)
        dataset = open_dataset(self._access.store, [part], part.name, options)
        known, found = self._access.key_hashes, None
        for group in dataset.groups:
            name = group.key, group.number, date_format, self._timezone, *kinds.items()
            if (hashes := known.get(name)) is not None and not index.may_match(hashes):
                continue
            keys = Keys(dataset.stored.row_group(group, kinds), kinds)
            if hashes is None:
                known.put(name, hashes := keys.hashes())
            if index.may_match(hashes) and ((rows := index.rows_matching(keys)) >= 0).any():
                found = np.full(part.summary["rows"], KEEP) if found is None else found
                found[group.first_row - 1 :][: group.rows] = rows
        return found

    def _may_overlap(self, name: str, summary: dict[str, Any]) -> bool:
        """A new day lies past the dates of every part, and so none needs reading."""
        if summary["min"] is None or summary["problem"] or self._timezone != self._base.timezone:
            return True
        if summary["type"] != self._kinds[name]:
            return True
        keys, margin = self._ranges[name]
        low, high = np.array([summary["min"], summary["max"]], dtype=keys.dtype)
        return bool(((low <= keys + margin) & (keys - margin <= high)).any())

    @cached_property
    def _ranges(self) -> dict[str, tuple[Any, Any]]:
        """The keys that are dates or numbers, and how far from one a stored range that holds it may end."""
        ranges: dict[str, tuple[Any, Any]] = {}
        for name, kind in self._kinds.items():
            column = self._keys.column(name)
            if kind == "date":
                is_zoned = Timestamps.of(column).is_zoned.any() and self._timezone is None
                ranges[name] = column.dates(), _WIDEST_OFFSETS * int(is_zoned and isinstance(column, TextColumn))
            elif kind == "number":  # a range may be that of a float32's binary values, not of its decimals
                numbers = column.numbers()
                ranges[name] = numbers, 0 if pa.types.is_integer(column.arrow().type) else 1e-3 * np.abs(numbers)
        return ranges
