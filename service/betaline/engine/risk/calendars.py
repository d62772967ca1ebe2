"""Frequencies and periods. A date is a count of days from 1970-01-01."""

from typing import Literal

import numpy as np

from betaline.engine.arrays import Bools, Ints

Frequency = Literal["daily", "weekly", "monthly", "quarterly", "yearly", "irregular"]

PERIODS_PER_YEAR: dict[Frequency, int] = {"daily": 252, "weekly": 52, "monthly": 12, "quarterly": 4, "yearly": 1}
LONGEST_DAYS: dict[Frequency, int] = {"weekly": 7, "monthly": 31, "quarterly": 92, "yearly": 366}
_LONGEST_CLOSURE_DAYS = 14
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


def frequency_of_gaps(gaps: Ints) -> Frequency:
    typical = np.median(gaps) if len(gaps) else 1
    return next((name for name, (low, high) in _GAPS.items() if low <= typical <= high), "irregular")


def frequency_of(days: Ints) -> Frequency:
    frequency = frequency_of_gaps(np.diff(days))
    return "irregular" if frequency == "weekly" and not np.diff(period_of(days, frequency)).all() else frequency


def period_of(days: Ints, frequency: Frequency) -> Ints:
    """A number that is the same throughout a period, and one more in the next. Weeks end on Fridays."""
    if frequency == "weekly":
        return (days - 2) // 7
    if frequency not in _MONTHS:
        return days
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) // _MONTHS[frequency]


def first_day(periods: Ints, frequency: Frequency) -> Ints:
    if frequency == "weekly":
        return periods * 7 + 2
    return (periods * _MONTHS[frequency]).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def weekday_of(days: Ints) -> Ints:
    """From 0 for Monday to 6 for Sunday."""
    return (days + 3) % 7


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
