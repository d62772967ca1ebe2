"""Read a dataset a row group at a time, with each text column typed as it would be in the whole."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import pyarrow as pa

from betaline.datasets.access import DataAccess
from betaline.datasets.frames import read_frame
from betaline.datasets.stored import OpenDataset, RowGroup, StoredTable
from betaline.engine.data.dataset import in_partition
from betaline.engine.data.frame import Categorical, ColumnNeeds, Frame
from betaline.engine.formula.row_filter import RowFilter
from betaline.errors import InvalidInputError
from betaline.tables.cells.column_types import InferredType, TypedColumn, count_texts, padded, representative_sample
from betaline.tables.cells.columns import Column
from betaline.tables.table import Table


@dataclass(frozen=True)
class GroupReader:
    """Reads one row group with the types of the whole dataset. It is small enough to send to another machine."""

    stored: StoredTable
    inferred_types: Mapping[str, InferredType]

    @classmethod
    def of(cls, access: DataAccess, dataset: OpenDataset, needs: ColumnNeeds, whole: Table) -> "GroupReader":
        """Infer the types, which takes a pass over the dataset if any of these columns holds text."""
        return cls(dataset.stored, _infer_types(access, dataset, needs, whole))

    @classmethod
    def for_filter(
        cls, access: DataAccess, dataset: OpenDataset, where: RowFilter | None, modelled: Collection[str], whole: Table
    ) -> "GroupReader":
        """A model knows the types of its own columns, which leaves those that only the filter reads."""
        needs = ColumnNeeds()
        if where is not None:
            whole.require(where.columns, "where")
            where.add_needs(needs)
        only_tested = {name: types for name, types in needs.types.items() if name not in modelled}
        return cls.of(access, dataset, replace(needs, types=only_tested), whole)

    def table(self, names: Collection[str], group: RowGroup) -> Table:
        raw = self.stored.row_group(group, self.stored.whole([group]).found(names))

        def build(name: str) -> Column:
            column = raw.column(name)
            is_inferred = name in self.inferred_types and name not in self.stored.layout.orders
            return TypedColumn(column, self.inferred_types[name]) if is_inferred else column

        return Table(raw.names, raw.rows, build, raw.context)

    def frame(self, needs: ColumnNeeds, group: RowGroup) -> Frame:
        table = self.table(needs.types, group)
        return replace(read_frame(table, needs), notices=table.context.notices)


def _infer_types(access: DataAccess, dataset: OpenDataset, needs: ColumnNeeds, whole: Table) -> dict[str, InferredType]:
    """Infer the type of each text column from all of its cells. Warnings about them go to `whole`."""
    stored, most = dataset.stored, 4 * access.settings.max_levels + 1  # a level may be spelt in several ways
    names = whole.found(needs.types)
    counts: dict[str, Counter[str]] = {name: Counter() for name in names if stored.layout.holds_text(name)}
    if not counts:
        return {}
    for found in access.run(partial(_count_texts, stored, list(counts), most), dataset.groups):
        for total, more in zip(counts.values(), found, strict=True):
            # Once it is full, a few of each group still show a change of units.
            total.update(more if len(total) < most else dict(islice(more.items(), 20)))
    texts = {name: representative_sample(total) for name, total in counts.items()}
    rows = max(1, *map(len, texts.values()))

    def build(name: str) -> Column:
        if name in texts:
            return stored.layout.column(name, [padded(texts[name], rows)], context)
        return stored.layout.column(name, [pa.chunked_array([pa.nulls(rows, pa.float64())])], context)

    context = replace(stored.context(), notices=whole.context.notices)
    try:
        frame = read_frame(Table(whole.names, rows, build, context), needs)
    except InvalidInputError as error:
        if (name := error.faults[0].column) in texts and error.faults[0].row:  # find it in the real rows
            list(access.run(partial(in_partition, partial(_read_numbers, stored, name)), dataset.groups))
        raise
    numeric = set(map(whole.find, frame.numbers))
    inferred_types = {name: InferredType("number", {}) for name in counts}
    for spelling, column in frame.categories.items():
        if (name := whole.find(spelling)) in counts:
            access.fit_limits.check_levels(spelling, most if len(counts[name]) >= most else 0)
            labels = dict(zip(counts[name], Categorical(column.codes, column.labels).values(), strict=False))
            inferred_types[name] = InferredType("number" if name in numeric else "category", labels)
    for name, date_format in context.reading.date_formats.items():
        inferred_types[name] = replace(inferred_types[name], date_format=date_format)
    return inferred_types


def _count_texts(stored: StoredTable, names: list[str], most: int, group: RowGroup) -> list[dict[str, int]]:
    table = stored.row_group(group, names)
    return [count_texts(table.column(name).arrow(), most) for name in names]


def _read_numbers(stored: StoredTable, name: str, group: RowGroup) -> None:
    stored.row_group(group, [name]).column(name).numbers()
