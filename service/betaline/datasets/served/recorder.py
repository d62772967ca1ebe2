"""Hold answered rows in bounded memory until they are written. Nothing that goes wrong here fails a prediction."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from betaline.datasets.served.batches import Answered, batch_of, version_facts
from betaline.datasets.served.cells import conformed, joined_types, types_of
from betaline.datasets.served.files import AT, ID, KEY, write_file
from betaline.datasets.served.ids import scrambled
from betaline.errors import UnavailableError
from betaline.settings import MIB
from betaline.store import Store
from betaline.store.served import Recording, ServedFile
from betaline.tables.batches import ARRAY_BYTES

FLUSH_SECONDS = 0.5

_PATIENCE_SECONDS = 60  # for which rows wait for a store that is away
_REQUEST_BYTES = 400
_JSON_BYTES_AT_ONCE = MIB  # parsed, it takes ten times as much
_LARGE_BYTES = MIB // 4  # no request of this size is answered on the event loop


@dataclass(frozen=True)
class _Batch:
    """Converted rows, with the setting as it was when they were scored. `size` is what they count for in memory."""

    recording: Recording
    versions: Mapping[str, Any]
    table: pa.Table
    size: int
    since: float
    is_delayed: bool = False


class Recorder:
    """`count` is told how many rows were `recorded`, `delayed` or `lost`, and `report` of an unforeseen fault."""

    def __init__(self, store: Store, most_bytes: int) -> None:
        self.count: Callable[[str, int], object] = lambda outcome, rows: None
        self.report: Callable[[Exception], object] = lambda error: None
        self._store = store
        self._most_bytes = most_bytes
        self._lock = threading.Lock()
        self._flushing = threading.Lock()
        self._waiting: list[tuple[Answered, int]] = []
        self._unwritten: list[_Batch] = []
        self._bytes = 0
        self._lost: Counter[tuple[str, str]] = Counter()  # by the record's name and id, until the registry has them
        self._is_store_away = False

    def add(self, request: Answered) -> None:
        """A large request writes its own rows if many are waiting, which slows its caller down and loses none."""
        content = request.content
        size = _REQUEST_BYTES + 2 * len(request.scores)
        size += len(content) if isinstance(content, bytes) else sum(c.nbytes + ARRAY_BYTES for c in content.values())
        if size > _LARGE_BYTES and self._bytes + size > self._most_bytes // 4 and not self._is_store_away:
            if not self._written(list(self._converted([(request, 0)]))):
                self.lose(request.version.recording, request.rows)
            return
        with self._lock:
            if self._bytes + size <= self._most_bytes:
                self._bytes += size
                self._waiting.append((request, size))
                return
        self.lose(request.version.recording, request.rows)

    def lose(self, recording: Recording | None, rows: int) -> None:
        assert recording is not None
        with self._lock:
            self._lost[recording.name, recording.id] += rows
        self.count("lost", rows)

    def rows_lost(self, recording: Recording | None) -> int:
        """Including those that this worker has yet to tell the registry of, or has so far failed to write."""
        if recording is None:
            return 0
        delayed = sum(batch.table.num_rows for batch in self._unwritten if batch.recording.id == recording.id)
        return recording.rows_lost + self._lost[recording.name, recording.id] + delayed

    def flush(self, *, is_last: bool = False) -> None:
        """Write all that waits. It runs apart from any request that asks, so that request's limits do not apply."""
        with self._flushing:
            if self._waiting or self._unwritten or self._lost:
                Context().run(self._flush, 0 if is_last else _PATIENCE_SECONDS)

    def _flush(self, patience: float) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, []
        by_record: dict[str, list[_Batch]] = {}
        for batch in (*self._unwritten, *self._converted(waiting)):
            by_record.setdefault(batch.recording.id, []).append(batch)
        unwritten = []
        for batches in by_record.values():
            is_written = self._written(batches)
            for batch in batches:
                if not is_written and time.monotonic() - batch.since < patience:
                    unwritten.append(replace(batch, is_delayed=True))
                    self.count("delayed", 0 if batch.is_delayed else batch.table.num_rows)
                    continue
                self._release(batch.size)
                if not is_written:
                    self.lose(batch.recording, batch.table.num_rows)
        self._unwritten = unwritten
        with suppress(UnavailableError):
            self._save_losses()

    def _release(self, size: int) -> None:
        with self._lock:
            self._bytes -= size

    def _converted(self, waiting: Sequence[tuple[Answered, int]]) -> Iterator[_Batch]:
        for group in _alike(waiting):
            first, size = group[0][0], sum(size for _, size in group)
            assert first.version.recording is not None
            try:
                table = batch_of([request for request, _ in group])
            except Exception as error:
                if group[1:]:  # so that one request's fault costs no other's rows
                    yield from (batch for each in group for batch in self._converted([each]))
                    continue
                self._release(size)
                self.lose(first.version.recording, first.rows)
                self.report(error)
            else:
                versions = {str(first.version.version): version_facts(first.model)}
                yield _Batch(first.version.recording, versions, table, size, time.monotonic())

    def _written(self, batches: Sequence[_Batch]) -> bool:
        """Whether these batches of one record need no longer wait."""
        try:
            while batches and not self._write(batches):
                continue
        except UnavailableError:
            self._is_store_away = True
            return False
        except Exception as error:  # waiting would not mend it, and it must not hold up other callers' rows
            self.report(error)
            for batch in batches:
                if not (batches[1:] and self._written([batch])):
                    self.lose(batch.recording, batch.table.num_rows)
        self._is_store_away = False
        return True

    def _write(self, batches: Sequence[_Batch]) -> bool:
        """False if ids were erased meanwhile, which may be among these."""
        store, then = self._store, batches[0].recording
        now = store.records.recording(then.name)
        if now is None or now.id != then.id:  # the whole record has been erased
            return True
        files: list[ServedFile] = []
        for similar in _of_similar_columns([_without_erased(batch, now) for batch in batches]):
            with store.staging(*(file.data_key for file in files)):
                files += filter(None, [self._file_of(now.name, similar)])
        keys = [file.data_key for file in files]
        with store.staging(*keys):
            is_added = store.records.add(now, files)
        if is_added:
            self.count("recorded", sum(file.rows for file in files))
        else:
            store.files.delete(*keys)
        return is_added

    def _file_of(self, name: str, batches: Sequence[_Batch]) -> ServedFile | None:
        types = joined_types((types_of(batch.table) for batch in batches), ID)
        table = pa.concat_tables(conformed(batch.table, types) for batch in batches)
        versions = {number: facts for batch in batches for number, facts in batch.versions.items()}
        ordered = table.sort_by(AT) if batches[1:] else table
        return write_file(self._store, name, "rows", [ordered], types, versions=versions)

    def _save_losses(self) -> None:
        with self._lock:
            losses = dict(self._lost)
        for (name, record_id), rows in losses.items():
            now = self._store.records.recording(name)
            if now is None or now.id != record_id or self._store.records.add(now, [], lost=rows):
                with self._lock:
                    self._lost -= Counter({(name, record_id): rows})


def _alike(waiting: Sequence[tuple[Answered, int]]) -> Iterator[list[tuple[Answered, int]]]:
    """The requests in groups that can be converted at once."""
    groups: dict[object, list[tuple[Answered, int]]] = {}
    sizes: Counter[object] = Counter()
    for entry in waiting:
        request = entry[0]
        if not isinstance(request.content, bytes):
            yield [entry]
            continue
        key = id(request.version), id(request.options), request.id_column, request.shown is None
        groups.setdefault(key, []).append(entry)
        sizes[key] += len(request.content)
        if sizes[key] >= _JSON_BYTES_AT_ONCE:
            del sizes[key]
            yield groups.pop(key)
    yield from groups.values()


def _without_erased(batch: _Batch, now: Recording) -> _Batch:
    erased = [
        each for erasure in now.erased if erasure["number"] > batch.recording.erasures for each in erasure["hashes"]
    ]
    if not erased:
        return batch
    return replace(batch, table=batch.table.filter(~np.isin(scrambled(batch.table[KEY].to_numpy()), erased)))


def _of_similar_columns(batches: Sequence[_Batch]) -> Iterator[list[_Batch]]:
    """In one group, unless their columns differ so much that its file would be mostly gaps."""
    group: list[_Batch] = []
    columns: set[str] = set()
    for batch in batches:
        own = batch.table.column_names
        if group and len(columns.union(own)) > 100 + 2 * min(len(own), group[0].table.num_columns):
            yield group
            group, columns = [], set()
        group.append(batch)
        columns.update(own)
    yield group
