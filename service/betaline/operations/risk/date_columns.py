"""Find a table's column of dates, or its several where series lie side by side."""

import re
from itertools import pairwise

import numpy as np

from betaline.errors import InvalidInputError
from betaline.tables.cells.dates import foreign_month
from betaline.tables.table import Table, folded, is_unnamed

_DATE_NAME = re.compile(
    r"(.*[ _])?(date|datum|fecha)s?|date ?time|time(stamp)?|as[ _]?of|day|week|month|year|period|caldt|yyyymm(dd)?|t"
)
_DATE_WORD = re.compile(r"(?<![a-z])(date|datum|fecha)s?(?![a-z])", re.IGNORECASE)
_COPY_NUMBER = re.compile(r"\.+[0-9]+$")
_WIDEST_DOWNLOAD = 10


def all_date_columns(table: Table, found: str) -> list[str]:
    """The one that was `found` and any others, from left to right. Only likely columns are read, until one is."""
    names = list(table.names)
    named = {*filter(_DATE_WORD.search, names), *copies_of(table, found)}
    likely = {*named, *filter(is_unnamed, names), *names[:_WIDEST_DOWNLOAD], *names[-3:]} - {found}

    def is_dates(name: str) -> bool:
        may_be_packed = name in named or (is_unnamed(name) and is_unnamed(found))
        return name == found or _holds_dates(table, name) or (may_be_packed and _holds_date_numbers(table, name))

    return list(filter(is_dates, names)) if any(is_dates(name) for name in names if name in likely) else [found]


def copies_of(table: Table, name: str) -> list[str]:
    """Such as `Date` and `Date.1`: readers number a name that is repeated."""
    stem = _COPY_NUMBER.sub("", name)
    return [other for other in table.names if other.startswith(stem) and _COPY_NUMBER.sub("", other) == stem]


def side_by_side(table: Table, date_columns: list[str]) -> list[Table] | None:
    """A table for each date column and the columns at its right; or None, unless each of them dates a series."""
    names = list(table.names)
    edges = [*map(names.index, date_columns), len(names)]
    if any(_series_length(table, name) for name in names[: edges[0]]):
        return None
    blocks = [names[start:stop] for start, stop in pairwise(edges)]
    for dates, *others in blocks:
        length = next(filter(None, (_series_length(table, name) for name in others)), 0)
        # Dates that mostly repeat or are blank, as a dividend's are, do not date the numbers beside them.
        if not length or 2 * len(table.column(dates).texts().labels) <= length:
            return None
    return [Table(block, table.rows, table.column, table.context) for block in blocks]


def _series_length(table: Table, name: str) -> int:
    """How many numbers a named column of numbers holds."""
    try:
        if is_unnamed(name) or not table.column(name).holds_numbers():
            return 0
        return int(np.count_nonzero(~np.isnan(table.column(name).numbers_despite_typos()[0])))
    except InvalidInputError:
        return table.rows


def _holds_date_numbers(table: Table, name: str) -> bool:
    """Mostly whole numbers as large as 45322 or 20240131."""
    try:
        values = table.column(name).numbers_despite_typos()[0]
    except InvalidInputError:
        return False
    like_dates = (values > 10_000) & (values == np.floor(values))
    return bool(2 * like_dates.sum() > np.count_nonzero(~np.isnan(values)))


def _holds_dates(table: Table, name: str) -> bool:
    try:
        return table.column(name).holds_dates()
    except InvalidInputError:
        return False


def find_dates(table: Table) -> str | None:
    """By name, else by content. Tickers such as T and TIME are names of dates only where they do not hold prices."""
    names = table.names
    if not names:
        raise table.context.error("not_a_table", "the table has no columns.")
    named = [name for name in names if _DATE_NAME.fullmatch(folded(name)) or is_unnamed(name)]
    surely = [name for name in named if "dat" in folded(name)]
    by_content = (name for name in [*named, *names[:3], *names[-3:]] if _holds_dates(table, name))
    if found := next(iter(surely), None) or next(by_content, None):
        return found
    for name in named:
        if counts_rows(table, name) or not _is_quantity(table, name):
            return name
    if _is_packed_dates(table, names[0]):
        return names[0]
    packed = (name for name in names if _DATE_WORD.search(name) and _holds_date_numbers(table, name))
    return next(packed, None) or (names[0] if _names_foreign_months(table, names[0]) else None)


def _names_foreign_months(table: Table, name: str) -> bool:
    """Such dates cannot be read. To take the table for undated would hide why, and pair its rows by position."""
    try:
        column = table.column(name)
        texts = [] if column.holds_numbers() else [str(label) for label in column.texts().labels[:400]]
    except InvalidInputError:
        return False
    months = list(filter(None, map(foreign_month, texts)))
    is_by_day = any(text[0].isdigit() for text in texts)
    return 2 * len(months) > len(texts) and (is_by_day or len(set(months)) > 1)


def _is_quantity(table: Table, name: str) -> bool:
    """Fractions make a price of a column named like dates, and small whole numbers a row index of an unnamed one."""
    column = table.column(name)
    if not column.holds_numbers():
        return False
    values = column.numbers_despite_typos()[0]
    has_fractions = (values > np.floor(values)).any() and np.nanmax(values) < 10_000
    return bool(has_fractions or (is_unnamed(name) and not (values > 1800).all()))


def _is_packed_dates(table: Table, name: str) -> bool:
    """A first column of whole numbers such as 20240131 or 45322, in order, under any name."""
    try:
        values = table.column(name).numbers()
        steps = np.diff(values)
        if not ((values == np.floor(values)).all() and ((steps >= 0).all() or (steps <= 0).all())):
            return False
        table.column(name).dates()
    except InvalidInputError:
        return False
    return True


def counts_rows(table: Table, name: str) -> bool:
    if _holds_dates(table, name):
        return False
    try:
        values = table.column(name).numbers()
    except InvalidInputError:
        return False
    return bool(values[0] < 1000 and (np.diff(values) == 1).all())
