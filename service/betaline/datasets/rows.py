"""`open_rows`: the one way to a model's rows, whether they were posted, are a stored dataset, or were kept by a fit.

Rows are read all at once, unless they lie in the store and are large. Then they are streamed: each pass reads them a
row group at a time. `should_stream` makes that choice for fits, evaluations, comparisons and drift.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from betaline.datasets.access import DataAccess
from betaline.datasets.frames import read_frame, working_columns
from betaline.datasets.kept import Kept, kept_frame
from betaline.datasets.served.view import ServedRows
from betaline.datasets.sources import Sources
from betaline.datasets.stored import OpenDataset
from betaline.datasets.streaming import GroupReader
from betaline.engine.data.dataset import Dataset, Partition, Result, in_partition
from betaline.engine.data.frame import ColumnNeeds, Frame
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.formula.variables import column_uses
from betaline.engine.models.model import Model
from betaline.errors import InvalidInputError, Notice, invalid
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.threads import Runner, each
from betaline.schemas.common import TableRequest
from betaline.schemas.documents import SourceDocument
from betaline.settings import Settings
from betaline.tables.context import Reading
from betaline.tables.table import Table

WORKING_COPIES = 3  # work on rows in memory takes up to this many times the size of their columns
_EVALUATION_COLUMNS = 20  # what an evaluation adds to the columns that it reads
_RANKED_BESIDE_SCORES = 2  # the target and the weight

_ReadGroup: TypeAlias = Callable[[Any], Table]


@dataclass(frozen=True)
class Sent:
    """The rows in a field of a request: a posted table, or the name of a dataset. `na_values` are a model's."""

    request: TableRequest
    na_values: tuple[str, ...] = ()
    field: str = "data"


@dataclass(frozen=True)
class Rows:
    """Open rows. `table` has them all, and reads a column only when it is asked for.

    A stored dataset also has its files in `dataset`, and its name and digest in `origin`. Rows that are streamed have
    `partitions`, and `read_group` reads one of those.
    """

    access: DataAccess
    table: Table
    dataset: OpenDataset | None = None
    origin: SourceDocument | None = None
    sources: Sources | None = None
    kept: Kept | None = None
    partitions: Sequence[Partition] = ()
    read_group: _ReadGroup | None = None

    @property
    def notices(self) -> list[Notice]:
        """The warnings so far about how the rows were read."""
        return self.sources.notices if self.sources else []

    @property
    def readings(self) -> dict[str, Reading]:
        return self.sources.readings if self.sources else {}

    @property
    def is_streamed(self) -> bool:
        return self.read_group is not None

    @property
    def run(self) -> Runner:
        """Only a dataset's row groups are sent to a cluster."""
        return self.access.run if self.dataset else each

    def check_lags(self, models: Sequence[Model]) -> None:
        """Refuse to take lags in the order of served rows, where each request brought its own history."""
        is_served = isinstance(self.dataset, ServedRows)
        if is_served and any(model.encoding.history and model.recipe.ordering.time is None for model in models):
            detail = (
                "This model takes lags in the order of the rows, and those of separate requests are not one series. "
                "Its `performance` uses the predictions as they were served."
            )
            raise invalid("option_not_applicable", detail, field="data")

    def for_scoring(self, models: Sequence[Model], where: RowFilter | None = None, by: str | None = None) -> "Rows":
        """The same rows, streamed if they are a large dataset. A row group then has only the columns that are used."""
        self.check_lags(models)
        modelled = [name for model in models for name in _modelled_columns(model)]
        names = self.table.found([*modelled, *(where.columns if where else ()), by])
        if self.dataset is None or not self._are_too_many_to_score(models, where, len(names)):
            return self
        self.dataset.reserve_for_sweeps(len(names))
        reader = GroupReader.for_filter(self.access, self.dataset, where, modelled, self.table)
        return replace(self, partitions=self.dataset.groups, read_group=partial(reader.table, names))

    def for_surveying(self, names: Sequence[str], needs: ColumnNeeds) -> tuple["Rows", dict[str, InvalidInputError]]:
        """The rows streamed, if they are a dataset, with these columns of any type beside those that it `needs`.

        One of the `names` whose cells have no common type is left out, and comes back with its error.
        """
        if self.dataset is None:
            return self, {}
        self.dataset.reserve_for_sweeps(len(names) + len(needs.types))
        types = dict(GroupReader.of(self.access, self.dataset, needs, self.table).inferred_types)
        errors = {}
        for name in names:
            try:
                alone = GroupReader.of(self.access, self.dataset, ColumnNeeds({name: {None}}), self.table)
                types = {**alone.inferred_types, **types}
            except InvalidInputError as error:
                errors[name] = error
        read = [*needs.types, *(name for name in names if name not in errors)]
        reader = GroupReader(self.dataset.stored, types)
        return replace(self, partitions=self.dataset.groups, read_group=partial(reader.table, read)), errors

    def frames(self, frame_of: Callable[[Table], Frame]) -> Dataset:
        """The rows as the engine takes them. `frame_of` converts the whole table, or else each row group."""
        if self.read_group is None:
            return Dataset.of(frame_of(self.table))
        return self._streamed(partial(_read_frame, self.read_group, frame_of))

    def columns(self, needs: ColumnNeeds, *, stream: bool) -> Dataset:
        """The rows as the engine takes them, where no model says what type each column has."""
        if self.dataset is None or not stream:
            return Dataset.of(read_frame(self.table, needs))
        reader = GroupReader.of(self.access, self.dataset, needs, self.table)
        return replace(self, partitions=self.dataset.groups)._streamed(reader.frame)

    def _streamed(self, read: Callable[[ColumnNeeds, Any], Frame]) -> Dataset:
        return Dataset(self.partitions, read, self.run)

    def _are_too_many_to_score(self, models: Sequence[Model], where: RowFilter | None, columns: int) -> bool:
        """Rows under lag() are never streamed, because each needs those before it."""
        filters_on_lags = where is not None and any(use.lag for use in column_uses([where.condition]))
        if filters_on_lags or any(model.encoding.history for model in models):
            return False
        working = sum(working_columns(model, with_target=True) for model in models)
        return should_stream(self.access.settings, self.table.rows, columns, working, _EVALUATION_COLUMNS)


@contextmanager
def open_rows(access: DataAccess, source: Sent | Kept) -> Iterator[Rows]:
    """Open rows for the length of a block. Their `table` must be read inside it, but streaming may go on after it.

    For kept rows, any input error inside the block is reported as damage to them.
    """
    if isinstance(source, Kept):
        kept = source.refreshed(access)
        with kept.table(access) as table:
            yield Rows(access, table, kept=kept)
    else:
        with Sources(access, source.request, source.na_values) as sources:
            table = sources.table(source.field)
            yield Rows(access, table, sources.dataset, sources.origin, sources)


def should_stream(settings: Settings, rows: int, columns: int, working: int, counted: int = 0) -> bool:
    """Whether rows are large by `stream_from_bytes`, or work on all of them at once would pass the memory limit.

    The work reads `columns` and makes `working` more. The setting counts `counted` columns beside those that are read.
    """
    is_large = 8 * rows * (columns + counted) >= settings.stream_from_bytes
    return is_large or 8 * rows * (WORKING_COPIES * columns + working) > settings.max_memory_bytes


def kept_frames(access: DataAccess, source: Kept, *, with_target: bool = False) -> Dataset:
    """A model's kept inputs or, `with_target`, all the columns of its fit. Rows that passed its filter are eligible."""
    model = source.stored.model
    where = model.recipe.where
    with_target = with_target or where is not None  # it tells a row that lacks its inputs from one that was erased
    frame_of = partial(kept_frame, model=model, with_target=with_target)
    with open_rows(access, source) as rows:
        needs = model.recipe.needs if with_target else model.needs
        names = rows.table.found([*needs.types, *(where.columns if where else ())])
        if rows.kept is None or not (names and rows._are_too_many_to_score([model], where, len(names))):
            return rows.frames(frame_of)
        partitions, read = rows.kept.row_groups(access, names, frame_of)
    return replace(rows, partitions=partitions)._streamed(read)


def side_by_side(views: Sequence[Rows], work: Callable[[list[Table], int], Result]) -> Iterator[Result]:
    """Run `work` on each partition of one table that has been opened in several ways, and give its results in order.

    It is passed the partition as each view reads it, and the number of rows before the partition.
    """
    readers = [view.read_group for view in views if view.read_group is not None]
    if not readers:
        return iter([work([view.table for view in views], 0)])
    return views[0].run(partial(in_partition, partial(_work_on, readers, work)), views[0].partitions)


def first_of_each(notices: Iterable[Notice]) -> list[Notice]:
    """Keep the first warning of each code. Partitions tend to repeat a warning, each with counts of its own."""
    by_code: dict[str, list[Notice]] = {}
    for notice in dict.fromkeys(notices):
        by_code.setdefault(notice.code, []).append(notice)
    return [
        replace(first, message=f"{first.message} There are {len(others)} more like it.") if others else first
        for first, *others in by_code.values()
    ]


def check_ranking_fits(table: Table, models: Sequence[Model]) -> None:
    """Reserve memory to rank all rows at once, which even a streamed evaluation does, or refuse the request."""
    scores = sum(model.class_count if model.class_count > 2 else 1 for model in models)
    table.context.check_memory(size := 8 * table.rows * (scores + _RANKED_BESIDE_SCORES))
    reserve_memory("ranking", WORKING_COPIES * size)


def _modelled_columns(model: Model) -> list[str]:
    """The fit's own filter does not apply to new rows."""
    in_fit = model.recipe.needs
    return [*model.needs.types, *(name for name in in_fit.types if name not in in_fit.only_tested)]


def _read_frame(read: _ReadGroup, frame_of: Callable[[Table], Frame], _: ColumnNeeds, partition: Partition) -> Frame:
    table = read(partition)
    frame = frame_of(table)
    return replace(frame, rows_before=partition.first_row - 1, notices=table.context.notices)


def _work_on(readers: list[_ReadGroup], work: Callable[[list[Table], int], Result], partition: Partition) -> Result:
    return work([read(partition) for read in readers], partition.first_row - 1)
