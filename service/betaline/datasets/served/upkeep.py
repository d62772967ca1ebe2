"""Keep a record small: merge its small files, let old rows expire, and erase those of given ids.

Files never change. Each of these writes a new file, and swaps it in unless another worker has replaced the old ones.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.datasets.served.files import AT, BATCH, KEY, FileReader, common_types, is_small, write_file
from betaline.datasets.served.ids import scrambled
from betaline.datasets.served.joining import found_in
from betaline.errors import DatasetFileError, NotFoundError
from betaline.store import Store
from betaline.store.served import DAY_SECONDS, SERVED, Record, Recording, ServedFile
from betaline.tables.context import Bools, Ints

_FULL_BYTES = 2**25
_FULL_CELLS = 16_000_000
_FEWEST_MERGED = 4  # while rows still arrive
_IDLE_SECONDS = 5
_EXPIRY_SECONDS = 3600

_Choice: TypeAlias = Callable[[pa.Table], Bools]


class Upkeep:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reader = FileReader(store.files.location)
        self._expired: dict[str, tuple[float, float]] = {}  # by record: under how many days, and when

    def run(self, on_damage: Callable[[str, Exception], object]) -> None:
        """One round over every record."""
        for name in self._store.records.names():
            try:
                self._tidy(name)
            except NotFoundError:  # the model has just been deleted
                continue
            except DatasetFileError as error:
                if self._store.has_file(error.key):
                    on_damage(name, error)

    def erase(self, name: str, keys: Ints) -> dict[str, int]:
        """Erase all that has these sorted keys from the files, and count the rows and outcomes that went."""
        store = self._store
        store.records.begin_erasure(name, scrambled(keys).tolist())
        counts = {"rows": 0, "outcomes": 0}
        clean: set[str] = set()
        first = store.records.get(name).recording
        last_batch = first.batches if first else 0
        while files := [
            file for file in store.records.get(name).files if file.data_key not in clean and file.number <= last_batch
        ]:
            for file in files:
                try:
                    has_any = found_in(keys, self._reader.integers([file], KEY))[0].any()
                    new = self._rewrite([file], partial(_lacks_keys, keys), erasing=True) if has_any else [file]
                except DatasetFileError:
                    if store.has_file(file.data_key):
                        raise
                    continue
                if new is not None:
                    counts[file.kind] += file.rows - sum(each.rows for each in new)
                    clean |= {each.data_key for each in new}
        store.erase(SERVED + name, ())
        return counts

    def _tidy(self, name: str) -> None:
        record = self._store.records.get(name)
        if (recording := record.recording) is None:
            return
        self._store.records.forget_old(recording)
        days, when = self._expired.get(recording.id, (0, 0))
        if days != recording.days or time.time() - when > min(_EXPIRY_SECONDS, days * DAY_SECONDS / 24):
            self._expired[recording.id] = recording.days, time.time()
            self._expire(record, recording)
            record = self._store.records.get(name)
        for run in (*_runs_to_merge(record.rows), *_runs_to_merge(record.outcomes)):
            self._rewrite(run)

    def _expire(self, record: Record, recording: Recording) -> None:
        """An outcome stays for as long as a row has its id, however long ago it was received."""
        cutoff = recording.cutoff
        for file in record.rows:
            if file.summary["newest"] < cutoff:
                self._swap([file], [])
            elif file.summary["oldest"] < cutoff:
                self._rewrite([file], partial(_is_since, cutoff))
        if not (old := [file for file in record.outcomes if file.summary["oldest"] < cutoff]):
            return
        served = self._reader.integers(self._store.records.get(record.name).rows, KEY)
        served.sort()

        def stays(table: pa.Table) -> Bools:
            return np.asarray(_is_since(cutoff, table) | ~_lacks_keys(served, table))

        for file in old:
            types = {name: file.types[name] for name in (AT, KEY)}
            if not all(stays(table).all() for table in self._reader.groups([file], types)):
                self._rewrite([file], stays)

    def _rewrite(
        self, old: Sequence[ServedFile], keeps: _Choice | None = None, *, erasing: bool = False
    ) -> list[ServedFile] | None:
        """Write the files as one, with the rows that it `keeps`. None if they were replaced meanwhile."""
        first = old[0]
        types = common_types(old) | {BATCH: "int64"}
        tables = (table.filter(keeps(table)) if keeps else table for table in self._reader.groups(old, types))
        versions = {number: facts for file in old for number, facts in file.summary["versions"].items()}
        written = write_file(self._store, first.name, first.kind, tables, types, versions=versions)
        new = [] if written is None else [replace(written, number=first.number)]
        return new if self._swap(old, new, erasing=erasing) else None

    def _swap(self, old: Sequence[ServedFile], new: Sequence[ServedFile], *, erasing: bool = False) -> bool:
        store, name = self._store, old[0].name
        before = store.records.recording(name)
        with store.staging(*(file.data_key for file in new)):
            is_swapped = store.records.swap(old, new)
        if not is_swapped:
            store.files.delete(*(file.data_key for file in new))
            return False
        store.files.delete(*(file.data_key for file in old if erasing or is_small(file)))
        if still_read := [file.data_key for file in old if not (erasing or is_small(file))]:
            store.retire(SERVED + name, still_read)
            now = store.records.recording(name)
            is_undisturbed = before and now and (now.id, now.erasures) == (before.id, before.erasures)
            if not (is_undisturbed and all(store.has_file(file.data_key) for file in new)):
                store.erase(SERVED + name, ())  # an erasure may have looked before they were marked
        return True


def _lacks_keys(keys: Ints, table: pa.Table) -> Bools:
    return ~found_in(keys, table[KEY].to_numpy())[0]


def _is_since(seconds: float, table: pa.Table) -> Bools:
    return np.asarray(pc.cast(table[AT], pa.int64()).to_numpy() >= seconds * 1e6)


def _runs_to_merge(files: Sequence[ServedFile]) -> Iterator[list[ServedFile]]:
    """Neighbours, so that rows keep their order.

    A file joins those after it once they have half as many rows. So a row is written again only a few times, and the
    number of files that are not full grows with the logarithm of the rows.
    """
    is_idle = bool(files) and files[-1].summary["newest"] < time.time() - _IDLE_SECONDS
    run: list[ServedFile] = []
    columns: set[str] = set()
    rows = size = 0
    for file in reversed(files):
        is_full = size + file.summary["bytes"] > _FULL_BYTES
        is_full = is_full or (rows + file.rows) * len(columns | file.types.keys()) > _FULL_CELLS
        if is_full or (file.rows > 2 * rows and not is_small(file)):
            if len(run) >= (2 if is_idle or is_full else _FEWEST_MERGED):
                yield run[::-1]
            run, columns, rows, size = [], set(), 0, 0
        run.append(file)
        columns |= file.types.keys()
        rows += file.rows
        size += file.summary["bytes"]
    if len(run) >= (2 if is_idle else _FEWEST_MERGED):
        yield run[::-1]
