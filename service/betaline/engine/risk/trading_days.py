"""The calendar is the dates on which the market has a value. This puts each asset on it, whatever shares its table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.calendars import LONGEST_DAYS, long_gaps, period_of, weekday_of
from betaline.engine.risk.series import ReturnType, Series, compound, place
from betaline.errors import invalid, listing

_HOLIDAY_SPAN_DAYS = 5  # from the Thursday before Easter to the Tuesday after it
_SATURDAY = 5


@dataclass(frozen=True)
class Calendar:
    """`market` is on its trading days. On `missing_days` it was open, but its given return is missing."""

    market: Series
    missing_days: Ints

    @classmethod
    def of(cls, market: Series, assets: Sequence[Series]) -> "Calendar":
        if not market.has_value.any():
            raise invalid("no_overlap", f"{listing(market.names)} has no usable value.", field=market.source)
        traded = market.on(market.days[market.has_value])
        blank_days = market.days[~market.has_value]
        if market.are_prices:
            days = np.union1d(traded.days, _breaks(traded, blank_days, assets))
            return cls(market.on(days), blank_days[:0])
        was_open = ~_is_weekend_off(traded, blank_days)
        if traded.frequency in LONGEST_DAYS:
            was_open = ~np.isin(period_of(blank_days, traded.frequency), traded.periods)
        return cls(traded, blank_days[was_open])

    @property
    def opening(self) -> int:
        """The period at whose close the market's first return starts."""
        if self.market.are_prices:
            return int(self.market.periods[0])
        before = self.market.periods[0] - np.arange(1, 4)
        return int(before[~_is_weekend_off(self.market, before)][0])

    def covers(self, periods: Ints) -> Bools:
        """For periods that are not on the calendar: whether the market's next return spans them."""
        market = self.market
        if market.are_prices:
            return np.ones(len(periods), dtype=bool)
        closes = np.union1d(market.periods, period_of(self.missing_days, market.frequency))
        next_is_known = np.isin(closes[np.searchsorted(closes, periods)], market.periods)
        after_gap = long_gaps(np.append(self.opening, market.periods), market.frequency)
        return next_is_known & ~after_gap[np.searchsorted(market.periods, periods)]


def _is_weekend_off(market: Series, days: Ints) -> Bools:
    """Saturdays and Sundays, unless the market has traded on that day of the week."""
    weekdays = weekday_of(days)
    never_traded = ~np.isin(weekdays, weekday_of(market.days))
    return (weekdays >= _SATURDAY) & never_traded & (market.dated and market.frequency == "daily")


def _breaks(market: Series, blank_days: Ints, assets: Sequence[Series]) -> Ints:
    """A day in each long gap that the caller has marked with a row of blanks, so that no return spans it."""
    periods = period_of(blank_days, market.frequency)
    following = np.searchsorted(market.periods, periods)
    in_gap = np.pad(long_gaps(market.periods, market.frequency), 1)[following] & ~np.isin(periods, market.periods)
    for series in assets if in_gap.any() else ():
        in_gap &= ~np.isin(blank_days, series.days[series.has_value])
    first_in_each = np.unique(following[in_gap], return_index=True)[1]
    return blank_days[in_gap][first_in_each]


@dataclass(frozen=True)
class Matched:
    """A series on the calendar, with counts of the dates that it left unused or lacks, and of compounded returns."""

    series: Series
    unused: int = 0
    lacking: int = 0
    compounded: int = 0


def match(series: Series, calendar: Calendar, return_type: ReturnType | None) -> Matched:
    """Put a series of the market's frequency on the market's dates, so that paired returns span the same time.

    A price between two of those dates is skipped, and a return there compounds into the next one if `return_type` says
    how. What an asset does while the market's return is unknown is left out.
    """
    market = calendar.market
    if len(series.days) > 1 and series.frequency != market.frequency:
        return Matched(series)
    own = period_of(series.days, market.frequency)
    inside = (market.periods >= own[0]) & (market.periods <= own[-1])
    wanted = market.periods[inside]
    days = market.days[inside]
    values = place(series.values, own, wanted)
    if not len(wanted):
        return Matched(replace(series, days=days, values=values))
    lacking = int(np.count_nonzero(~np.isin(wanted, own)))
    between = np.flatnonzero(~np.isin(own, wanted) & (own > calendar.opening) & (own < wanted[-1]))
    is_covered = calendar.covers(own[between])
    following = np.searchsorted(wanted, own[between])
    unused = series.during(between).has_value & (own[between] > market.periods[0])
    compounded = 0
    if series.are_prices:
        values = _without_moves(values, series.values[:, between[~is_covered]], following[~is_covered])
        reach = 1 if market.frequency in LONGEST_DAYS else _HOLIDAY_SPAN_DAYS
        before = np.flatnonzero((own >= market.periods[0] - reach) & (own <= calendar.opening))
        if len(before) and not market.are_prices:
            # The market's first return needs a price from the day before it, which only the assets' dates can tell.
            days = np.append(series.days[before[-1]], days)
            values = np.column_stack([_carried_forward(series.values[:, before])[:, -1], values])
    elif is_covered.any() and (return_type or market.are_prices):
        closed = series.during(between[is_covered])
        values = _with_closed_days(values, closed, following[is_covered], return_type)
        if return_type:
            compounded = int(np.count_nonzero(~np.isnan(closed.values)))
            unused &= ~is_covered
    return Matched(replace(series, days=days, values=values), int(unused.sum()), lacking, compounded)


def _without_moves(prices: Floats, skipped: Floats, following: Ints) -> Floats:
    """Rescale `prices` so that the return into each `following` column starts from the last price skipped before it."""
    if not following.any():
        return prices
    moves = np.ones_like(prices)
    for column in np.unique(following[following > 0]):
        last = _carried_forward(skipped[:, following == column])[:, -1]
        moves[:, column] = np.nan_to_num(last / prices[:, column - 1], nan=1)
    return prices / np.cumprod(moves, axis=1)


def _with_closed_days(returns: Floats, closed: Series, following: Ints, return_type: ReturnType | None) -> Floats:
    """Compound the returns of closed days into the `following` columns. With no type, those that need it go missing."""
    columns, starts = np.unique(following, return_index=True)
    present = ~np.isnan(closed.values)
    returns = returns.copy()
    if return_type is None:
        returns[:, columns] = np.where(np.logical_or.reduceat(present, starts, axis=1), np.nan, returns[:, columns])
        return returns
    # A blank means that the asset was closed too, unless it usually trades on that day of the weekend.
    traded = present.copy()
    for weekday in (_SATURDAY, _SATURDAY + 1):
        on_day = weekday_of(closed.days) == weekday
        traded[:, on_day] |= (2 * present[:, on_day].sum(axis=1) > on_day.sum())[:, None]
    earlier = compound(np.where(traded, closed.values, 0), starts, return_type)
    returns[:, columns] += earlier if return_type == "log" else earlier * (1 + returns[:, columns])
    return returns


def _last_known(values: Floats) -> Ints:
    """For each cell, the last column up to it in which its row has a value, or -1."""
    return np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(values.shape[1])), axis=1)


def _carried_forward(values: Floats) -> Floats:
    return np.take_along_axis(values, np.maximum(_last_known(values), 0), axis=1)


def by_own_dates(series: Series, market: Series) -> list[Series]:
    """Split a table whose rows are more frequent than the market in it, so that each asset shows its own frequency."""
    shares_rows = series.source == market.source and np.isin(market.days, series.days).all()
    if market.frequency == "daily" or not shares_rows:
        return [series]
    if series.frequency == market.frequency and np.diff(series.periods).all():
        return [series]
    is_market_day = np.isin(series.days, market.days)

    def dates_of(row: int) -> tuple[int, ...]:
        present = ~np.isnan(series.values[row])
        if is_market_day[present].all():
            return tuple(market.days)
        own = series.select([row]).on(series.days[present])
        return tuple(series.days if own.frequency == "daily" else own.days)

    runs = groupby(range(len(series.names)), dates_of)
    return [series.select(list(rows)).on(np.array(days)) for days, rows in runs]


def over_holidays(series: Series) -> tuple[Series, int]:
    """Daily series, where no daily market tells the trading days: a short blank is taken for the asset's own holiday.

    That holds at weekends, and on rows that other series keep. Also counts the weekday returns taken as 0 for it.
    """
    gapped = np.flatnonzero(np.isnan(series.values).any(axis=1))
    if not len(gapped):
        return series, 0
    cells = series.values[gapped]
    days = series.days
    previous = np.append(days, days[0] - 1)[_last_known(cells)]
    following = np.append(days[::-1], days[-1] + 1)[_last_known(cells[:, ::-1])][:, ::-1]
    is_weekend = weekday_of(days) >= _SATURDAY
    closed = np.isnan(cells) & (following - previous <= _HOLIDAY_SPAN_DAYS) & (series.has_value | is_weekend)
    values = series.values.copy()
    values[gapped] = np.where(closed, _carried_forward(cells) if series.are_prices else 0, cells)
    assumed = 0 if series.are_prices else int(np.count_nonzero(closed & ~is_weekend))
    return replace(series, values=values), assumed
