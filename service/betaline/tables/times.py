"""A column that orders rows, as numbers: dates and timestamps become seconds since 1970."""

import re

import numpy as np
import pyarrow as pa

from betaline.engine.data.frame import spells_a_number
from betaline.engine.numerics.arrays import Floats
from betaline.tables.column_types import TypedColumn
from betaline.tables.columns import CategoryColumn, Column, DateColumn
from betaline.tables.dates import DateReading, is_date, read_dates

_CLOCK = re.compile(
    r"[T ](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[AP]M)?"
    r"[ A-Z]*(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$",
    re.IGNORECASE | re.ASCII,
)
_QUARTER = re.compile(r"(\d{4})[-: ]?Q([1-4])|Q([1-4])[-/ ](\d{4})", re.IGNORECASE | re.ASCII)
_WEEK = re.compile(r"(\d{4})-?W(\d\d?)", re.IGNORECASE | re.ASCII)
_EPOCH = np.datetime64(0, "s")
_SECOND = np.timedelta64(1, "s")
_LONGEST_DATE = 50
_SAMPLED = 50


def holds_times(column: Column) -> bool:
    """Whether its first cells are mostly dates, quarters or weeks. Bare numbers never are."""
    if isinstance(column, DateColumn):
        return True
    if column.holds_numbers():
        return False
    texts = [str(label).strip() for label in column.texts().labels[:_SAMPLED]]
    return 2 * sum(is_date(text) or _numbered_period(text) is not None for text in texts) > len(texts)


def numbers_in(column: Column) -> Floats | None:
    """Its values if they are numbers, even ones that were sent as a category."""
    if column.holds_numbers():
        return column.numbers()
    if isinstance(column, CategoryColumn) and all(map(spells_a_number, column.labels().labels)):
        return column.labels().mapped(float)
    return None


def read_times(column: Column) -> Floats:
    """NaN where a cell is missing. Numbers stay as they are, unless they follow the `date_format`."""
    column, date_format = column.as_written() if isinstance(column, TypedColumn) else (column, None)
    date_format = date_format or column.context.options.date_format
    if isinstance(column, DateColumn):
        return _seconds(np.asarray(column.arrow().to_numpy(zero_copy_only=False)))
    if "%" not in (date_format or "") and (numbers := numbers_in(column)) is not None:
        return numbers
    if not date_format and (plain := _plain_dates(column)) is not None:
        return plain
    coded = column.texts()
    texts = [str(label).strip()[:_LONGEST_DATE] for label in coded.labels]
    periods = list(map(_numbered_period, texts))
    if None not in periods:
        return np.array([*periods, np.nan], dtype=float)[coded.codes]
    reading = read_dates(texts, date_format)
    if reading.name != date_format and (numbers := numbers_in(column)) is not None:
        return numbers
    times = _moments(texts, reading)
    if reading.failures:
        advice = "`time` takes numbers, dates or quarters. If this is a date, give `date_format`, such as %d/%m/%Y."
        wrong = np.append(np.isnan(times), False)[coded.codes]
        raise column.refuse_cells("invalid_date", coded, wrong, "is not a date like the others", advice)
    if reading.rival is not None and not _order_is_certain(texts, times):
        advice = "No date in the column settles it: set `date_format`, such as %d/%m/%Y or %m/%d/%Y."
        wrong = coded.codes == reading.rival
        raise column.refuse_cells("ambiguous_date", coded, wrong, "could be more than one date", advice)
    column.context.reading.date_formats[column.name] = reading.name
    return np.append(times, np.nan)[coded.codes]


def _seconds(moments: np.ndarray) -> Floats:
    return np.asarray((moments - _EPOCH) / _SECOND)


def _plain_dates(column: Column) -> Floats | None:
    """Arrow reads a column of ISO 8601 far faster. None if any cell is something else."""
    try:
        moments = column.arrow().cast(pa.string()).cast(pa.timestamp("us"))
    except pa.ArrowException:
        return None
    return None if column.context.options.na_values else _seconds(moments.to_numpy(zero_copy_only=False))


def _numbered_period(text: str) -> int | None:
    """2024Q3 is 202403, and 2024-W31 is 202431."""
    if match := _QUARTER.fullmatch(text) or _WEEK.fullmatch(text):
        within, year = sorted(int(part) for part in match.groups() if part)
        return 100 * year + within
    return None


def _moments(texts: list[str], reading: DateReading) -> Floats:
    midnights = _seconds(np.array(reading.dates, dtype="datetime64[D]"))
    return np.asarray(midnights + np.array(list(map(_time_of_day, texts))))


def _time_of_day(text: str) -> float:
    """In seconds, less any offset from UTC."""
    if ":" not in text or not (clock := _CLOCK.search(text)):
        return 0.0
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"].upper() == "PM")
    offset = (60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)) * (-1 if clock["sign"] == "-" else 1)
    return 60 * (60 * hour + int(clock["minute"]) - offset) + float((clock["second"] or "0").replace(",", "."))


def _order_is_certain(texts: list[str], times: Floats) -> bool:
    """Whether the dates fall in the same order with the day first and with the month first, as 01/02/2024 and on do."""
    rivals = (_moments(texts, read_dates(texts, order)) for order in ("d", "m"))
    return all(np.array_equal(np.argsort(times), np.argsort(rival)) for rival in rivals if not np.isnan(rival).any())
