"""Dates with their time of day and zone, to every digit that was sent."""

import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.tables.cells.columns import Column, DateColumn
from betaline.tables.cells.dates import read_dates
from betaline.tables.cells.zones import installed_name, instants_of, local_times
from betaline.tables.context import Bools, Cells, Dates, Ints

_CLOCK = re.compile(r"(?<![\d:+-])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([AP]M)?", re.IGNORECASE)
_FINER_DIGITS = 18
_NANOSECOND = 10 ** (_FINER_DIGITS - 3)
_MINUTE = 60_000_000  # in microseconds, as are the next
_DAY = 1440 * _MINUTE
_COUNTED_IN = {"epoch seconds": 1_000_000, "epoch milliseconds": 1000, "spreadsheet serial": _DAY}
_MICROSECONDS = np.dtype("datetime64[us]")


@dataclass(frozen=True)
class Timestamps:
    """`local` is each cell's date and clock, and NaT where it is missing. `utc` is NaT where it names no zone.

    Both are in microseconds, and `finer` holds the next 18 digits.
    """

    local: Dates
    utc: Dates
    finer: Ints

    @classmethod
    def of(cls, column: Column) -> "Timestamps":
        """A timestamp that names its zone has the clock of the `timezone`, if there is one."""
        dates = column.dates()
        found = cls.of_arrow(column.arrow()) if isinstance(column, DateColumn) else _of_texts(column, dates)
        if (zone := column.context.options.timezone) is None or not found.is_zoned.any():
            return found
        return cls(np.where(found.is_zoned, local_times(found.utc, zone), found.local), found.utc, found.finer)

    @classmethod
    def of_arrow(cls, cells: Cells) -> "Timestamps":
        stamps = _as_numpy(cells)
        values = stamps.astype(_MICROSECONDS)
        finer = np.zeros(len(values), np.int64)
        if getattr(cells.type, "unit", None) == "ns":
            finer = np.where(np.isnat(stamps), 0, stamps.view(np.int64) % 1000) * _NANOSECOND
        if zone := getattr(cells.type, "tz", None):
            return cls(local_times(values, zone), values, finer)
        return cls(values, np.full(len(values), "NaT", _MICROSECONDS), finer)

    @property
    def is_zoned(self) -> Bools:
        return ~np.isnat(self.utc)

    @property
    def is_midnight(self) -> Bools:
        return np.asarray((self.local == self.local.astype("datetime64[D]")) & (self.finer == 0))

    def instants(self, zone: str) -> Dates:
        """In UTC. A clock with no zone is read in `zone`, and is the first of the two in an hour that repeats."""
        return np.where(self.is_zoned, self.utc, _first_instants(self.local, zone))

    def repeats_clock(self, zone: str) -> Bools:
        """The cells in the second of two hours that have the same clock in `zone`."""
        return np.asarray(self.is_zoned & (self.utc != _first_instants(self.local, zone)))

    def timestamps(self, like: pa.TimestampType, zone: str | None) -> Cells:
        """Of that type, or in a finer unit if theirs need it. Raises ArrowInvalid if Arrow has none that will do."""
        values = self.local if like.tz is None else self.instants(zone or like.tz)
        cells = pa.array(values, pa.timestamp("us", like.tz))
        if (self.finer % _NANOSECOND).any():
            raise pa.ArrowInvalid("finer than a nanosecond")
        if self.finer.any():
            nanoseconds = pa.array(self.finer // _NANOSECOND, pa.duration("ns"))
            return pc.add(cells.cast(pa.timestamp("ns", like.tz)), nanoseconds)
        is_exact = np.isnat(values) | (values == values.astype(f"datetime64[{like.unit}]"))
        return cells.cast(like) if is_exact.all() else cells

    def texts(self) -> Cells:
        """In ISO's form, each with its offset from UTC if it named a zone."""
        cells = zip(self.local.tolist(), (self.local - self.utc).tolist(), self.finer.tolist(), strict=True)
        texts = []
        for time, offset, finer in cells:
            text = time and time.isoformat(" ", "microseconds" if finer else "auto")
            if text and finer:
                text += f"{finer:0{_FINER_DIGITS}}".rstrip("0")
            if offset is not None:
                hours, minutes = divmod(abs(round(offset.total_seconds() / 60)), 60)
                text += f"{'-' if offset.days < 0 else '+'}{hours:02}:{minutes:02}"
            texts.append(text)
        return pa.array(texts, pa.large_string())


def has_clock(column: Column) -> bool:
    return any(_CLOCK.search(str(label)) for label in column.texts().labels)


def _first_instants(local: Dates, zone: str) -> Dates:
    assumed = pc.assume_timezone(pa.array(local), installed_name(zone), ambiguous="earliest", nonexistent="latest")
    return _as_numpy(assumed)


def _as_numpy(cells: Cells) -> Dates:
    return np.asarray(cells.to_numpy(zero_copy_only=False))


def _of_texts(column: Column, dates: Dates) -> Timestamps:
    texts = column.texts()
    labels = [str(label).strip() for label in texts.labels]
    counted_in = _COUNTED_IN.get(column.context.reading.date_formats.get(column.name, ""))
    clocks = [_counted_clock(label, counted_in) if counted_in else _written_clock(label) for label in labels]
    clock, finer = np.array([*clocks, (0, 0)], np.int64).T
    utc = np.full(len(clock), "NaT", _MICROSECONDS)
    if counted_in or any(":" in label for label in labels):
        instants, _ = instants_of(labels, read_dates(labels, column.context.options.date_format))
        utc[:-1] = instants.astype("datetime64[m]") + (clock[:-1] % _MINUTE).astype("timedelta64[us]")
    return Timestamps(dates + clock[texts.codes].astype("timedelta64[us]"), utc[texts.codes], finer[texts.codes])


def _written_clock(text: str) -> tuple[int, int]:
    """The microseconds since midnight, and the digits past them."""
    if (match := _CLOCK.search(text)) is None:
        return 0, 0
    hours = int(match[1])
    if match[5]:
        hours = hours % 12 + 12 * (match[5].upper() == "PM")
    digits = (match[4] or "").ljust(6 + _FINER_DIGITS, "0")
    seconds = 3600 * hours + 60 * int(match[2]) + int(match[3] or 0)
    return seconds * 1_000_000 + int(digits[:6]), int(digits[6 : 6 + _FINER_DIGITS])


def _counted_clock(text: str, unit: int) -> tuple[int, int]:
    """As above, of a number that counts in units of so many microseconds. A sheet's is good to a millisecond."""
    whole, rest = divmod(Decimal(text) * unit, 1)
    if unit == _DAY:
        return round(int(whole), -3) % _DAY, 0
    return int(whole) % _DAY, int(rest * 10**_FINER_DIGITS)
