"""Frequencies and periods. A date is a count of days from 1970-01-01."""

import datetime
import re
from contextlib import suppress
from typing import Literal

import numpy as np

from betaline.engine.numerics.arrays import Bools, Ints
from betaline.errors import invalid

Frequency = Literal["daily", "weekly", "monthly", "quarterly", "yearly", "irregular"]
Period = Literal["month", "quarter", "year"]

PERIODS_PER_YEAR: dict[Frequency, int] = {"daily": 252, "weekly": 52, "monthly": 12, "quarterly": 4, "yearly": 1}
LONGEST_DAYS: dict[Frequency, int] = {"weekly": 7, "monthly": 31, "quarterly": 92, "yearly": 366}
CLOSING_DAYS = 4  # a period's last trading day may lie this far before its last day
_LONGEST_CLOSURE_DAYS = 14
_END_OF_SATURDAY_TRADING = (datetime.date(1953, 1, 1) - datetime.date(1970, 1, 1)).days  # in New York
_MONTHS: dict[Frequency, int] = {"monthly": 1, "quarterly": 3, "yearly": 12}
_GAPS: dict[Frequency, tuple[float, float]] = {
    "daily": (0, 4.5),
    "weekly": (5, 9),
    "monthly": (26, 35),
    "quarterly": (85, 97),
    "yearly": (355, 375),
}


def iso(day: int | np.integer) -> str:
    return str(np.datetime64(int(day), "D"))


def day_name(day: int | np.integer, *, dated: bool) -> str:
    return iso(day) if dated else f"row {day}"


def day_of(value: str | int | None, field: str, *, dated: bool) -> int | None:
    """The day that a `field` of a request gives as YYYY-MM-DD or, for undated series, as a row's number."""
    if value is None:
        return None
    if not dated and re.fullmatch(r"[0-9]{1,9}", str(value)):
        return int(value)
    if dated and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", str(value)):
        with suppress(ValueError):
            return (datetime.date.fromisoformat(str(value)) - datetime.date(1970, 1, 1)).days
    wanted = "a date written YYYY-MM-DD" if dated else "a row's number, as the series are undated"
    raise invalid("invalid_request", f"`{field}` must be {wanted}.", field=field)


def frequency_of_gaps(gaps: Ints) -> Frequency:
    """By the median number of days from one date to the next."""
    typical = np.median(gaps) if 2 * np.count_nonzero(gaps == 1) <= len(gaps) > 0 else 1
    return next((name for name, (low, high) in _GAPS.items() if low <= typical <= high), "irregular")


def frequency_of(days: Ints) -> Frequency:
    """Dates about a week apart are weekly only if no two share a week."""
    frequency = frequency_of_gaps(np.diff(days))
    return "irregular" if frequency == "weekly" and not np.diff(period_of(days, frequency)).all() else frequency


def period_of(days: Ints, frequency: Frequency) -> Ints:
    """A number that is the same throughout a period, and one more in the next. Weeks end on Fridays."""
    if frequency == "weekly":
        return (days - 2) // 7
    if frequency not in _MONTHS:
        return days
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) // _MONTHS[frequency]


def last_day(periods: Ints, frequency: Frequency) -> Ints:
    """The last calendar day of each week, month, quarter or year that `period_of` numbers."""
    if frequency == "weekly":
        return periods * 7 + 8
    next_months = ((periods + 1) * _MONTHS[frequency]).astype("datetime64[M]")
    return next_months.astype("datetime64[D]").astype(np.int64) - 1


def weekday_of(days: Ints) -> Ints:
    """From 0 for Monday to 6 for Sunday."""
    return (days + 3) % 7


def distinct_days(days: Ints) -> Ints:
    """In order. They are marked on a calendar, which is much faster than sorting a long table's."""
    if not len(days):
        return days
    first = days.min()
    occurs = np.zeros(days.max() - first + 1, bool)
    occurs[days - first] = True
    return np.asarray(np.flatnonzero(occurs) + first)


def saturdays_as_fridays(days: Ints) -> Ints:
    """Saturdays among weekly dates are last trading days, if there are Fridays too or all are from before 1953.

    Each Saturday then closes the week of the Friday before it. Any other dates are returned as they are.
    """
    distinct = distinct_days(days)
    on_friday, on_saturday, on_sunday = np.bincount(weekday_of(distinct), minlength=7)[4:] > 0
    if not on_saturday or on_sunday or not (on_friday or days.max() < _END_OF_SATURDAY_TRADING):
        return days
    return np.where(weekday_of(days) == 5, days - 1, days) if frequency_of_gaps(np.diff(distinct)) == "weekly" else days


def never_closes(days: Ints) -> bool:
    """Whether each day of the week is among these at least half as often as the commonest."""
    counts = np.bincount(weekday_of(days), minlength=7)
    return bool(2 * counts.min() >= counts.max())


def long_gaps(periods: Ints, frequency: Frequency) -> Bools:
    """For each step between `periods`, whether it skips a period, or more days than holidays explain."""
    longest = _LONGEST_CLOSURE_DAYS if frequency == "daily" else 1
    return (np.diff(periods) > longest) & (frequency != "irregular")


def trading_days_between(first: int, last: int) -> bool:
    """Whether markets open on any day from `first` to `last`: weekdays but New Year's Day and Christmas."""
    days = np.arange(first, last + 1).astype("datetime64[D]")
    for day in days[np.is_busday(days)].tolist():
        new_year_observed = (day.month, day.day, day.weekday()) == (1, 2, 0)
        if (day.month, day.day) not in ((1, 1), (12, 25)) and not new_year_observed:
            return True
    return False


def is_open(first: int, last: int, trading_days: Ints) -> bool:
    """Whether a market trades from `first` to `last`: by its `trading_days` where they reach, and else by custom."""
    if trading_days[0] <= first and last <= trading_days[-1]:
        return bool(((trading_days >= first) & (trading_days <= last)).any())
    return first <= last if never_closes(trading_days) else trading_days_between(first, last)
