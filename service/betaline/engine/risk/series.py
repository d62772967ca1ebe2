"""Prices or returns on shared dates, and what can be done to them before they meet the market."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from betaline.caching import cached_property
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.calendars import CLOSING_DAYS, Frequency, frequency_of, is_open, iso, last_day, period_of
from betaline.errors import invalid, listing
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.threads import each

ReturnType = Literal["log", "simple"]

_CELLS_PER_TASK = 250_000
_PANEL_COPIES = 5


@dataclass(frozen=True)
class Series:
    """`values` is (names, days), in decimals, with NaN where one is missing. `days` ascend; undated, from 1."""

    source: str  # the request field, for messages
    names: Sequence[str]
    days: Ints
    values: Floats
    are_prices: bool
    dated: bool = True
    real_moves: tuple[tuple[str, int], ...] = ()  # names and days of large moves that are known not to be splits

    @cached_property
    def frequency(self) -> Frequency:
        return frequency_of(self.days)

    @cached_property
    def periods(self) -> Ints:
        return period_of(self.days, self.frequency)

    @cached_property
    def has_value(self) -> Bools:
        """For each date, whether any row has a value."""
        return np.asarray(~np.isnan(self.values).all(axis=0))

    def select(self, rows: Sequence[int]) -> "Series":
        """Some of the names. A run of them is not copied."""
        in_a_run = bool(rows) and list(rows) == list(range(rows[0], rows[-1] + 1))
        values = self.values[rows[0] : rows[-1] + 1] if in_a_run else self.values[list(rows)]
        return replace(self, names=[self.names[row] for row in rows], values=values)

    def during(self, keep: slice | Ints) -> "Series":
        return replace(self, days=self.days[keep], values=self.values[:, keep])

    def on(self, days: Ints) -> "Series":
        """The same series on other dates. Nothing is filled."""
        return replace(self, days=days, values=place(self.values, self.days, days))

    def returns(self, return_type: ReturnType) -> "Series":
        """ln(Pₜ / Pₜ₋₁), or Pₜ / Pₜ₋₁ − 1. A missing price makes both of its neighbouring returns missing."""
        if not self.are_prices:
            return self
        change = np.empty_like(self.values[:, 1:])

        def fill(rows: slice) -> None:
            np.subtract(self.values[rows, 1:], self.values[rows, :-1], out=change[rows])
            change[rows] /= self.values[rows, :-1]
            if return_type == "log":
                np.log1p(change[rows], out=change[rows])

        step = _CELLS_PER_TASK // max(len(self.days), 1) + 1
        list(each(fill, [slice(at, at + step) for at in range(0, len(change), step)]))
        return replace(self, days=self.days[1:], values=change, are_prices=False)


def reserve_panel(series: int, periods: int) -> None:
    """Series on one calendar, which can be far more cells than were sent. Returns and their sums are copies of it."""
    reserve_memory("panel", _PANEL_COPIES * 8 * series * periods)


def place(values: Floats, keys: Ints, wanted: Ints) -> Floats:
    """The columns of `values` at the `wanted` keys, and NaN where there is none."""
    reserve_panel(len(values), len(wanted))
    if not len(keys):
        return np.full((len(values), len(wanted)), np.nan)
    positions = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    found = keys[positions] == wanted
    if len(wanted) and found.all() and positions[-1] - positions[0] == len(wanted) - 1:
        return values[:, positions[0] : positions[-1] + 1]
    return np.where(found, values[:, positions], np.nan)


def check_one_per_period(series: Series) -> None:
    """Refuse a series that has two dates in one of its periods."""
    repeats = np.flatnonzero(np.diff(series.periods) == 0)
    if len(repeats):
        both = " and ".join(map(iso, series.days[repeats[0] : repeats[0] + 2]))
        detail = f"`{series.source}` is {series.frequency}, but {both} fall in one period. Remove one."
        raise invalid("duplicate_dates", detail, field=series.source)


def joined(many: Sequence[Series]) -> Series:
    """Series of one frequency as the rows of one, on every period that any of them has."""
    first = many[0]
    if len(many) == 1:
        return first
    for series in many:
        if series.frequency != first.frequency:
            detail = f"{listing(first.names)} is {first.frequency}, but {listing(series.names)} is {series.frequency}."
            raise invalid("frequency_mismatch", detail, field=series.source)
        check_one_per_period(series)
    days = np.unique(np.concatenate([series.days for series in many]))
    periods = period_of(days, first.frequency)
    ends = np.append(np.diff(periods) > 0, True)
    reserve_panel(sum(len(series.names) for series in many), len(days))
    values = np.vstack([place(series.values, series.periods, periods[ends]) for series in many])
    return replace(first, names=[name for series in many for name in series.names], days=days[ends], values=values)


def compound(returns: Floats, starts: Ints, return_type: ReturnType) -> Floats:
    """The return over each run of columns from one of `starts` to the next: Σr if log, and Π(1 + r) − 1 if simple."""
    if return_type == "log":
        return np.add.reduceat(returns, starts, axis=1)
    return np.multiply.reduceat(1 + returns, starts, axis=1) - 1


def resample(
    series: Series, frequency: Frequency, return_type: ReturnType, trading_days: Ints, end: int | None
) -> tuple[Series, set[int]]:
    """Daily series to one value a period, dated by its last day; and the incomplete periods, which are left out.

    Past the known `trading_days`, weekdays are taken to be such. But an `end` at or after a period's last day closes
    the period, if the series reaches to within four days of that day.
    """
    if not len(series.days):
        return series, set()
    periods = period_of(series.days, frequency)
    starts = np.flatnonzero(np.diff(periods, prepend=periods[0] - 1))
    ends = np.append(starts[1:], len(periods)) - 1
    values = series.values[:, ends] if series.are_prices else compound(series.values, starts, return_type)
    opening = int(last_day(periods - 1, frequency)[0]) + 1
    closing = int(last_day(periods, frequency)[-1])
    reached = int(series.days[-1])
    is_closed = end is not None and end >= closing and closing - reached <= CLOSING_DAYS
    starts_late = is_open(opening, int(series.days[0]) - 1, trading_days)
    ends_early = is_open(reached + 1, min(closing, int(trading_days[-1])) if is_closed else closing, trading_days)
    # The first price only serves as a base, so its period has no whole return even if it starts on time.
    lacks_first = (ends[0] > 0) if series.are_prices else starts_late
    incomplete = {int(period) for period, lacking in ((periods[0], lacks_first), (periods[-1], ends_early)) if lacking}
    keep = slice(int(starts_late and not series.are_prices), len(ends) - ends_early)
    return replace(series, days=series.days[ends], values=values).during(keep), incomplete
