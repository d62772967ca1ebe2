"""The training rows that a version kept: as one table, or a row group at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TypeAlias

from betaline.datasets.access import DataAccess, StoredVersion
from betaline.datasets.frames import scoring_frame
from betaline.datasets.manifests import columns_as_fitted, shared_dataset
from betaline.datasets.partitions import should_stream
from betaline.datasets.streaming import TypedGroups
from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import ColumnNeeds, Frame
from betaline.engine.models.model import Model
from betaline.errors import ConflictError, InvalidInputError, UnavailableError
from betaline.tables.batches import arrow_table
from betaline.tables.context import Context, ReadLimits, ReadOptions
from betaline.tables.formats.arrow import as_damage, read_own_parquet
from betaline.tables.table import Table

_Groups: TypeAlias = tuple[list[int], Callable[[int], Table]]  # the rows of each, and a way to read one by its number


@dataclass(frozen=True)
class _KeptGroup:
    number: int
    first_row: int
    rows: int


@contextmanager
def kept_table(access: DataAccess, stored: StoredVersion, advice: str) -> Iterator[Table]:
    """Any fault in reading it is a conflict. `advice` says what the caller can do without it."""
    context = _kept_context(access)
    stored = _as_it_stands(access, stored)
    with _as_damaged_data(access, stored, advice) as key:
        if stored.version.shared_files:
            dataset = shared_dataset(access.store, stored.version, context)
            yield columns_as_fitted(dataset, stored.model, context)
        else:
            with access.store.files.open(key) as file:
                yield read_own_parquet(file, context)


def kept_dataset(access: DataAccess, stored: StoredVersion, advice: str, *, with_target: bool = False) -> Dataset:
    """The model's inputs, or all the columns of its fit, in which the rows that passed its `where` are eligible."""
    stored = _as_it_stands(access, stored)
    model = stored.model
    where = model.recipe.where
    with_target = with_target or where is not None  # it tells a row that lacks its inputs from one that was erased
    with kept_table(access, stored, advice) as table:
        needs = model.recipe.needs if with_target else model.needs
        names = table.found([*needs.types, *(where.columns if where else ())])
        if not (names and should_stream(access, [model], where, table.rows, len(names))):
            return Dataset.of(kept_frame(table, model, with_target=with_target))
        in_groups = _shared_groups if stored.version.shared_files else _copied_groups
        groups, table_of = in_groups(access, stored, names)

    def read_group(_: ColumnNeeds, group: _KeptGroup) -> Frame:
        with _as_damaged_data(access, stored, advice):
            return kept_frame(table_of(group.number), model, with_target=with_target)

    first_rows = accumulate(groups, initial=1)
    return Dataset([_KeptGroup(number, next(first_rows), rows) for number, rows in enumerate(groups)], read_group)


def kept_frame(table: Table, model: Model, *, with_target: bool = False) -> Frame:
    """Of kept rows. A row with no value at all was erased, and is not eligible even if a filter such as is_missing(x)
    would now pass it.
    """
    frame = scoring_frame(table, model, with_target=with_target, where=model.recipe.where)
    if frame.eligible is None:
        return frame
    is_erased = frame.eligible.copy()
    for name in table.names:
        if not is_erased.any():
            return frame
        if name not in model.recipe.ordering.columns and (name in frame.numbers or name in frame.categories):
            is_erased &= frame.missing(name)
    return replace(frame, eligible=frame.eligible & ~is_erased)


def _as_it_stands(access: DataAccess, stored: StoredVersion) -> StoredVersion:
    """Erasure may have moved its rows since it was loaded."""
    return replace(stored, version=access.store.registry.resolve(stored.version.ref))


def _shared_groups(access: DataAccess, stored: StoredVersion, names: list[str]) -> _Groups:
    model = stored.model
    dataset = shared_dataset(access.store, stored.version, _kept_context(access))
    whole = dataset.stored.whole(dataset.groups)
    reader = TypedGroups.for_filter(access, dataset, model.recipe.where, model.needs.types, whole)

    def table_of(number: int) -> Table:
        return reader.table(names, dataset.groups[number])

    return [group.rows for group in dataset.groups], table_of


def _copied_groups(access: DataAccess, stored: StoredVersion, names: list[str]) -> _Groups:
    from pyarrow.parquet import ParquetFile

    key = str(stored.version.data_key)
    with access.store.files.open(key) as file:
        footer = ParquetFile(file).metadata

    def table_of(number: int) -> Table:
        context = _kept_context(access)
        with access.store.files.open(key) as file, as_damage(context):
            parquet = ParquetFile(file, metadata=footer, page_checksum_verification=True, pre_buffer=False)
            return arrow_table(parquet.read_row_group(number, names, use_threads=False), names, context)

    return [footer.row_group(number).num_rows for number in range(footer.num_row_groups)], table_of


@contextmanager
def _as_damaged_data(access: DataAccess, stored: StoredVersion, advice: str) -> Iterator[str]:
    """Gives the key of the kept rows."""
    version = stored.version
    if version.data_key is None:
        detail = f"{version.ref} has no kept data: it was imported, too large, or had keep_data=false. {advice}"
        raise ConflictError("data_not_kept", detail)
    try:
        yield version.data_key
    except (OSError, InvalidInputError, ConflictError) as error:
        if access.store.registry.resolve(version.ref).data_key != version.data_key:  # or it may have been deleted
            raise UnavailableError("dataset_busy", f"The kept rows of {version.ref} were moved. Try again.") from error
        raise ConflictError("data_damaged", f"The kept data of {version.ref} cannot be read. {advice}") from error


def _kept_context(access: DataAccess) -> Context:
    return Context("data", ReadOptions(limits=ReadLimits(max_memory_bytes=access.settings.max_memory_bytes)))
