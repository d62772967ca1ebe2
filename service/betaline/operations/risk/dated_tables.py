"""Find the series in a table: wide, side by side or long."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, level_name
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.calendars import (
    LONGEST_DAYS,
    Frequency,
    distinct_days,
    frequency_of_gaps,
    iso,
    period_of,
    saturdays_as_fridays,
)
from betaline.engine.risk.series import Series, reserve_panel
from betaline.errors import InvalidInputError, listing, quoted
from betaline.operations.risk.date_columns import all_date_columns, copies_of, counts_rows, find_dates, side_by_side
from betaline.operations.risk.unreadable import Unreadable
from betaline.runtime.allowance import WORKSPACE, reserve_memory
from betaline.runtime.threads import each
from betaline.tables.cells.columns import Column
from betaline.tables.context import Label
from betaline.tables.table import Table, is_unnamed

Unit = Literal["price", "decimal", "percent"]

_FRENCH_MISSING = (-99.99, -999.0)
# These are for the sender to settle, and no fault of one asset.
_NEVER_FORGIVEN = ("ambiguous_number", "duplicate_columns", "uncalculated_formula")
_NO_DAY = np.datetime64("NaT").astype(np.int64)


def dated_tables(table: Table, date_column: str | None, *, is_long: bool = False) -> list["DatedTable"]:
    """The table with its dates; or, where series lie side by side, a table for each column of dates."""
    chosen = table.find(date_column) if date_column else None
    name = chosen or find_dates(table)
    if name is None or (name != date_column and counts_rows(table, name)):
        return [DatedTable(table, name, np.arange(1, table.rows + 1), dated=False)]
    candidates = copies_of(table, chosen) if chosen else all_date_columns(table, name)
    if len(candidates) > 1 and not is_long and (blocks := side_by_side(table, candidates)):
        return [DatedTable.of(block, block.names[0], may_be_short=True) for block in blocks]
    if len(candidates) > 1 and not chosen:
        message = f"`{table.context.name}` has dates in {listing(candidates)}, and {quoted(name)} was used. "
        table.context.warn("date_column_assumed", message + "Name the right one in `date_column`.")
    return [DatedTable.of(table, name)]


@dataclass
class DatedTable:
    """A table whose rows have dates, or else numbers from 1. Only days from `start` to `end` must not repeat.

    Rows after `as_of` are as if they had not arrived: their typos do not count, nor do the assets that they alone name.
    """

    table: Table
    date_column: str | None
    days: Ints
    dated: bool
    unreadable: list[Unreadable] = field(default_factory=list)
    start: float = -inf
    end: float = inf
    as_of: float = inf

    @classmethod
    def of(cls, table: Table, date_column: str, *, may_be_short: bool = False) -> "DatedTable":
        """With `may_be_short`, a row may be wholly blank, as where a longer series lies beside this one."""
        dates = table.column(date_column).dates()
        undated = np.isnat(dates)
        if may_be_short and undated.any():
            undated &= np.any([_is_filled(table.column(name)) for name in table.names if not is_unnamed(name)], axis=0)
        if len(rows := np.flatnonzero(undated)):
            raise table.context.cell_error("missing_value", date_column, rows, lambda _: "the date is missing")
        if not may_be_short:
            return cls(table, date_column, saturdays_as_fridays(dates.view(np.int64)), dated=True)
        days = dates.astype(np.int64)
        days[days != _NO_DAY] = saturdays_as_fridays(days[days != _NO_DAY])
        return cls(table, date_column, days, dated=True)

    @cached_property
    def _calendar(self) -> tuple[Ints, Ints]:
        """The distinct days of a long table, and each row's place among them."""
        days = distinct_days(self.days)
        places = np.zeros(days[-1] - days[0] + 1, np.int32)
        places[days - days[0]] = np.arange(len(days))
        return days, places[self.days - days[0]]

    def others(self, taken: Collection[str | None] = ()) -> list[str]:
        """The named columns besides the dates and those that are `taken`."""
        excluded = {self.date_column, *taken}
        return [name for name in self.table.names if name not in excluded and not is_unnamed(name)]

    def column(self, name: str, unit: Unit) -> Column:
        column = self.table.column(name)
        return column if unit == "price" else column.as_returns()

    def _numbers(self, column: Column) -> Floats:
        try:
            return column.numbers()
        except InvalidInputError as error:
            if error.code != "not_a_number" or self.as_of == inf:
                raise
            cells, wrong = column.numbers_despite_typos()
            if (wrong & (self.days <= self.as_of)).any():
                raise
            return cells

    def _are_used(self, days: Ints, *, from_before: bool) -> Bools:
        """A price or a rate is also needed `from_before` the start, on the last day that has one."""
        earlier = self.days[(self.days < self.start) & (self.days != _NO_DAY)]
        return (days >= (earlier.max() if from_before and len(earlier) else self.start)) & (days <= self.end)

    def per_date(self, name: str, unit: Unit) -> Series:
        """A column of a long table that repeats one value for each date, such as the market's."""
        context = self.table.context
        column = self.column(name, unit)
        cells = _in_decimals(column, self._numbers(column), unit)
        days, positions = self._calendar
        values = np.full(len(days), np.nan)
        present = ~np.isnan(cells)
        values[positions[present]] = cells[present]
        differs = present & (values[positions] != cells)
        if len(rows := np.flatnonzero(differs & self._are_used(self.days, from_before=True))):
            raise context.cell_error("duplicate_dates", name, rows, lambda _: "its date has another value too")
        values[positions[differs]] = np.nan
        return Series(context.name, [name], days, values[None], unit == "price")

    def wide(
        self,
        columns: Sequence[str],
        unit: Unit,
        names: Sequence[str] = (),
        *,
        lenient: bool = False,
        carries: bool = False,
    ) -> Series:
        """A series a column, renamed to any `names`. If `lenient`, an unreadable one is noted and is all missing.

        A rate `carries` on to later days.
        """
        names = names or columns
        order = np.argsort(self.days, kind="stable")
        order = order[self.days[order] != _NO_DAY]
        days = self.days[order]
        repeats = np.flatnonzero(np.diff(days) == 0) + 1
        advice = "For a table in long form, name `asset_column` and `value_column`."
        self._refuse_repeats(order[repeats], advice, from_before=carries or unit == "price")
        reserve_panel(len(columns), len(days))
        values = np.empty((len(columns), len(days)))
        in_order = np.array_equal(days, self.days)

        def fill(rows: range) -> list[Unreadable]:
            errors = []
            for row in rows:
                column = self.column(columns[row], unit)
                try:
                    cells = _in_decimals(column, self._numbers(column), unit)
                    values[row] = cells if in_order else cells[order]
                except InvalidInputError as error:
                    if not lenient or error.code in _NEVER_FORGIVEN:
                        raise
                    values[row] = np.nan
                    errors.append(Unreadable.in_column(names[row], column, error))
            return errors

        size = len(columns) if self.table.context.typed else 50  # only parsing text gains from threads
        shares = [range(at, min(at + size, len(columns))) for at in range(0, len(columns), max(size, 1))]
        self.unreadable += [error for errors in each(fill, shares) for error in errors]
        if len(repeats):
            values[:, np.searchsorted(days, days[repeats])] = np.nan
            values = np.delete(values, repeats, axis=1)
            days = np.delete(days, repeats)
        return Series(self.table.context.name, names, days, values, unit == "price", self.dated)

    def long(self, asset_column: str, value_column: str, unit: Unit) -> Series:
        """A series for each asset that the rows name. One with an unreadable cell is noted and is all missing."""
        table = self.table
        if not self.dated:
            raise table.context.error("dates_missing", "a table in long form needs dates. Name `date_column`.")
        assets = table.column(asset_column).texts()
        if len(rows := np.flatnonzero(assets.codes < 0)):
            raise table.context.cell_error("missing_value", asset_column, rows, lambda _: "the asset is missing")
        days, positions = self._calendar
        frequency = _frequency_within(assets, self.days, days)
        if frequency in LONGEST_DAYS:  # each asset may date its month by a different day
            _, period_places = np.unique(period_of(days, frequency), return_inverse=True)
            days, positions = days[np.append(np.diff(period_places) > 0, True)], period_places[positions]
        places = assets.codes * np.int64(len(days))
        places += positions
        is_sparse = len(days) * len(assets.labels) > max(100 * table.rows, 10**7)
        may_repeat = is_sparse or _has_repeats(places, len(days) * len(assets.labels))
        order = np.lexsort((self.days, places)) if may_repeat else np.zeros(0, int)
        repeats = order[1:][np.diff(places[order]) == 0]
        self._refuse_repeats(repeats, "Each asset may have one row a period.", from_before=unit == "price")
        if is_sparse:
            raise table.context.error("too_sparse", f"{quoted(asset_column)} has too many values to be the assets.")
        reserve_panel(len(assets.labels), len(days))
        values = np.full((len(assets.labels), len(days)), np.nan)
        names = list(map(asset_name, assets.labels))
        if frequency == "weekly":
            _warn_of_earlier_days(table, names, assets.codes, self.days < days[positions])
        column = self.column(value_column, unit)
        cells, wrong = column.numbers_despite_typos()
        values.ravel()[places] = _in_decimals(column, cells, unit)
        values.ravel()[places[repeats]] = np.nan
        has_arrived = self.days <= self.as_of if self.as_of < inf else np.ones(table.rows, bool)
        wrong = wrong & has_arrived
        if wrong.any():
            texts = column.texts()
            rows = np.flatnonzero(wrong)
            owners = assets.codes[rows]
            for code in np.unique(owners):
                values[code] = np.nan
                self.unreadable.append(Unreadable.in_rows(names[code], column, texts, rows[owners == code]))
        series = Series(table.context.name, names, days, values, unit == "price")
        if has_arrived.all() or not has_arrived.any():
            return series
        return series.select(np.flatnonzero(np.bincount(assets.codes[has_arrived])).tolist())

    def on_own_rows(self, series: Series, asset_column: str) -> Series:
        """One series of a long table, without the dates on which only other series have a row."""
        if series.has_value.all():
            return series
        assets = self.table.column(asset_column).texts()
        is_own = np.array([asset_name(label) in series.names for label in assets.labels])[assets.codes]
        return series.on(series.days[series.has_value | np.isin(series.days, self.days[is_own])])

    def _refuse_repeats(self, rows: Ints, advice: str, *, from_before: bool) -> None:
        """Those that are not used pass, and their date then has no value."""

        def describe(row: int) -> str:
            return f"the date {iso(self.days[row])} occurs more than once"

        if len(rows) and len(used := np.sort(rows[self._are_used(self.days[rows], from_before=from_before)])):
            raise self.table.context.cell_error("duplicate_dates", self.date_column or "", used, describe, advice)


def _frequency_within(assets: Categorical, days: Ints, distinct: Ints) -> Frequency:
    """By the gaps between each asset's own days. The assets' calendars are laid end to end, and far apart."""
    span = int(distinct[-1] - distinct[0]) + 1
    fits_32_bits = 2 * span * len(assets.labels) + abs(int(distinct[0])) < 2**31  # which sort twice as fast
    moments = np.multiply(assets.codes, 2 * span, dtype=np.int32 if fits_32_bits else np.int64)
    np.add(moments, days, out=moments, casting="same_kind")
    if (gaps := np.diff(moments)).min(initial=0) < 0:
        moments.sort()
        gaps = np.diff(moments)
    return frequency_of_gaps(gaps[(gaps > 0) & (gaps < span)])


def _has_repeats(places: Ints, count: int) -> bool:
    reserve_memory(WORKSPACE, count)
    is_taken = np.zeros(count, bool)
    is_taken[places] = True
    return bool(np.count_nonzero(is_taken) < len(places))


def _warn_of_earlier_days(table: Table, names: Sequence[str], owners: Ints, is_early: Bools) -> None:
    """For a long table, whose weeks each take the last date that any asset gives them."""
    if early := np.flatnonzero(2 * np.bincount(owners, is_early) > np.bincount(owners)).tolist():
        message = (
            f"In `{table.context.name}`, the weeks of {listing([names[code] for code in early])} are dated earlier "
            "than the others'. They were matched by week, which is right only if all hold its closing values."
        )
        table.context.warn("dates_unmatched", message)


def _in_decimals(column: Column, values: Floats, unit: Unit) -> Floats:
    """A cell that carries its own % sign is a fraction already."""
    if unit != "price" and (values < -99).any():
        values = np.where(np.isin(values, _FRENCH_MISSING), np.nan, values)
    return values / 100 if unit == "percent" and column.name not in column.context.reading.percent_columns else values


def asset_name(label: Label) -> str:
    return label if isinstance(label, str) else level_name(label)


def _is_filled(column: Column) -> Bools:
    try:
        return ~np.isnan(column.numbers())
    except InvalidInputError:
        return column.texts().codes >= 0
