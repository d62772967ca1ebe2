"""The training rows that a version kept: as one table, or a row group at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TypeAlias

from betaline.datasets.access import DataAccess, StoredVersion
from betaline.datasets.frames import scoring_frame
from betaline.datasets.manifests import columns_as_fitted, shared_dataset
from betaline.datasets.streaming import GroupReader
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


@dataclass(frozen=True)
class Kept:
    """The training rows that a version kept. If they cannot be read, `advice` says what the caller can do instead."""

    stored: StoredVersion
    advice: str = ""

    def refreshed(self, access: DataAccess) -> "Kept":
        """With the version as the registry has it now, since erasure may have moved its rows after it was loaded."""
        version = access.store.registry.resolve(self.stored.version.ref)
        return replace(self, stored=replace(self.stored, version=version))

    @contextmanager
    def table(self, access: DataAccess) -> Iterator[Table]:
        context, stored = _kept_context(access), self.stored
        with _as_damaged_data(access, stored, self.advice) as key:
            if stored.version.shared_files:
                dataset = shared_dataset(access.store, stored.version, context)
                yield columns_as_fitted(dataset, stored.model, context)
            else:
                with access.store.files.open(key) as file:
                    yield read_own_parquet(file, context)

    def row_groups(
        self, access: DataAccess, names: list[str], frame_of: Callable[[Table], Frame]
    ) -> tuple[list[_KeptGroup], Callable[[ColumnNeeds, _KeptGroup], Frame]]:
        """Returns the row groups, and a function that reads the named columns of one."""
        in_groups = _shared_groups if self.stored.version.shared_files else _copied_groups
        sizes, table_of = in_groups(access, self.stored, names)

        def read(_: ColumnNeeds, group: _KeptGroup) -> Frame:
            with _as_damaged_data(access, self.stored, self.advice):
                return frame_of(table_of(group.number))

        first_rows = accumulate(sizes, initial=1)
        return [_KeptGroup(number, next(first_rows), rows) for number, rows in enumerate(sizes)], read


def kept_frame(table: Table, model: Model, *, with_target: bool = False) -> Frame:
    """Read kept rows for their model.

    A row with no value at all was erased. It is not eligible, even if a filter such as is_missing(x) would now pass it.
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


def _shared_groups(access: DataAccess, stored: StoredVersion, names: list[str]) -> _Groups:
    model = stored.model
    dataset = shared_dataset(access.store, stored.version, _kept_context(access))
    whole = dataset.stored.whole(dataset.groups)
    reader = GroupReader.for_filter(access, dataset, model.recipe.where, model.needs.types, whole)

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
        detail = (
            f"{version.ref} has no kept data: it was imported, combined, too large, or had keep_data=false. {advice}"
        )
        raise ConflictError("data_not_kept", detail)
    try:
        yield version.data_key
    except (OSError, InvalidInputError, ConflictError) as error:
        if access.store.registry.resolve(version.ref).data_key != version.data_key:  # or it may have been deleted
            raise UnavailableError("dataset_busy", f"The kept rows of {version.ref} were moved. Try again.") from error
        raise ConflictError("data_damaged", f"The kept data of {version.ref} cannot be read. {advice}") from error


def _kept_context(access: DataAccess) -> Context:
    return Context("data", ReadOptions(limits=ReadLimits(max_memory_bytes=access.settings.max_memory_bytes)))
