"""Prices or returns on shared dates, and what can be done to them before they meet the market."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from betaline.caching import cached_property
from betaline.engine.arrays import Floats, Ints
from betaline.engine.risk.calendars import Frequency, first_day, frequency_of, period_of, trading_days_between

ReturnType = Literal["log", "simple"]


@dataclass(frozen=True)
class Series:
    """`values` has a row for each name, and NaN where one is missing. `days` ascend; undated, they count from 1."""

    source: str  # the request field, for messages
    names: Sequence[str]
    days: Ints
    values: Floats
    are_prices: bool
    dated: bool = True

    @cached_property
    def frequency(self) -> Frequency:
        return frequency_of(self.days)

    def select(self, rows: Sequence[int]) -> "Series":
        in_a_run = bool(rows) and list(rows) == list(range(rows[0], rows[-1] + 1))
        values = self.values[rows[0] : rows[-1] + 1] if in_a_run else self.values[list(rows)]
        return replace(self, names=[self.names[row] for row in rows], values=values)

    def during(self, keep: slice | Ints) -> "Series":
        return replace(self, days=self.days[keep], values=self.values[:, keep])

    def on(self, days: Ints) -> "Series":
        """The same series on other dates. Nothing is filled."""
        return replace(self, days=days, values=place(self.values, self.days, days))

    def returns(self, return_type: ReturnType) -> "Series":
        """A missing price makes both of its neighbouring returns missing."""
        if not self.are_prices:
            return self
        change = np.diff(self.values, axis=1)
        change /= self.values[:, :-1]
        change = np.log1p(change, out=change) if return_type == "log" else change
        return replace(self, days=self.days[1:], values=change, are_prices=False)


def place(values: Floats, keys: Ints, wanted: Ints) -> Floats:
    """The columns of `values` at the `wanted` keys, and NaN where there is none."""
    if not len(keys):
        return np.full((len(values), len(wanted)), np.nan)
    positions = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    found = keys[positions] == wanted
    if len(wanted) and found.all() and positions[-1] - positions[0] == len(wanted) - 1:
        return values[:, positions[0] : positions[-1] + 1]
    return np.where(found, values[:, positions], np.nan)


def resample(series: Series, frequency: Frequency, return_type: ReturnType, calendar: Ints) -> tuple[Series, set[int]]:
    """Daily series to one value a period, dated by its last day; and the incomplete periods, which are left out.

    `calendar` holds the trading days as far as they are known.
    """
    if not len(series.days):
        return series, set()
    periods = period_of(series.days, frequency)
    starts = np.flatnonzero(np.diff(periods, prepend=periods[0] - 1))
    ends = np.append(starts[1:], len(periods)) - 1
    if series.are_prices:
        values = series.values[:, ends]
    elif return_type == "log":
        values = np.add.reduceat(series.values, starts, axis=1)
    else:
        values = np.multiply.reduceat(1 + series.values, starts, axis=1) - 1
    opening, after = first_day(np.array([periods[0], periods[-1] + 1]), frequency).tolist()
    late = _is_open(opening, int(series.days[0]) - 1, calendar)
    early = _is_open(int(series.days[-1]) + 1, after - 1, calendar)
    # The first price only serves as a base, so its period has no whole return even if it starts on time.
    lacks_first = (ends[0] > 0) if series.are_prices else late
    incomplete = {int(period) for period, lacking in ((periods[0], lacks_first), (periods[-1], early)) if lacking}
    keep = slice(int(late and not series.are_prices), len(ends) - early)
    return replace(series, days=series.days[ends], values=values).during(keep), incomplete


def _is_open(first: int, last: int, calendar: Ints) -> bool:
    if calendar[0] <= first and last <= calendar[-1]:
        return bool(((calendar >= first) & (calendar <= last)).any())
    return trading_days_between(first, last)
