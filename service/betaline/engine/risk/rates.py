"""The risk-free rate of each period, which makes returns excess returns."""

import re
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.calendars import LONGEST_DAYS, day_name, period_of
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.series import Series, check_one_per_period, place, resample
from betaline.errors import Notice, invalid

_FOR_EVER = 2**40
_CARRY_ADVICE = "For a rate that is listed only when it changes, set risk_free_carry=always."
_EXCESS_MARKET = re.compile(r"[\W_]*(mkt|market|r[\W_]*m)[\W_]*(minus[\W_]*)?r[\W_]*f[\W_]*")


@dataclass(frozen=True)
class DatedRate:
    """One series of rates in decimals: each for a year, or else for one of its own periods."""

    series: Series
    is_annual: bool


def market_is_excess(name: str, declared: bool | None) -> bool:
    """Whether the market is already net of the risk-free rate. Unless that is declared, one named like `Mkt-RF` is."""
    return bool(_EXCESS_MARKET.fullmatch(name.casefold())) if declared is None else declared


def period_rates(
    rate: DatedRate | None, panel: Panel, options: RiskOptions, market_rows: int, notices: list[Notice]
) -> Floats:
    """The rate earned on each date of the panel's history, or NaN where none is recent enough.

    An annual rate is divided by the periods in a year. Daily rates compound over a week or a month as returns do.
    Undated rates pair with the `market_rows` by position.
    """
    if rate is None:
        rates: Floats = np.full(len(panel.history.days), options.risk_free_rate)
    else:
        rates = _on_dates(rate.series, panel, options, market_rows, annual=rate.is_annual)
    if len(lacking := panel.days[np.isnan(rates[panel.in_history])]):
        message = f"{len(lacking)} date(s), from {day_name(lacking[0], dated=panel.dated)}, have no recent risk-free "
        notices.append(Notice("risk_free_missing", message + "rate, so their returns are missing. " + _CARRY_ADVICE))
    if rate and not rate.is_annual:
        return rates
    if options.periods_per_year is None and rates.any():
        detail = "The dates are unevenly spaced, so an annual rate needs `periods_per_year`."
        raise invalid("frequency_mismatch", detail, field="periods_per_year")
    return rates / (options.periods_per_year or 1)


def _on_dates(rate: Series, panel: Panel, options: RiskOptions, undated_rows: int, *, annual: bool) -> Floats:
    days = panel.history.days
    frequency = panel.frequency
    return_type = options.return_type or "log"
    carry = _FOR_EVER if options.risk_free_carry == "always" else options.risk_free_carry
    if rate.dated != panel.dated:
        detail = f"`{rate.source}` must be dated if the series are, and only then."
        raise invalid("dates_missing", detail, field=rate.source)
    if not rate.dated:
        if len(rate.days) != undated_rows:
            detail = f"Undated series match by position, but `{rate.source}` does not have {undated_rows} rows."
            raise invalid("dates_missing", detail, field=rate.source)
        return _last_known(rate.days, rate.values[0], days, _FOR_EVER if carry == _FOR_EVER else 1)
    own = frequency if len(rate.days) < 2 else rate.frequency
    if carry == _FOR_EVER and own != "daily" and (own != frequency or not np.diff(rate.periods).all()):
        own = "irregular"  # the spacing of a rate's changes says nothing of its period
    if own == frequency and own in LONGEST_DAYS:
        check_one_per_period(rate)
        return _last_known(rate.periods, rate.values[0], period_of(days, own), max(carry // LONGEST_DAYS[own], 1))
    if annual or own == frequency or own == "irregular":
        gap = max(carry, LONGEST_DAYS.get(own, 0), LONGEST_DAYS.get(frequency, 0))
        return _last_known(rate.days, rate.values[0], days, gap)
    if own != "daily" or frequency not in LONGEST_DAYS:
        detail = f"The rates of `{rate.source}` are {own}, but the returns are {frequency}. Give annual rates instead."
        raise invalid("frequency_mismatch", detail, field="risk_free_unit")
    # Rows that other series keep in the market's own table earn no interest.
    shares_rows = rate.source == panel.market.source and panel.market.frequency == "daily"
    earning = panel.market.days if shares_rows else rate.days
    daily = _last_known(rate.days, rate.values[0], earning, carry)
    summed = resample(replace(rate, days=earning, values=daily[None]), frequency, return_type, earning, panel.end)[0]
    return np.asarray(place(summed.values, period_of(summed.days, frequency), period_of(days, frequency))[0])


def _last_known(keys: Ints, values: Floats, wanted: Ints, longest_gap: int) -> Floats:
    """The latest value at or before each `wanted` key, unless it is older than `longest_gap`."""
    keys = np.append(-(2**40), keys[~np.isnan(values)])  # a key long ago, so that each wanted one has a predecessor
    values = np.append(np.nan, values[~np.isnan(values)])
    positions = np.searchsorted(keys, wanted, side="right") - 1
    return np.where(wanted - keys[positions] <= longest_gap, values[positions], np.nan)
