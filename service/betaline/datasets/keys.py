"""Match rows by their key columns. What the dataset holds in each column decides how its cells are compared."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from betaline.caching import cached_property
from betaline.engine.data.frame import level_name
from betaline.tables.cells.columns import Column, NumberColumn, code_cells
from betaline.tables.cells.timestamps import Timestamps
from betaline.tables.context import Bools, Ints
from betaline.tables.table import Table

_ENTRY_BYTES = 1000

KeyKind: TypeAlias = Literal["text", "number", "boolean", "date"]
Hashes: TypeAlias = NDArray[np.uint32]

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class _Field:
    """One value that keys are compared by. `codes` index `values`, and -1 is a missing one."""

    codes: Ints
    values: Sequence[Hashable]

    @classmethod
    def of(cls, integers: Ints, missing: Bools) -> "_Field":
        distinct, codes = np.unique(integers, return_inverse=True)
        return cls(np.where(missing, -1, codes), distinct.tolist())

    def positions_in(self, positions: Mapping[Hashable, int]) -> Ints:
        return np.array([*(positions.get(value, -1) for value in self.values), -1])[self.codes]


class Keys:
    """The keys of some rows.

    Times that name a zone are compared as instants. One that names none is read in the `timezone`. Without that, its
    instant is unknown, so it is compared with any other by the clock.
    """

    def __init__(self, table: Table, kinds: Mapping[str, KeyKind]) -> None:
        self.rows = table.rows
        self.context = table.context
        self.is_zoned = np.zeros(table.rows, dtype=bool)  # and with no `timezone` to read the others in
        self.exact: list[tuple[str, _Field]] = []
        self.by_clock: list[tuple[str, _Field]] = []
        for name, kind in kinds.items():
            if kind == "date":
                self._add_times(name, Timestamps.of(table.column(name)))
            else:
                self.exact.append((name, _field(table.column(name), kind)))
                self.by_clock.append(self.exact[-1])

    def _add_times(self, name: str, moments: Timestamps) -> None:
        missing = np.isnat(moments.local)
        clock = _Field.of(moments.local.view(np.int64), missing)
        finer = _Field.of(2 * moments.finer, missing)
        by_clock = exact = clock, finer
        if moments.is_zoned.any() and (zone := self.context.options.timezone):
            by_clock = exact = clock, _Field.of(2 * moments.finer + moments.repeats_clock(zone), missing)
        elif moments.is_zoned.any():
            self.is_zoned |= moments.is_zoned
            instants = np.where(moments.is_zoned, moments.utc, moments.local).view(np.int64)
            exact = _Field.of(instants, missing), _Field.of(2 * moments.finer + moments.is_zoned, missing)
        self.exact += [(name, field) for field in exact]
        self.by_clock += [(name, field) for field in by_clock]

    def hashes(self) -> Hashes:
        """Sorted. Two sets of rows that share a key share one of these, within one process."""
        forms = [self.exact, self.by_clock] if self.is_zoned.any() else [self.exact]
        return np.sort(np.concatenate([_hashes((field for _, field in form), self.rows) for form in forms]))


def _field(column: Column, kind: KeyKind) -> _Field:
    if kind == "number" and isinstance(column, NumberColumn) and pa.types.is_decimal(column.arrow().type):
        coded = code_cells(column.arrow().cast(pa.string()))
        return _Field(coded.codes, [_exact_number(Decimal(text)) for text in map(str, coded.labels)])
    if kind == "number":
        coded = column.labels()  # which spells out an integer past 64 bits
        return _Field(coded.codes, [int(label) if isinstance(label, str) else label for label in coded.labels])
    coded = column.texts()
    if kind == "boolean":
        coded = coded.relabel([str(label).lower() for label in coded.labels])
    return _Field(coded.codes, [label if isinstance(label, str) else level_name(label) for label in coded.labels])


def _exact_number(value: Decimal) -> Hashable:
    """A double stands for the decimal that it prints as, so that one equals it."""
    return float(value) if value != value.to_integral_value() and Decimal(repr(float(value))) == value else value


def _hashes(fields: Iterable[_Field], rows: int) -> Hashes:
    mixed = np.zeros(rows, np.uint64)
    for field in fields:
        own = np.array([*map(hash, field.values), 0], np.int64).view(np.uint64)
        mixed = (mixed ^ (mixed >> np.uint64(29)) ^ own[field.codes]) * _MIXER
    return (mixed >> np.uint64(32)).astype(np.uint32)


class _Lookup:
    """Finds the first of some rows that has given values in all of the fields."""

    def __init__(self, fields: Sequence[tuple[str, _Field]], rows: int) -> None:
        self._steps: list[tuple[dict[Hashable, int], Ints]] = []  # with the distinct keys, as far as each field
        ids: Ints = np.zeros(rows, dtype=np.int64)
        for _, field in fields:
            positions = {value: at for at, value in enumerate(dict.fromkeys(field.values))}
            prefixes, ids = np.unique(ids * len(positions) + field.positions_in(positions), return_inverse=True)
            self._steps.append((positions, prefixes))
        _, self._row_of = np.unique(ids, return_index=True)
        self.first_alike: Ints = self._row_of[ids]

    def find(self, fields: Sequence[tuple[str, _Field]], rows: int) -> Ints:
        ids: Ints = np.zeros(rows, dtype=np.int64)
        found = np.ones(rows, dtype=bool)
        for (_, field), (positions, prefixes) in zip(fields, self._steps, strict=True):
            codes = field.positions_in(positions)
            wanted = ids * len(positions) + codes
            ids = np.minimum(np.searchsorted(prefixes, wanted), len(prefixes) - 1)
            found &= (codes >= 0) & (prefixes[ids] == wanted)
        return np.where(found, self._row_of[ids], -1)


class KeyIndex:
    """The keys of the rows that were sent. Making one refuses a key that is missing."""

    def __init__(self, keys: Keys) -> None:
        for name, field in keys.exact:
            if len(missing := np.flatnonzero(field.codes < 0)):
                raise keys.context.cell_error("missing_key", name, missing, lambda _: "a key cannot be missing")
        self._keys = keys
        self._exact = _Lookup(keys.exact, keys.rows)
        self._hashes = np.unique(keys.hashes())

    def refuse_repeats(self) -> None:
        first, name = self._exact.first_alike, self._keys.exact[-1][0]
        if len(repeats := np.flatnonzero(first != np.arange(len(first)))):
            advice = "If the rows differ in another column, add it to `key`."
            raise self._keys.context.cell_error(
                "duplicate_key", name, repeats, lambda row: f"row {first[row] + 1} has the same key", advice
            )

    @cached_property
    def _by_clock(self) -> _Lookup:
        return _Lookup(self._keys.by_clock, self._keys.rows)

    def may_match(self, stored: Hashes) -> bool:
        """False only if none of the rows that have these hashes has a key that was sent."""
        few, many = sorted((self._hashes, stored), key=len)
        return bool((many[np.minimum(np.searchsorted(many, few), len(many) - 1)] == few).any())

    def rows_matching(self, stored: Keys) -> Ints:
        """For each stored row, the sent row that has its key, or else -1."""
        rows = self._exact.find(stored.exact, stored.rows)
        sent_zoned = self._keys.is_zoned
        if (sent_zoned.any() and not stored.is_zoned.all()) or (stored.is_zoned.any() and not sent_zoned.all()):
            alike = self._by_clock.find(stored.by_clock, stored.rows)
            is_free = ~np.isin(alike, rows)  # a row that has its own match takes no other
            rows = np.where((rows < 0) & is_free & (sent_zoned[alike] != stored.is_zoned), alike, rows)
        return rows


class KeyHashes:
    """Files never change, so an entry never goes stale. Those that were used longest ago make room for others."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._entries: OrderedDict[Hashable, Hashes] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, name: Hashable) -> Hashes | None:
        with self._lock:
            if name in self._entries:
                self._entries.move_to_end(name)
            return self._entries.get(name)

    def put(self, name: Hashable, hashes: Hashes) -> None:
        with self._lock:
            if name not in self._entries:
                self._entries[name] = hashes
                self._room -= hashes.nbytes + _ENTRY_BYTES
            while self._room < 0 and self._entries:
                self._room += self._entries.popitem(last=False)[1].nbytes + _ENTRY_BYTES
