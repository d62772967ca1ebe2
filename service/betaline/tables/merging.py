"""Merge rows into a part of a dataset, as a new file. The cells that no row replaces are copied as they are."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.errors import quoted
from betaline.tables.context import Cells, Context, Ints
from betaline.tables.datasets import ColumnProfile, ColumnSummary, in_groups, parquet_writer
from betaline.tables.layout import DatasetLayout


def with_rows(stored: pa.Table, sent: pa.Table, sources: Ints, layout: DatasetLayout, context: Context) -> pa.Table:
    """A row for each of `sources`: the stored row in that place where it is -1, and else that row of `sent`.

    Places past the stored rows are new. A column that is not sent keeps its values, and is missing in the new rows.
    `layout` joins the dataset's with that of `sent`, and so settles a type that differs between them.
    """
    stored_types = dict(zip(stored.column_names, stored.schema.types, strict=True))
    for position, (name, sent_type) in enumerate(zip(sent.column_names, sent.schema.types, strict=True)):
        if stored_types.get(name, sent_type) != sent_type:
            cells = in_one_type(name, stored.column(name), sent.column(name), layout, context)
            cells = pc.dictionary_encode(cells) if layout.holds_dictionary(name) else cells
            stored = stored.set_column(stored.schema.get_field_index(name), name, cells[: len(stored)])
            sent = sent.set_column(position, name, cells[len(stored) :])
    both = pa.concat_tables([stored, sent], promote_options="default")
    places = np.arange(len(sources))
    taken = np.where(sources < 0, places, len(stored) + sources)
    merged = both if np.array_equal(taken, np.arange(len(both))) else both.take(taken)
    own = pa.array(places, mask=places >= len(stored))
    for name in stored_types.keys() - set(sent.column_names):
        merged = merged.set_column(merged.schema.get_field_index(name), name, stored.column(name).take(own))
    return merged


def in_one_type(name: str, stored: Cells, sent: Cells, layout: DatasetLayout, context: Context) -> Cells:
    """A column's stored cells and then its sent ones. Refuses, for example, a fraction among long identifiers."""
    try:
        return layout.cells(name, [pa.chunked_array(stored), pa.chunked_array(sent)], context)
    except pa.ArrowException as error:
        detail = f"no one type keeps every digit of both these and the dataset's values of {quoted(name)}."
        raise context.error("type_conflict", detail, name) from error


def write_parquet(groups: Iterable[pa.Table], target: Path) -> Iterator[pa.Table]:
    """Gives each row group once it is written."""
    with ExitStack() as stack:
        writer = None
        for group in in_groups(iter(groups)):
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
    groups: Iterable[pa.Table], layout: DatasetLayout, sent: Mapping[str, tuple[pa.DataType, str]], context: Context
) -> tuple[list[ColumnSummary], DatasetLayout, list[int]]:
    """The columns, the layout and the row groups' lengths of a part that had `layout` before rows were merged in.

    `sent` has the type of each column that was sent, and what a layout calls that type.
    """
    profiles: dict[str, ColumnProfile] = {}
    lengths: list[int] = []
    for group in groups:
        types = dict(zip(group.column_names, group.schema.types, strict=True))
        if not lengths:
            changed = {
                name: called if types[name] == kind else str(types[name]) for name, (kind, called) in sent.items()
            }
            layout = replace(layout, types=layout.types | changed)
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
