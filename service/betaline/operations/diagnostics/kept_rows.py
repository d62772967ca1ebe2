"""The training rows that a version kept: as one table, or a row group at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import IO

from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import ColumnNeeds, Frame
from betaline.errors import ConflictError, InvalidInputError
from betaline.operations.diagnostics.stretches import should_stream
from betaline.operations.frames import scoring_frame
from betaline.operations.services import Services, StoredModel
from betaline.tables.batches import arrow_table
from betaline.tables.binary import as_damage, read_own_parquet
from betaline.tables.context import Context, ReadLimits, ReadOptions


@dataclass(frozen=True)
class _KeptGroup:
    number: int
    first_row: int
    rows: int


@contextmanager
def kept_file(services: Services, stored: StoredModel, advice: str) -> Iterator[IO[bytes]]:
    """Any fault in reading it is a conflict. `advice` says what the caller can do without it."""
    version = stored.version
    if version.data_key is None:
        detail = f"{version.ref} has no kept data: it was imported, too large, or had keep_data=false. {advice}"
        raise ConflictError("data_not_kept", detail)
    try:
        with services.store.files.open(version.data_key) as file:
            yield file
    except (OSError, InvalidInputError) as error:
        services.store.registry.resolve(version.ref)  # it may just have been deleted
        raise ConflictError("data_damaged", f"The kept data of {version.ref} cannot be read. {advice}") from error


def kept_context(services: Services) -> Context:
    return Context("data", ReadOptions(limits=ReadLimits(max_memory_bytes=services.settings.max_memory_bytes)))


def kept_dataset(services: Services, stored: StoredModel, advice: str) -> Dataset:
    """The model's inputs, in which the rows that passed its own `where` are eligible."""
    from pyarrow.parquet import ParquetFile

    model = stored.model
    where = model.recipe.where

    def read_group(_: ColumnNeeds, group: _KeptGroup) -> Frame:
        context = kept_context(services)
        with kept_file(services, stored, advice) as file, as_damage(context):
            parquet = ParquetFile(file, metadata=footer, page_checksum_verification=True, pre_buffer=False)
            data = parquet.read_row_group(group.number, names, use_threads=False)
            return scoring_frame(arrow_table(data, names, context), model, where=where)

    with kept_file(services, stored, advice) as file:
        table = read_own_parquet(file, kept_context(services))
        names = table.found([*model.needs.types, *(where.columns if where else ())])
        if not (names and should_stream(services, [model], where, table.rows, len(names))):
            return Dataset.of(scoring_frame(table, model, where=where))
        footer = ParquetFile(file).metadata
    sizes = [footer.row_group(number).num_rows for number in range(footer.num_row_groups)]
    first_rows = accumulate(sizes, initial=1)
    groups = [_KeptGroup(number, next(first_rows), rows) for number, rows in enumerate(sizes)]
    return Dataset(groups, read_group)
