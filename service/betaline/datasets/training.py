"""A fit's rows: held in memory, or streamed from a stored dataset."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from betaline.datasets.access import DataAccess
from betaline.datasets.digests import FrameDigest, frame_sha256
from betaline.datasets.frames import frame_table, kept_times, read_frame
from betaline.datasets.rows import WORKING_COPIES, Rows, should_stream
from betaline.datasets.stored import OpenDataset
from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import Frame, level_name
from betaline.engine.families import families
from betaline.engine.formula.syntax import Symbol
from betaline.engine.models.fit import fit
from betaline.engine.models.model import Model
from betaline.engine.models.recipe import Recipe
from betaline.errors import invalid, over_limit
from betaline.runtime.allocator import keep_freed_memory
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.threads import each
from betaline.tables.table import check_name_lengths

_WORKING_COLUMNS = 16  # of the fit's own, which matter where the table is narrow
_GATHERED_FROM_BYTES = 2**25  # a smaller design is built once, and kept


def training_rows(rows: Rows, recipe: Recipe) -> "RowsInMemory | StreamedRows":
    """Read the columns that the recipe needs or, of a large dataset, prepare to stream them."""
    access, table, dataset = rows.access, rows.table, rows.dataset
    check_name_lengths(recipe.specification.columns, table.context.name)
    settings = access.settings
    names = table.found(recipe.needs.types)
    size = 8 * table.rows * len(names)
    fits_in_memory = size * WORKING_COPIES <= settings.max_memory_bytes
    is_large = should_stream(settings, table.rows, len(names), _WORKING_COLUMNS)
    if dataset is not None and (reason := recipe.streaming_obstacle) and not fits_in_memory:
        what = f"With {reason} a dataset cannot be streamed, and this one would need {size * WORKING_COPIES} bytes"
        streaming = ", ".join(name for name, family in families().items() if family.streams)
        advice = f"Fit without that, or on fewer rows. These families stream: {streaming}."
        raise over_limit("cannot_stream", what, settings.max_memory_bytes, "max_memory_bytes", advice)
    digests = {} if dataset is None else dataset.column_digests
    if dataset is None or recipe.streaming_obstacle or not (is_large or access.cluster):
        side_by_side = dataset is not None and _is_worth_gathering(recipe, dataset, names, size)
        reserve_memory("columns side by side", size * side_by_side)
        return RowsInMemory(access, recipe, read_frame(table, recipe.needs, side_by_side=side_by_side), digests)
    dataset.reserve_for_sweeps(len(names))
    return StreamedRows(
        access,
        recipe,
        rows.columns(recipe.needs, stream=True),
        dataset,
        fits_in_memory,
        always_hashed=not (is_large and access.cluster),
        digest=FrameDigest(digests),
    )


def _is_worth_gathering(recipe: Recipe, dataset: OpenDataset, names: list[str], size: int) -> bool:
    """Whether the design is the stored numbers as they stand, which each of many sweeps would otherwise copy."""
    family, specification = recipe.family, recipe.specification
    iterates = family.likelihood and not family.glm(recipe.options).quadratic
    is_plain = all(len(term) == 1 and isinstance(term[0], Symbol) for term in specification.terms)
    are_numbers = all(map(dataset.stored.layout.holds_numbers, names))
    return size >= _GATHERED_FROM_BYTES and iterates and specification.intercept and is_plain and are_numbers


class RowsInMemory:
    def __init__(self, access: DataAccess, recipe: Recipe, frame: Frame, column_digests: dict[str, str]) -> None:
        self._access = access
        self._recipe = recipe
        self._frame = frame
        self._column_digests = column_digests
        self._sha256: str | None = None

    def identity(self) -> str:
        """Tells these rows from others, before they are fitted. It is their SHA-256."""
        self._sha256 = self._sha256 or frame_sha256(self._frame, self._column_digests)
        return self._sha256

    def keeping(self, asked: bool | None) -> bool:
        return self._access.settings.keep_data if asked is None else asked

    def partitions(self) -> Dataset:
        return Dataset.of(self._frame)

    def train(self) -> Model:
        return fit(self._recipe.specification, self._frame, self._recipe.method, self._access.fit_limits)

    def write(self, path: Path) -> None:
        frame_table(self._frame).write_parquet(path, declare_complete=True)


@dataclass(frozen=True)
class StreamedRows:
    """As `RowsInMemory`. A hash needs the rows in order on one machine, so a large fit on a cluster may go without."""

    access: DataAccess
    recipe: Recipe
    rows: Dataset
    dataset: OpenDataset
    fits_in_memory: bool
    always_hashed: bool
    digest: FrameDigest

    def identity(self) -> str:
        return self.dataset.identity

    def keeping(self, asked: bool | None) -> bool:
        if asked and not self.fits_in_memory:
            detail = "These rows are too many to diagnose (BETALINE_MAX_MEMORY_BYTES), so `keep_data` cannot be true."
            raise invalid("option_not_applicable", detail, field="keep_data")
        return self.fits_in_memory and (self.access.settings.keep_data if asked is None else asked)

    def partitions(self) -> Dataset:
        return self.rows

    def train(self) -> Model:
        keep_freed_memory()
        witness = None if self.access.cluster else self.digest.add
        dataset = replace(self.partitions(), witness=witness)
        return fit(self.recipe.specification, dataset, self.recipe.method, self.access.fit_limits)

    def sha256(self, *, is_kept: bool) -> str | None:
        """The rows' hash. Call it after `train`, since a local fit hashes the rows on its first pass."""
        if not (is_kept or self.always_hashed):
            return None
        if self.access.cluster:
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
        return each(partial(self.rows.read, self.recipe.needs), self.dataset.groups)


def _evenly_typed(frame: Frame) -> Any:
    """Levels go by their names, since the type of labels can differ from one row group to the next."""
    levels = {
        name: pa.array(map(level_name, column.labels), pa.string()).take(pa.array(column.codes, mask=column.codes < 0))
        for name, column in frame.categories.items()
    }
    numbers = {**frame.numbers, **kept_times(frame)}
    return pa.table(levels | {name: pa.array(values, from_pandas=True) for name, values in numbers.items()})
