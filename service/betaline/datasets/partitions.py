"""A table to judge a model by, a stretch at a time: the row groups of a large stored one, or else all of it at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from betaline.datasets.access import DataAccess
from betaline.datasets.frames import working_columns
from betaline.datasets.sources import Sources
from betaline.datasets.streaming import TypedGroups
from betaline.engine.data.dataset import Dataset, Partition, Result, in_partition
from betaline.engine.data.frame import ColumnNeeds, Frame
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.formula.variables import column_uses
from betaline.engine.models.model import Model
from betaline.errors import Notice
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.threads import Runner, each
from betaline.tables.table import Table

# Judging rows all at once takes about this many working columns, beside those that are read.
_WORKING_COLUMNS = 20
_RANKED_BESIDE_SCORES = 2  # the target and the weight
_RANKING_COPIES = 3


@dataclass(frozen=True)
class PartitionedTable:
    """`whole` reads nothing until a column is asked for. Without `partitions`, it is the one stretch."""

    whole: Table
    partitions: Sequence[Partition] = ()
    read: Callable[[Any], Table] | None = None
    run: Runner = each

    @property
    def is_streamed(self) -> bool:
        return self.read is not None

    def dataset(self, frame_of: Callable[[Table], Frame]) -> Dataset:
        """A frame's `notices` are those of its own stretch."""
        if self.read is None:
            return Dataset.of(frame_of(self.whole))
        return Dataset(self.partitions, partial(_read_frame, self.read, frame_of), self.run)


def stretches_of(
    access: DataAccess,
    sources: Sources,
    field: str,
    models: Sequence[Model],
    where: RowFilter | None = None,
    by: str | None = None,
) -> PartitionedTable:
    """The table in a request's field. A streamed one gives only the columns of the models, `where` and `by`."""
    sources.dataset = None
    table = sources.table(field)
    modelled = [name for model in models for name in _modelled_columns(model)]
    names = table.found([*modelled, *(where.columns if where else ()), by])
    if sources.dataset is None or not should_stream(access, models, where, table.rows, len(names)):
        return PartitionedTable(table)
    dataset = sources.dataset
    dataset.reserve_for_sweeps(len(names))
    reader = TypedGroups.for_filter(access, dataset, where, modelled, table)
    return PartitionedTable(table, dataset.groups, partial(reader.table, names), access.run)


def should_stream(
    access: DataAccess, models: Sequence[Model], where: RowFilter | None, rows: int, columns: int
) -> bool:
    """Under lag(), each row needs those before it."""
    settings = access.settings
    at_once = 8 * rows * (3 * columns + sum(working_columns(model, is_judged=True) for model in models))
    is_large = (
        8 * rows * (columns + _WORKING_COLUMNS) >= settings.stream_from_bytes or at_once >= settings.max_memory_bytes
    )
    filters_on_lags = where is not None and any(use.lag for use in column_uses([where.condition]))
    return is_large and not filters_on_lags and not any(model.encoding.history for model in models)


def side_by_side(views: Sequence[PartitionedTable], work: Callable[[list[Table], int], Result]) -> Iterator[Result]:
    """The work's result on each stretch of one table, read in several ways. It is told how many rows went before."""
    readers = [view.read for view in views if view.read is not None]
    if not readers:
        return iter([work([view.whole for view in views], 0)])
    return views[0].run(partial(in_partition, partial(_work_on, readers, work)), views[0].partitions)


def first_of_each(notices: Iterable[Notice]) -> list[Notice]:
    """Every stretch is apt to repeat a warning, with counts of its own."""
    by_code: dict[str, list[Notice]] = {}
    for notice in dict.fromkeys(notices):
        by_code.setdefault(notice.code, []).append(notice)
    return [
        replace(first, message=f"{first.message} There are {len(others)} more like it.") if others else first
        for first, *others in by_code.values()
    ]


def _modelled_columns(model: Model) -> list[str]:
    """The fit's own filter does not apply to new rows."""
    in_fit = model.recipe.needs
    return [*model.needs.types, *(name for name in in_fit.types if name not in in_fit.only_tested)]


def _read_frame(
    read: Callable[[Any], Table], frame_of: Callable[[Table], Frame], _: ColumnNeeds, partition: Partition
) -> Frame:
    table = read(partition)
    frame = frame_of(table)
    return replace(frame, rows_before=partition.first_row - 1, notices=table.context.notices)


def _work_on(
    readers: list[Callable[[Any], Table]], work: Callable[[list[Table], int], Result], partition: Partition
) -> Result:
    return work([read(partition) for read in readers], partition.first_row - 1)


def check_ranking_fits(table: Table, models: Sequence[Model]) -> None:
    """However they are read, all rows are ranked at once, by a score for each model and, of several, each class."""
    scores = sum(model.class_count if model.class_count > 2 else 1 for model in models)
    table.context.check_memory(size := 8 * table.rows * (scores + _RANKED_BESIDE_SCORES))
    reserve_memory("ranking", _RANKING_COPIES * size)
