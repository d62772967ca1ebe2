"""Signs that series are dated in ways that would pair the wrong returns."""

from collections.abc import Iterator, Sequence

import numpy as np

from betaline.engine.risk.calendars import LONGEST_DAYS, Frequency, iso, last_day, long_gaps
from betaline.engine.risk.series import Series
from betaline.errors import Notice, invalid


def calendar_gaps(market: Series) -> Iterator[Notice]:
    """A long gap between two prices becomes a single return."""
    frequency = market.frequency
    gaps = np.flatnonzero(long_gaps(market.periods, frequency) & market.has_value[:-1] & market.has_value[1:])
    if market.are_prices and len(gaps):
        span = " to ".join(map(iso, market.days[gaps[0] : gaps[0] + 2]))
        message = f"The dates have {len(gaps)} long gap(s), the first from {span}. Each counts as one "
        yield Notice("calendar_gap", message + f"{frequency} return; to leave it out, add a row of blanks inside it.")


def differing_days(assets: Sequence[Series], market: Series, frequency: Frequency) -> Iterator[Notice]:
    """Weekly and monthly series match by period, which is wrong if their values are from different days of it."""
    if frequency not in LONGEST_DAYS:
        return
    reference = _days_before_end(market, frequency)
    for series in assets:
        own = _days_before_end(series, frequency)
        if frequency == "weekly" and (own >= 5) != (reference >= 5):
            source = series.source if own >= 5 else market.source
            detail = f"`{source}` is dated on weekends, which may stand for the week before or after. "
            raise invalid("ambiguous_date", detail + "Date it by Fridays.", field=source)
        has_prices = any(each.are_prices and each.frequency == frequency for each in (series, market))
        apart = abs(own - reference)
        # A month's return is often dated by its first day, and its last trading day moves about.
        if apart >= 1 if frequency == "weekly" else (has_prices and apart > 5):
            message = (
                f"`{series.source}` and `{market.source}` are dated on different days of each period. They were "
                "matched by period, which is right only if both hold its closing values."
            )
            yield Notice("dates_unmatched", message)
            return


def _days_before_end(series: Series, frequency: Frequency) -> float:
    if series.frequency != frequency:  # it will be resampled to each period's last day
        return 0
    return float(np.median(last_day(series.periods, frequency) - series.days))
