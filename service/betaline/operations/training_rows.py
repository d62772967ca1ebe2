"""A fit's rows: held in memory, or streamed from a stored dataset."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from betaline.engine.data.dataset import Dataset, in_partition
from betaline.engine.data.frame import Categorical, ColumnNeeds, Frame, level_name
from betaline.engine.models.fit import fit
from betaline.engine.models.model import Model
from betaline.engine.models.recipe import Recipe
from betaline.engine.numerics.threads import each
from betaline.errors import InvalidInputError, invalid, over_limit
from betaline.operations.allocator import keep_freed_memory
from betaline.operations.frames import FrameDigest, frame_sha256, frame_table, read_frame
from betaline.operations.row_groups import OpenDataset
from betaline.operations.services import Services
from betaline.tables.column_types import InferredType, TypedColumn, count_texts, padded, representative_sample
from betaline.tables.columns import Column
from betaline.tables.stored import RowGroup, StoredTable
from betaline.tables.table import Table, check_name_lengths

# A fit in memory, or diagnostics, take up to this many times the size of the columns.
_WORKING_COPIES = 3


def training_rows(
    services: Services, recipe: Recipe, table: Table, dataset: OpenDataset | None
) -> "RowsInMemory | StreamedRows":
    check_name_lengths(recipe.specification.columns, table.context.name)
    settings = services.settings
    names = table.found(recipe.needs.types)
    size = 8 * table.rows * len(names)
    fits_in_memory = size * _WORKING_COPIES <= settings.max_memory_bytes
    is_large = size >= settings.stream_from_bytes or not fits_in_memory
    if dataset is not None and (reason := recipe.streaming_obstacle) and not fits_in_memory:
        what = f"With {reason} a dataset cannot be streamed, and this one would need {size * _WORKING_COPIES} bytes"
        advice = "The linear, logistic, softmax and Poisson families stream, without lags, words, hac or selection."
        raise over_limit("cannot_stream", what, settings.max_memory_bytes, "max_memory_bytes", advice)
    if dataset is None or recipe.streaming_obstacle or not (is_large or services.cluster):
        return RowsInMemory(services, recipe, read_frame(table, recipe.needs))
    reader = _Reader(dataset.stored, _infer_types(services, recipe, dataset, names, table))
    return StreamedRows(
        services,
        recipe,
        reader,
        dataset,
        fits_in_memory,
        always_hashed=not (is_large and services.cluster),
    )


class RowsInMemory:
    def __init__(self, services: Services, recipe: Recipe, frame: Frame) -> None:
        self._services = services
        self._recipe = recipe
        self._frame = frame
        self._sha256: str | None = None

    def identity(self) -> str:
        """Tells these rows from others, before they are fitted. It is their SHA-256."""
        self._sha256 = self._sha256 or frame_sha256(self._frame)
        return self._sha256

    def keeping(self, asked: bool | None) -> bool:
        return self._services.settings.keep_data if asked is None else asked

    def train(self) -> Model:
        return fit(self._recipe.specification, self._frame, self._recipe.method, self._services.fit_limits)

    def write(self, path: Path) -> None:
        frame_table(self._frame).write_parquet(path, declare_complete=True)


@dataclass(frozen=True)
class _Reader:
    stored: StoredTable
    inferred_types: Mapping[str, InferredType]

    def __call__(self, needs: ColumnNeeds, group: RowGroup) -> Frame:
        raw = self.stored.row_group(group, self.stored.whole([group]).found(needs.types))

        def build(name: str) -> Column:
            return (
                TypedColumn(raw.column(name), self.inferred_types[name])
                if name in self.inferred_types
                else raw.column(name)
            )

        frame = read_frame(Table(raw.names, raw.rows, build, raw.context), needs)
        return replace(frame, notices=raw.context.notices)


@dataclass(frozen=True)
class StreamedRows:
    """As `RowsInMemory`. A hash needs the rows in order on one machine, so a large fit on a cluster may go without."""

    services: Services
    recipe: Recipe
    read: _Reader
    dataset: OpenDataset
    fits_in_memory: bool
    always_hashed: bool
    digest: FrameDigest = field(default_factory=FrameDigest)

    def identity(self) -> str:
        return self.dataset.identity

    def keeping(self, asked: bool | None) -> bool:
        if asked and not self.fits_in_memory:
            detail = "These rows are too many to diagnose (BETALINE_MAX_MEMORY_BYTES), so `keep_data` cannot be true."
            raise invalid("option_not_applicable", detail, field="keep_data")
        return self.fits_in_memory and (self.services.settings.keep_data if asked is None else asked)

    def train(self) -> Model:
        keep_freed_memory()
        witness = None if self.services.cluster else self.digest.add
        dataset = Dataset(self.dataset.groups, self.read, self.services.run, witness=witness)
        return fit(self.recipe.specification, dataset, self.recipe.method, self.services.fit_limits)

    def sha256(self, *, is_kept: bool) -> str | None:
        """Once they are fitted. A local fit has hashed the rows on its first pass."""
        if not (is_kept or self.always_hashed):
            return None
        if self.services.cluster:
            for frame in self._frames():
                self.digest.add(frame)
        return self.digest.sha256()

    def write(self, path: Path) -> None:
        from pyarrow.parquet import ParquetWriter

        writer = None
        with ExitStack() as stack:
            for frame in self._frames():
                table = _evenly_typed(frame)
                options = {"use_dictionary": list(frame.categories), "write_page_checksum": True}
                writer = writer or stack.enter_context(ParquetWriter(path, table.schema, **options))
                writer.write_table(table)

    def _frames(self) -> Iterator[Frame]:
        return each(partial(self.read, self.recipe.needs), self.dataset.groups)


def _evenly_typed(frame: Frame) -> Any:
    """Levels go by their names, since the type of labels can differ from one row group to the next."""
    levels = {
        name: pa.array(map(level_name, column.labels), pa.string()).take(pa.array(column.codes, mask=column.codes < 0))
        for name, column in frame.categories.items()
    }
    return pa.table(levels | {name: pa.array(values, from_pandas=True) for name, values in frame.numbers.items()})


def _infer_types(
    services: Services, recipe: Recipe, dataset: OpenDataset, names: list[str], whole: Table
) -> dict[str, InferredType]:
    """Judge each text column by all of its cells. Warnings about them go to `whole`."""
    stored, most = dataset.stored, 4 * services.settings.max_levels + 1  # a level may be spelt in several ways
    counts: dict[str, Counter[str]] = {name: Counter() for name in names if stored.layout.holds_text(name)}
    if not counts:
        return {}
    for found in services.run(partial(_count_texts, stored, list(counts), most), dataset.groups):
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
        frame = read_frame(Table(whole.names, rows, build, context), recipe.needs)
    except InvalidInputError as error:
        if (name := error.faults[0].column) in texts and error.faults[0].row:  # find it in the real rows
            list(services.run(partial(in_partition, partial(_read_numbers, stored, name)), dataset.groups))
        raise
    numeric = set(map(whole.find, frame.numbers))
    inferred_types = {name: InferredType("number", {}) for name in counts}
    for spelling, column in frame.categories.items():
        if (name := whole.find(spelling)) in counts:
            services.fit_limits.check_levels(spelling, most if len(counts[name]) >= most else 0)
            labels = dict(zip(counts[name], Categorical(column.codes, column.labels).values(), strict=False))
            inferred_types[name] = InferredType("number" if name in numeric else "category", labels)
    return inferred_types


def _count_texts(stored: StoredTable, names: list[str], most: int, group: RowGroup) -> list[dict[str, int]]:
    table = stored.row_group(group, names)
    return [count_texts(table.column(name).arrow(), most) for name in names]


def _read_numbers(stored: StoredTable, name: str, group: RowGroup) -> None:
    stored.row_group(group, [name]).column(name).numbers()
