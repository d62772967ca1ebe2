"""Give each outcome to the last score of its id."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.datasets.served.cells import TEXT, TYPES
from betaline.datasets.served.files import AT, BATCH, KEY, SCORE, SENT, FileReader, common_types
from betaline.datasets.served.ids import NO_ID
from betaline.engine.diagnostics.ranking import spans_of
from betaline.runtime.allowance import reserve_memory
from betaline.store.served import Record
from betaline.tables.context import Bools, Cells, Ints

_BYTES_A_ROW = 24  # for each row and each outcome: its key, and what sorting the keys takes
_NEVER = np.iinfo(np.int64).min


def last_of_each(keys: Ints, ranks: Callable[[], Ints] | None = None) -> tuple[Ints, Ints]:
    """The distinct keys in order, less NO_ID, and the position of each one's last row. It sorts `keys` in place.

    The last row is the one of the highest rank, and then of the highest position. Ranks are only read if keys repeat.
    """
    index = np.int32 if len(keys) < 2**31 else np.int64
    if (keys[1:] >= keys[:-1]).all():
        order: Ints = np.arange(len(keys), dtype=index)
    else:
        order = np.argsort(keys).astype(index)
        keys.sort()
    if (without := np.searchsorted(keys, [NO_ID, NO_ID + 1]))[1] > without[0]:
        keys, order = (np.delete(values, slice(*without)) for values in (keys, order))
    is_first = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
    if is_first.all():
        return keys, order
    is_repeated = ~(is_first & np.append(is_first[1:], True))
    rows, starts = order[is_repeated], np.flatnonzero(is_first[is_repeated])
    if ranks is not None:
        own = ranks()[rows]
        rows[own < np.repeat(np.maximum.reduceat(own, starts), np.diff(starts, append=len(rows)))] = -1
    order[is_first & is_repeated] = np.maximum.reduceat(rows, starts)
    return keys[is_first], order[is_first]


def found_in(ordered: Ints, keys: Ints) -> tuple[Bools, Ints]:
    """Whether each key is among the `ordered` ones, and if so where."""
    if not len(ordered):
        return np.zeros(len(keys), dtype=bool), np.zeros(len(keys), dtype=np.intp)
    places = np.searchsorted(ordered[:-1], keys)
    return ordered[places] == keys, places


def outcome_types(record: Record) -> dict[str, str]:
    """By the names under which the files hold the targets."""
    return {name: kind for name, kind in common_types(record.outcomes).items() if name.startswith(SENT)}


@dataclass(frozen=True)
class Matches:
    """For each served row: whether it `counts`, as the last score of its id or for having none, and which of the
    `outcomes` it has, or -1. The `outcomes` are columns, with text as dictionaries.
    """

    counts: Bools
    sources: Ints
    outcomes: dict[str, pa.Array]
    outcome_ids: int

    def cells(self, name: str, rows: slice) -> Cells:
        sources = self.sources[rows]
        cells = self.outcomes[name].take(pa.array(sources, mask=sources < 0))
        return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


class Join:
    """Matches a record's rows with its outcomes when that is first needed, which a request for drift never does.

    With `to_every_score`, an id's earlier scores get its outcome too.
    """

    def __init__(self, record: Record, reader: FileReader, to_every_score: bool = False) -> None:
        self.to_every_score = to_every_score
        self.record = record
        self.reader = reader
        self._lock = threading.Lock()
        self._matches: Matches | None = None

    def __hash__(self) -> int:
        return hash(self._keys())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Join) and self._keys() == other._keys()

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_another_machine, (self.record, self.reader, self.to_every_score)

    def _keys(self) -> tuple[object, ...]:
        return (self.to_every_score, *(file.data_key for file in self.record.files))

    def reserve(self) -> None:
        reserve_memory("outcomes", _BYTES_A_ROW * sum(file.rows for file in self.record.files))

    def matches(self) -> Matches:
        self.reserve()
        with self._lock:
            self._matches = self._matches or self._match()
            return self._matches

    def training_rows(self, batches: int, passes: Bools) -> Bools:
        """The rows of the ids that a fit used when the record had so many `batches`. `passes` is its filter, by row.

        An id that has been scored again since is still one that the model has learnt from.
        """
        reader, rows, outcomes = self.reader, self.record.rows, self.record.outcomes
        self.reserve()
        known = reader.integers(outcomes, KEY)[reader.integers(outcomes, BATCH) <= batches]
        known.sort()
        keys = reader.integers(rows, KEY)
        keys[reader.integers(rows, BATCH) > batches] = NO_ID
        keys, last = last_of_each(keys, self._recency)
        used = keys[passes[last] & found_in(known, keys)[0]]
        del known, keys, last
        return np.concatenate([found_in(used, group[KEY].to_numpy())[0] for group in reader.groups(rows, _KEYS)])

    def _match(self) -> Matches:
        reader, record = self.reader, self.record
        keys = reader.integers(record.rows, KEY)
        counts = keys == NO_ID
        keys, last = last_of_each(keys, self._recency)
        counts[last] = True
        if self.to_every_score:
            keys, last = reader.integers(record.rows, KEY), np.arange(len(counts))
        known, latest = last_of_each(reader.integers(record.outcomes, KEY))
        sources = np.full(len(counts), -1, latest.dtype)
        for span in spans_of(len(keys)):
            is_known, places = found_in(known, keys[span])
            sources[last[span][is_known]] = latest[places[is_known]]
        outcome_ids = len(known)
        del keys, last, known, latest
        outcomes = {name: self._outcomes(name, kind) for name, kind in outcome_types(record).items()}
        return Matches(counts, sources, outcomes, outcome_ids)

    def _outcomes(self, name: str, kind: str) -> pa.Array:
        columns = (group[name] for group in self.reader.groups(self.record.outcomes, {name: kind}))
        compact = (pc.dictionary_encode(cells) if TYPES[kind] == TEXT else cells for cells in columns)
        return pa.chunked_array([chunk for cells in compact for chunk in cells.chunks]).combine_chunks()

    def _recency(self) -> Ints:
        """Workers add their rows in any order, so the time decides. A row that got no prediction is no later score."""
        times = self.reader.integers(self.record.rows, AT)
        groups = self.reader.groups(self.record.rows, {SCORE: "double"})
        times[np.concatenate([np.asarray(group[SCORE].is_null()) for group in groups])] = _NEVER
        return times


_KEYS = {KEY: "int64"}


def _on_another_machine(record: Record, reader: FileReader, to_every_score: bool) -> Join:
    """The tasks that a cluster's worker gets for one request share one join."""
    return _latest(Join(record, reader, to_every_score))


@lru_cache(1)
def _latest(join: Join) -> Join:
    return join
