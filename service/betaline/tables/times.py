"""Find the column that orders a table's rows, and read it as numbers: dates become seconds since 1970."""

import re

import numpy as np
import pyarrow as pa

from betaline.engine.data.frame import spells_a_number
from betaline.engine.numerics.arrays import Floats
from betaline.errors import InvalidInputError
from betaline.tables.cells.column_types import TypedColumn
from betaline.tables.cells.columns import CategoryColumn, Column, DateColumn
from betaline.tables.cells.dates import DateReading, is_date, read_dates
from betaline.tables.cells.text import TextColumn
from betaline.tables.table import Table, folded, names_dates

_CLOCK = re.compile(
    r"[T ](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[AP]M)?"
    r"[ A-Z]*(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$",
    re.IGNORECASE | re.ASCII,
)
_QUARTER = re.compile(r"(\d{4})[-: ]?Q([1-4])|Q([1-4])[-/ ](\d{4})", re.IGNORECASE | re.ASCII)
_WEEK = re.compile(r"(\d{4})-?W(\d\d?)", re.IGNORECASE | re.ASCII)
_YEAR = r"f?year|yr|fy|jahr|ann[eé]e|a[nñ]o|anno"
_NAME_OF_YEARS = re.compile(rf"(.*[ _.-])?({_YEAR})([ _.-].*)?|.*year|time|period|season|date|t")
_YEARS = (1500, 2500)
_PACKED_DATES = ((180001, 219912), (18000101, 21991231))
_EPOCH = np.datetime64(0, "s")
_SECOND = np.timedelta64(1, "s")
_LONGEST_DATE = 50
_SAMPLED = 101


def time_columns(table: Table, taken: list[str]) -> list[str]:
    """The only column of dates, or else of years, among those not `taken`. Failing that, all that there are."""
    notices = list(table.context.notices)
    kinds = {name: _kind_of_time(table.column(name)) for name in table.names if name not in taken}
    table.context.notices[:] = notices  # columns that were only looked at draw no warning
    dates, years = ([name for name, found in kinds.items() if found == kind] for kind in ("dates", "years"))
    return dates if len(dates) == 1 else years if len(years) == 1 else dates + years


def _kind_of_time(column: Column) -> str | None:
    """A column that is mostly empty dates some event, and not the rows."""
    try:
        if _holds_times(column):
            return "dates"
        values = numbers_in(column)
    except InvalidInputError:
        return None
    if values is None:
        return None
    present = values[~np.isnan(values)]
    if 2 * len(present) <= len(values):
        return None
    name = folded(column.name)
    low, high = present.min(), present.max()
    if names_dates(name) and any(first <= low and high <= last for first, last in _PACKED_DATES):
        return "dates"
    if _YEARS[0] <= low and high <= _YEARS[1]:
        return "years" if _NAME_OF_YEARS.fullmatch(name) or _counts_years(present) else None
    return "years" if re.fullmatch(_YEAR, name) else None


def _counts_years(values: Floats) -> bool:
    """Under any name: whole numbers with none left out, which mostly move by 1 or are equally common."""
    distinct, counts = np.unique(values, return_counts=True)
    is_complete = len(distinct) > 2 and distinct[0].is_integer() and (np.diff(distinct) == 1).all()
    return bool(is_complete and (np.ptp(counts) == 0 or np.mean(np.abs(np.diff(values)) == 1) > 0.7))


def _holds_times(column: Column) -> bool:
    """Whether most of a few cells from all over are dates, quarters or weeks. Bare numbers never are."""
    if not isinstance(column, TextColumn) and column.holds_numbers():  # of text, that would read every cell
        return False
    cells = column.arrow()
    sample = cells.take(np.linspace(0, len(cells) - 1, min(len(cells), _SAMPLED)).astype(int))
    if isinstance(column, DateColumn):
        return bool(2 * sample.null_count < len(sample))
    texts = [str(cell).strip() for cell in sample.to_pylist()]
    return 2 * sum(is_date(text) or _numbered_period(text) is not None for text in texts) > len(texts)


def numbers_in(column: Column) -> Floats | None:
    """Its values if they are numbers, even ones that were sent as a category."""
    if not _holds_times(column) and column.holds_numbers():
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
    if all(period is not None for period in periods):
        return _seconds(np.array([*periods, None], dtype="datetime64[D]"))[coded.codes]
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


def _numbered_period(text: str) -> np.datetime64 | None:
    """The first day of a quarter such as 2024Q3, or of an ISO week such as 2024-W31."""
    if match := _QUARTER.fullmatch(text):
        return np.datetime64(f"{match[1] or match[4]}-{3 * int(match[2] or match[3]) - 2:02}-01")
    if match := _WEEK.fullmatch(text):
        monday = np.busday_offset(f"{match[1]}-01-04", 0, roll="backward", weekmask="Mon")
        return monday + np.timedelta64(int(match[2]) - 1, "W")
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
