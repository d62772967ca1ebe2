"""The risk-free rate of each period."""

from dataclasses import replace

import numpy as np

from betaline.engine.arrays import Floats, Ints
from betaline.engine.risk.calendars import LONGEST_DAYS, period_of
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.series import ReturnType, Series, check_one_per_period, place, resample
from betaline.errors import invalid

_LONGEST_GAP_DAYS = 7


def dated_rates(rate: Series, panel: Panel, return_type: ReturnType, undated_rows: int, *, annual: bool) -> Floats:
    """One rate for each date of the market's history, in the unit of `rate`. NaN where none is recent enough."""
    days, frequency = panel.history_days, panel.frequency
    if rate.dated != panel.dated:
        raise invalid(
            "dates_missing", f"`{rate.source}` must be dated if the series are, and only then.", field=rate.source
        )
    if not rate.dated:
        if len(rate.days) != undated_rows:
            detail = f"Undated series match by position, but `{rate.source}` does not have {undated_rows} rows."
            raise invalid("dates_missing", detail, field=rate.source)
        return _last_known(rate.days, rate.values[0], days, 1)
    own = frequency if len(rate.days) < 2 else rate.frequency
    if own == frequency and own in LONGEST_DAYS:
        check_one_per_period(rate)
        return _last_known(period_of(rate.days, own), rate.values[0], period_of(days, own), 1)
    if annual or own == frequency or own == "irregular":
        gap = max(_LONGEST_GAP_DAYS, LONGEST_DAYS.get(own, 0), LONGEST_DAYS.get(frequency, 0))
        return _last_known(rate.days, rate.values[0], days, gap)
    if own != "daily" or frequency not in LONGEST_DAYS:
        detail = f"The rates of `{rate.source}` are {own}, but the returns are {frequency}. Give annual rates instead."
        raise invalid("frequency_mismatch", detail, field="risk_free_unit")
    # Rows that other series keep in the market's own table earn no interest.
    shares_rows = rate.source == panel.trading.source and panel.trading.frequency == "daily"
    earning = panel.trading.days if shares_rows else rate.days
    daily = _last_known(rate.days, rate.values[0], earning, _LONGEST_GAP_DAYS)
    summed = resample(replace(rate, days=earning, values=daily[None]), frequency, return_type, earning, panel.end)[0]
    return np.asarray(place(summed.values, period_of(summed.days, frequency), period_of(days, frequency))[0])


def _last_known(keys: Ints, values: Floats, wanted: Ints, longest_gap: int) -> Floats:
    known = ~np.isnan(values)
    keys, values = np.append(-(2**40), keys[known]), np.append(np.nan, values[known])
    positions = np.searchsorted(keys, wanted, side="right") - 1
    return np.where(wanted - keys[positions] <= longest_gap, values[positions], np.nan)
