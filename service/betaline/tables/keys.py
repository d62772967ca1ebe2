"""Match rows by the meaning of their key columns: a date is one date however it is spelt, and 7 is "7"."""

import re
from collections.abc import Mapping

import numpy as np

from betaline.engine.data.frame import Categorical, level_name
from betaline.tables.columns import Column
from betaline.tables.context import Dates, Ints
from betaline.tables.dates import read_dates
from betaline.tables.table import Table
from betaline.tables.zones import instants_of, local_times

_CLOCK = re.compile(r"(?<![\d:+-])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)?", re.IGNORECASE)
_MINUTE = 60_000_000  # in microseconds


def moments(column: Column) -> Dates:
    """Each cell's local date and time of day, to the microsecond; NaT where it is missing.

    A timestamp that names its zone is first moved to the `timezone`, if there is one.
    """
    texts = column.texts()
    clock = np.array([*map(_since_midnight, texts.labels), 0], dtype="timedelta64[us]")
    local = np.asarray(column.dates() + clock[texts.codes])
    if (zone := column.context.options.timezone) is None:
        return local
    in_utc = instants(column)
    return np.where(np.isnat(in_utc), local, local_times(in_utc, zone))


def instants(column: Column) -> Dates:
    """Each cell's time in UTC, to the microsecond; NaT where it names no zone."""
    texts = column.texts()
    labels = [str(label) for label in texts.labels]
    if not has_clock(column):
        return np.full(len(texts.codes), "NaT", dtype="datetime64[us]")
    minutes, _ = instants_of(labels, read_dates(labels, column.context.options.date_format))
    seconds = np.array([_since_midnight(label) % _MINUTE for label in labels], dtype="timedelta64[us]")
    return np.asarray(np.append(minutes + seconds, np.datetime64("NaT"))[texts.codes])


def has_clock(column: Column) -> bool:
    return any(_CLOCK.search(str(label)) for label in column.texts().labels)


def _since_midnight(text: object) -> int:
    """In microseconds."""
    if (match := _CLOCK.search(str(text))) is None:
        return 0
    hours = int(match[1])
    if match[4]:
        hours = hours % 12 + 12 * (match[4].upper() == "PM")
    seconds = float((match[3] or "0").replace(",", "."))
    return round((3600 * hours + 60 * int(match[2]) + seconds) * 1e6)


def _meanings(column: Column, *, holds_dates: bool) -> Categorical:
    if not holds_dates:
        labels = column.texts()
        return labels.relabel([level_name(label) for label in labels.labels])
    values = moments(column)
    distinct, codes = np.unique(values, return_inverse=True)
    return Categorical(np.where(np.isnat(values), -1, codes), distinct.astype(str).tolist())


class KeyIndex:
    """The keys of the rows that were sent. `holds_dates` has an entry for each key column."""

    def __init__(self, table: Table, holds_dates: Mapping[str, bool]) -> None:
        """Refuses a key that is missing or repeated."""
        self._holds_dates = holds_dates
        self._positions: dict[str, dict[str, int]] = {}
        self._prefixes: dict[str, Ints] = {}  # the distinct keys, as far as each column
        ids: Ints = np.zeros(table.rows, dtype=np.int64)
        for name, is_date in holds_dates.items():
            meanings = _meanings(table.column(name), holds_dates=is_date)
            if len(missing := np.flatnonzero(meanings.codes < 0)):
                raise table.context.cell_error("missing_key", name, missing, lambda _: "a key cannot be missing")
            self._positions[name] = {str(label): position for position, label in enumerate(meanings.labels)}
            self._prefixes[name], ids = np.unique(ids * len(meanings.labels) + meanings.codes, return_inverse=True)
        _, self._row_of = np.unique(ids, return_index=True)
        first = self._row_of[ids]
        if len(repeats := np.flatnonzero(first != np.arange(table.rows))):
            advice = "If the rows differ in another column, add it to `key`."
            raise table.context.cell_error(
                "duplicate_key", name, repeats, lambda row: f"row {first[row] + 1} has the same key", advice
            )

    def rows_matching(self, stored: Table) -> Ints:
        """For each stored row, the sent row that has its key, or else -1."""
        ids: Ints = np.zeros(stored.rows, dtype=np.int64)
        matches = np.ones(stored.rows, dtype=bool)
        for name, is_date in self._holds_dates.items():
            positions = self._positions[name]
            prefixes = self._prefixes[name]
            codes = _meanings(stored.column(name), holds_dates=is_date).recode(positions)
            wanted = ids * len(positions) + codes
            ids = np.minimum(np.searchsorted(prefixes, wanted), len(prefixes) - 1)
            matches &= (codes >= 0) & (prefixes[ids] == wanted)
        return np.where(matches, self._row_of[ids], -1)
