"""The data as it stood on a date, and the series that had stopped by then."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.calendars import CLOSING_DAYS, LONGEST_DAYS, day_name, last_day, period_of
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.series import Series
from betaline.errors import Notice, invalid, quoted

_FRESH_DAYS = 7
_NAMED = 100
_NEVER = -(2**40)


def until(series: Series, day: int) -> Series:
    """The series up to `day`, so that later rows cannot affect the calendar, a check or a figure."""
    return series.during(slice(int(np.searchsorted(series.days, day, side="right"))))


def known_on(day: int, assets: Sequence[Series], market: Series) -> tuple[list[Series], Series]:
    """The assets and the market up to `day`. A table of assets that starts later is all missing."""
    known_market = until(market, day)
    known = [until(series, day) for series in assets]
    if len(known_market.days) <= market.are_prices or all(len(each.days) <= each.are_prices for each in known):
        first = max(market.days[0], min(series.days[0] for series in assets))
        detail = f"No return lies on or before `as_of`; the series start at {day_name(first, dated=market.dated)}."
        raise invalid("no_overlap", detail, field="as_of")
    longest = max(known, key=lambda series: len(series.days))
    return [series if len(series.days) else series.on(longest.days) for series in known], known_market


def latest_day(many: Sequence[Series]) -> int:
    """The last date on which any series has a value."""
    return max(int(_last_days(series.values, series.days).max()) for series in many)


def stale_series(panel: Panel, given: Sequence[Series], day: int, proxied: Collection[str]) -> dict[str, int]:
    """The last day of each asset and factor with no return in the 7 days, or one period, up to `day`.

    The panel stops where the assets or the market do. The `given` series tell which of them went on beyond that.
    """
    last_values: dict[str, int] = {}
    for series in given:
        last_values.update(zip(series.names, _last_days(series.values, series.days).tolist(), strict=True))
    names = panel.names + panel.factor_names
    last_returns = np.concatenate([_last_days(panel.assets, panel.days), _last_days(panel.factors, panel.days)])
    latest = np.array([last_values[name] for name in names])
    went_on = period_of(latest, panel.frequency) > period_of(panel.days[-1:], panel.frequency)
    last = np.where(went_on, latest, last_returns)
    stale = {names[at]: last[at] for at in np.flatnonzero(is_stale(last, day, panel))}
    return {name: int(since) for name, since in stale.items() if name not in proxied or last_values[name] != _NEVER}


def stale_notices(panel: Panel, stale: dict[str, int], day: int) -> Iterator[Notice]:
    if not stale:
        return
    places = [
        f"{quoted(name)} ({'none' if since == _NEVER else 'last on ' + day_name(since, dated=panel.dated)})"
        for name, since in list(stale.items())[:_NAMED]
    ]
    more = f" and {len(stale) - _NAMED} more" if len(stale) > _NAMED else ""
    message = f"As of {day_name(day, dated=panel.dated)}, {len(stale)} series have no recent return: "
    yield Notice("stale_data", f"{message}{', '.join(places)}{more}.")


def is_stale(last: Ints, day: int, panel: Panel) -> Bools:
    """For each of the `last` dates, whether it lies more than 7 days, or one period, before `day`."""
    if not panel.dated:
        return day - last > 1
    if panel.frequency == "irregular":
        return day - last > max(_FRESH_DAYS, np.median(np.diff(panel.market.days)))
    if panel.frequency not in LONGEST_DAYS:
        return day - last > _FRESH_DAYS
    # A month whose last trading day was the 26th is not older for that.
    closing = last_day(period_of(last, panel.frequency), panel.frequency)
    return day - np.where(closing - last <= CLOSING_DAYS, closing, last) > LONGEST_DAYS[panel.frequency]


def _last_days(values: Floats, days: Ints) -> Ints:
    """For each row of `values` (rows, days), the last day on which it has one."""
    last = np.full(len(values), days[-1])
    stopped = np.flatnonzero(np.isnan(values[:, -1]))
    last[stopped] = np.where(np.isnan(values[stopped]), _NEVER, days).max(axis=1)
    return last
