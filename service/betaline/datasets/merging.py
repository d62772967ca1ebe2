"""Merge rows into a part of a dataset, as a new file. The cells that no row replaces are copied as they are."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.datasets.layout import DatasetLayout
from betaline.datasets.parts import ColumnProfile, ColumnSummary, in_groups, parquet_writer
from betaline.errors import quoted
from betaline.tables.context import Bools, Cells, Context, Ints

KEEP = -1  # in place of the sent row that a stored row takes its values from
DROP = -2


def with_rows(
    stored: pa.Table,
    sent: pa.Table,
    sources: Ints,
    left_out: Mapping[str, Bools],
    layout: DatasetLayout,
    context: Context,
) -> pa.Table:
    """The stored rows, each of which is kept, dropped, or corrected by the row of `sent` that `sources` names.

    A column that is not sent keeps its values, and so does a cell that is `left_out` of its sent row. `layout` joins
    the dataset's with that of `sent`.
    """
    places = np.flatnonzero(sources != DROP)
    is_corrected = sources[places] >= 0
    used = sources[places][is_corrected]
    both = stacked(stored, sent.take(used), layout, context)
    taken = np.where(is_corrected, len(stored) + np.cumsum(is_corrected) - 1, places)
    rows_of = dict.fromkeys(sent.column_names, pa.array(taken))
    for name, is_left_out in left_out.items():
        rows_of[name] = pa.array(np.where(is_corrected & is_left_out[np.maximum(sources[places], 0)], places, taken))
    own = pa.array(places)
    columns = [cells.take(rows_of.get(name, own)) for name, cells in zip(both.column_names, both.columns, strict=True)]
    return pa.table(columns, both.column_names)


def stacked(upper: pa.Table, lower: pa.Table, layout: DatasetLayout, context: Context) -> pa.Table:
    """A column that one of them lacks is missing in its rows. `layout` settles a type that differs between them."""
    upper_types = dict(zip(upper.column_names, upper.schema.types, strict=True))
    above, below = {}, {}
    for name, kind in zip(lower.column_names, lower.schema.types, strict=True):
        if upper_types.get(name, kind) != kind:
            cells = in_one_type(name, upper.column(name), lower.column(name), layout, context)
            cells = pc.dictionary_encode(cells) if layout.holds_dictionary(name) else cells
            above[name], below[name] = cells[: len(upper)], cells[len(upper) :]
    return pa.concat_tables([_with_columns(upper, above), _with_columns(lower, below)], promote_options="default")


def _with_columns(table: pa.Table, changed: Mapping[str, Cells]) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | dict(changed)) if changed else table


def in_one_type(name: str, stored: Cells, sent: Cells, layout: DatasetLayout, context: Context) -> Cells:
    """A column's stored cells and then its sent ones. Refuses, for example, a fraction among long identifiers."""
    try:
        return layout.cells(name, [pa.chunked_array(stored), pa.chunked_array(sent)], context)
    except pa.ArrowException as error:
        detail = f"no one type keeps every digit of both these and the dataset's values of {quoted(name)}."
        raise context.error("type_conflict", detail, name) from error


def write_parquet(groups: Iterable[pa.Table], target: Path, group_cells: int) -> Iterator[pa.Table]:
    """Gives each row group once it is written."""
    with ExitStack() as stack:
        writer = None
        for group in in_groups(iter(groups), group_cells):
            writer = writer or stack.enter_context(parquet_writer(target, group.schema))
            writer.write_table(group)
            yield group


def write_arrow(groups: Iterable[pa.Table], target: Path) -> Iterator[pa.Table]:
    """As one row group. For thousands of short columns, this is ten times as quick as Parquet to write and read."""
    whole = pa.concat_tables(groups).combine_chunks()
    # What lies under a null is arbitrary until it is copied, and the same rows must give the same bytes.
    places = pa.array(np.arange(len(whole)))
    whole = pa.table([cells.take(places) if cells.null_count else cells for cells in whole.columns], whole.column_names)
    with pa.ipc.new_stream(str(target), whole.schema) as writer:
        writer.write_table(whole)
    yield whole


def summarize(
    groups: Iterable[pa.Table], layout: DatasetLayout, called: Mapping[tuple[str, pa.DataType], str], context: Context
) -> tuple[list[ColumnSummary], DatasetLayout, list[int]]:
    """The columns, the layout and the row groups' lengths of a file that has `layout`, but for its types.

    `called` has a layout's name for a column of a given type, where it may differ from Arrow's.
    """
    profiles: dict[str, ColumnProfile] = {}
    lengths: list[int] = []
    for group in groups:
        types = dict(zip(group.column_names, group.schema.types, strict=True))
        if not lengths:
            named = {name: called.get((name, kind)) or str(kind) for name, kind in types.items()}
            layout = replace(layout.only(types), types=named)
            profiles = {name: ColumnProfile(ColumnSummary(name)) for name in types}
        doubles = [] if layout.na_values else [name for name in types if layout.types[name] == "double"]
        _add_doubles([profiles[name] for name in doubles], group.select(doubles))
        for name in types.keys() - doubles:
            profiles[name].add(layout.column(name, [group.column(name)], context))
        lengths.append(len(group))
        context.first_row += len(group)
    columns = [profile.finish(context) for profile in profiles.values()]
    empty = [column.name for column in columns if column.missing == sum(lengths)]
    return columns, replace(layout, empty=empty), lengths


def as_matrix(doubles: pa.Table) -> np.ndarray[tuple[int, ...], np.dtype[np.float64]]:
    """(rows, columns), with NaN for a null. One call serves all the columns, of which there may be thousands."""
    return np.asarray(doubles.combine_chunks().to_batches()[0].to_tensor(null_to_nan=True, row_major=False))


def _add_doubles(profiles: list[ColumnProfile], doubles: pa.Table) -> None:
    if not profiles:
        return
    values = as_matrix(doubles)
    values = np.where(np.isinf(values), np.nan, values)
    figures = np.isnan(values).sum(axis=0), np.fmin.reduce(values), np.fmax.reduce(values)
    for profile, missing, low, high in zip(profiles, *(figure.tolist() for figure in figures), strict=True):
        profile.add_range(missing, low, high)
