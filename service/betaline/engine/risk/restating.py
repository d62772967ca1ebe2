"""Series restated for splits, or in another currency."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.calendars import LONGEST_DAYS
from betaline.engine.risk.series import ReturnType, Series, reserve_panel

_CARRIED_DAYS = 7


@dataclass(frozen=True)
class Split:
    """From `day` on, each old share of the `asset` is `ratio` new ones."""

    asset: str
    day: int
    ratio: float


def adjusted(series: Series, splits: Sequence[Split]) -> Series:
    """Each price divided by the ratios of the splits that follow it. A ratio of 1 vouches for that day's move."""
    row_of = {name: row for row, name in enumerate(series.names)}
    own = [split for split in splits if split.asset in row_of]
    if not own:
        return series
    values = series.values.copy()
    for split in own:
        values[row_of[split.asset], : np.searchsorted(series.days, split.day)] /= split.ratio
    real_moves = tuple((split.asset, split.day) for split in own if split.ratio == 1)
    return replace(series, values=values, real_moves=real_moves)


def last_values(series: Series, days: Ints, reach: float = np.inf) -> Floats:
    """Each row's last positive value on or before each of `days`, if at most `reach` days old: (names, days)."""
    reserve_panel(len(series.names), len(days))
    at = np.searchsorted(series.days, days, side="right") - 1
    found = series.values.take(at, axis=1, mode="clip")
    found[:, (at < 0) | (days - series.days[at] > reach)] = np.nan
    for row in np.flatnonzero(~(found > 0).all(axis=1)):
        known = np.flatnonzero(series.values[row] > 0)
        blank = np.flatnonzero(~(found[row] > 0))
        found[row, blank] = np.nan
        if len(known):
            at = np.searchsorted(series.days[known], days[blank], side="right") - 1
            is_recent = (at >= 0) & (days[blank] - series.days[known[at]] <= reach)
            found[row, blank[is_recent]] = series.values[row, known[at[is_recent]]]
    return found


def rates_on(rates: Series, days: Ints) -> Floats:
    """Exchange rates (currencies, days). One holds for a week, as the markets' holidays differ."""
    return last_values(rates, days, _CARRIED_DAYS)


def converted(series: Series, rates: Series, currency_of: Mapping[str, str], return_type: ReturnType) -> Series:
    """In the base currency, of which `rates` give the price x of one unit of each other currency.

    A price P becomes Px. A simple return r becomes (1 + r) xₜ / xₜ₋₁ − 1, and a log return r + ln(xₜ / xₜ₋₁).
    """
    rows = [row for row, name in enumerate(series.names) if currency_of.get(name) in rates.names]
    if not rows:
        return series
    which = [rates.names.index(currency_of[series.names[row]]) for row in rows]
    values = series.values.copy()
    if series.are_prices:
        values[rows] *= rates_on(rates, series.days)[which]
    else:
        levels = rates_on(rates, np.append(series.days[0] - LONGEST_DAYS.get(series.frequency, 1), series.days))
        growth = (levels[:, 1:] / levels[:, :-1])[which]
        values[rows] = values[rows] + np.log(growth) if return_type == "log" else (1 + values[rows]) * growth - 1
    return replace(series, values=values)
