"""Cut a model's kept rows down to what it used, once they lie in files that no dataset has any more.

A fit only notes which of a dataset's files it read. When the dataset lets go of one, this copies the model's columns
out of it, with no value in the rows that the fit left out. Every row keeps its place, and those that were dropped are
counted first, so diagnostics and drift stay as they were. Versions that used the same cells of a file share one copy.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.datasets.access import DataAccess, StoredVersion
from betaline.datasets.erased_counts import count_before_erasure, fitted_selection
from betaline.datasets.kept import Kept
from betaline.datasets.layout import DatasetLayout
from betaline.datasets.manifests import shared_dataset, write_manifest
from betaline.datasets.parts import file_facts, parquet_writer
from betaline.datasets.rows import kept_frames
from betaline.datasets.stored import open_dataset
from betaline.engine.data.frame import ColumnNeeds, Frame
from betaline.engine.data.timeline import Timeline
from betaline.engine.formula.variables import lags_in
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Bools, Ints
from betaline.errors import BetalineError, NotFoundError, UnavailableError
from betaline.schemas.documents import ModelDocument
from betaline.store.catalog import Part
from betaline.store.registry import ROW_COUNTS, KeptFiles, Version
from betaline.store.retired import ERASED
from betaline.tables.context import Cells, Context, ReadOptions
from betaline.tables.formats.arrow import read_own_parquet
from betaline.tables.table import Table

Usage = dict[str, Bools]  # for each column that a model read, the rows in which it did
_ReadModel = Callable[[Version], tuple[ModelDocument, Model, int]]


class Eraser:
    def __init__(self, access: DataAccess, read_model: _ReadModel) -> None:
        self._read_model = read_model
        self._access = access
        self._settled: object = None
        self._checked: set[str] = set()  # the keys of copies that hold nothing to erase
        self._failed: set[str] = set()  # of the kept rows whose failure has been told

    def run(self, on_failure: Callable[[Version, Exception], None]) -> None:
        """One round, which any number of workers may make at once. A version that fails is tried again in the next."""
        store = self._access.store
        store.remove_retired(self._access.settings.replaced_seconds)
        store.database.scrub()
        state = store.trail.page(None, None, 1), {marker.key for marker in store.retired.markers()}
        if state != self._settled:  # a large registry is not read again until something has changed
            self._settled = state if self._trim(on_failure) else None

    def _trim(self, on_failure: Callable[[Version, Exception], None]) -> bool:
        """Whether no version failed."""
        store, is_done = self._access.store, True
        versions = store.registry.with_kept_rows()
        unowned = store.unowned({key for version in versions for key in version.shared_files})
        changes = []
        with _Round(self._access, self._read_model, unowned) as writer:
            for version in versions:
                try:
                    if unowned & version.shared_files.keys():
                        changes.append((version, writer.trim_shared(version)))
                    elif not version.shared_files and version.data_key not in self._checked:
                        if kept := writer.trim_copy(version):
                            changes.append((version, kept))
                        else:
                            self._checked.add(str(version.data_key))
                except UnavailableError:
                    raise
                except (BetalineError, OSError, pa.ArrowException) as error:
                    is_done = False
                    with suppress(NotFoundError):  # deleted meanwhile
                        key = str(version.data_key)
                        if key not in self._failed and store.registry.resolve(version.ref).data_key == key:
                            self._failed.add(key)
                            on_failure(version, error)
            if changes:
                freed = store.registry.swap_kept_rows(changes)
                store.retired.add((key for key in freed if key in unowned or not key.startswith("datasets/")), ERASED)
        return is_done


class _Round(ExitStack):
    """Writes the copies. Those that no version names by its end are deleted."""

    def __init__(self, access: DataAccess, read_model: _ReadModel, unowned: set[str]) -> None:
        super().__init__()
        self._read_model = read_model
        self._access = access
        self._store = access.store
        self._unowned = unowned
        self._copies: dict[tuple[str, bytes], Part] = {}
        self._written: list[str] = []
        self.callback(lambda: self._store.release(self._written))

    def trim_shared(self, version: Version) -> KeptFiles:
        stored = StoredVersion(version, *self._read_model(version)[:2])
        dataset = shared_dataset(self._store, version, Context("data", ReadOptions()))
        usage = self._usage(stored, dataset.stored.whole(dataset.groups))
        counts = self._counts(stored)
        parts, start = [], 0
        for part in dataset.parts:
            stop = start + sum(part.summary["groups"])
            if part.data_key in self._unowned:
                own = {name: rows[start:stop] for name, rows in usage.items()}
                parts.append(self._copy_of(part, own))
            else:
                parts.append(replace(part, summary=part.summary | {"layout": _layout_for(part, usage)}))
            start = stop
        key = self._new_key("json")
        return KeptFiles(key, write_manifest(self._store, key, replace(dataset, parts=parts)), counts)

    def trim_copy(self, version: Version) -> KeptFiles | None:
        """A fit makes its own copy of its columns, with every row, if the dataset changes while it runs."""
        from pyarrow.parquet import ParquetFile

        document, model, _ = self._read_model(version)
        if document.source is None or _used_every_row(model):
            return None
        stored = StoredVersion(version, document, model)
        with self._store.files.open(str(version.data_key)) as file:
            table = read_own_parquet(file, Context("data", ReadOptions()))
            usage = self._usage(stored, table)
            cells = ParquetFile(file, page_checksum_verification=True).read()
        kept = _blanked(cells, usage)
        if all(old.null_count == new.null_count for old, new in zip(cells.select(list(usage)), kept, strict=True)):
            return None
        counts, key = self._counts(stored), self._new_key("parquet")
        with self._store.files.writing(key) as path:
            _write([kept], path)
        return KeptFiles(key, {}, counts)

    def _usage(self, stored: StoredVersion, table: Table) -> Usage:
        """By the table's own names."""
        names = table.found(stored.model.recipe.needs.types)
        if _used_every_row(stored.model):
            return dict.fromkeys(names, np.broadcast_to(True, table.rows))
        rows = kept_frames(self._access, Kept(stored), with_target=True)
        used, timelines = zip(*rows.map(ColumnNeeds(), partial(_rows_read, stored.model)), strict=True)
        usage, timeline = dict.fromkeys(names, np.concatenate(used)), timelines[0]
        if timeline is not None and timeline.time is not None:  # then the rows came as one frame
            (time,) = table.found([timeline.time])
            usage[time] = _with_every_period(usage[time], timeline.periods)
        elif timeline is not None:  # a row's place among those of its series is then its period
            in_use = np.isin(timeline.series, timeline.series[used[0]])
            usage |= dict.fromkeys(table.found(timeline.panel), in_use)
        return usage

    def _counts(self, stored: StoredVersion) -> dict[str, Any] | None:
        """Only the first erasure finds the dropped rows whole."""
        if ROW_COUNTS in stored.version.summary or not (stored.model.rows and stored.model.rows.dropped):
            return None
        return count_before_erasure(stored.model, kept_frames(self._access, Kept(stored), with_target=True))

    def _copy_of(self, part: Part, usage: Usage) -> Part:
        layout = _layout_for(part, usage)
        usage = {name: usage[name] for name in layout["types"]}
        digest = hashlib.sha256(repr(list(usage)).encode())
        for rows in usage.values():
            digest.update(np.packbits(rows).data)
        if (known := (part.data_key, digest.digest())) not in self._copies:
            key = self._new_key("parquet")
            with self._store.files.writing(key) as path:
                _write(self._groups(part, usage), path)
                summary = part.summary | {"layout": layout, "sha256": file_facts(path)["sha256"]}
            self._copies[known] = replace(part, summary=summary, data_key=key)
        return self._copies[known]

    def _groups(self, part: Part, usage: Usage) -> Iterator[pa.Table]:
        dataset = open_dataset(self._store, [part], "data", ReadOptions())
        for group in dataset.groups:
            cells = dataset.stored.read([group], list(usage), dataset.stored.context())
            own = {name: rows[group.first_row - 1 :][: group.rows] for name, rows in usage.items()}
            yield _blanked(cells, own) if usage else pa.table({"": pa.nulls(group.rows)})

    def _new_key(self, suffix: str) -> str:
        self._written.append(self._store.new_key("training", suffix))
        return self._written[-1]


def _used_every_row(model: Model) -> bool:
    return model.rows is None or not (model.rows.dropped or model.rows.filtered)


def _rows_read(model: Model, frame: Frame) -> tuple[Bools, Timeline | None]:
    """Those that were fitted, and the earlier ones that their lags reach; and the order, if the fit followed it."""
    recipe = model.recipe
    fitted = fitted_selection(model, frame).used
    conditions = [] if recipe.where is None else [recipe.where.condition]
    rows = fitted.copy()
    for lag in range(1, max(lags_in([*recipe.specification.right_side, *conditions]), default=0) + 1):
        earlier = frame.lagged(np.arange(frame.rows), lag, -1)[fitted]
        rows[earlier[earlier >= 0]] = True
    return rows, frame.timeline if recipe.follows_order else None


def _with_every_period(rows: Bools, periods: Ints) -> Bools:
    """A period between those in use counts as a gap, so one row must still show its time."""
    distinct, firsts = np.unique(periods, return_index=True)
    in_use = periods[rows]
    more = rows.copy()
    more[firsts[(distinct > in_use.min()) & (distinct < in_use.max()) & ~np.isin(distinct, in_use)]] = True
    return more


def _layout_for(part: Part, names: Iterable[str]) -> dict[str, Any]:
    return vars(DatasetLayout(**part.summary["layout"]).only(set(names)))


def _blanked(cells: pa.Table, usage: Usage) -> pa.Table:
    """Only these columns, and null in the rows that were not used."""

    def kept(column: Cells, rows: Bools) -> Cells:
        column = column if rows.all() else column.take(pa.array(np.arange(len(rows)), mask=~rows))
        return _without_unused_levels(column.combine_chunks()) if pa.types.is_dictionary(column.type) else column

    return pa.table({name: kept(cells[name], rows) for name, rows in usage.items()})


def _without_unused_levels(cells: pa.DictionaryArray) -> pa.DictionaryArray:
    """Parquet would write the whole dictionary."""
    used = pc.unique(cells.indices.drop_null()).sort()
    indices = pc.index_in(cells.indices, used).cast(cells.type.index_type)
    return pa.DictionaryArray.from_arrays(indices, cells.dictionary.take(used), ordered=cells.type.ordered)


def _write(groups: Iterable[pa.Table], target: Path) -> None:
    """Each as a row group of its own."""
    with ExitStack() as stack:
        writer = None
        for group in groups:
            writer = writer or stack.enter_context(parquet_writer(target, group.schema))
            writer.write_table(group, row_group_size=len(group))
