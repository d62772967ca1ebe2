"""A book as people keep it: in lots, by date, in shares or money, with cash, and perhaps against a benchmark."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from betaline.datasets.sources import Sources
from betaline.engine.risk.calendars import day_of, iso
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.restating import converted
from betaline.engine.risk.series import Series
from betaline.errors import InvalidInputError, invalid, quoted
from betaline.operations.risk.books import Book, Books, Ledger
from betaline.operations.risk.currencies import read_rates, with_currencies
from betaline.operations.risk.inputs import Inputs, read_inputs
from betaline.operations.risk.lots import UNDATED, Lots, read_lots, refuse_namesakes
from betaline.operations.risk.window_end import calendar_of, refuse_stale
from betaline.schemas.risk import PortfolioRequest
from betaline.tables.table import folded

_NO_OTHERS: Mapping[str, Sequence[str]] = {}


def read_book(
    request: PortfolioRequest,
    sources: Sources,
    options: RiskOptions,
    *,
    by: str | None = None,
    also: Mapping[str, Sequence[str]] = _NO_OTHERS,
    optional: Sequence[str] = (),
    may_lack: Collection[str] = (),
) -> tuple[Book, Inputs]:
    """The book at the window's end, which must not be stale, and its series in the base currency.

    The series that other fields name are read `also`, and `optional` ones if they exist. A holding in `may_lack` that
    has no series is given one that is all missing.
    """
    reader = _Reader(request, sources, options, by, also, optional, may_lack)
    books, inputs = reader.books([_latest(lots, reader.end) for lots in reader.tables])
    book = books.on(reader.end)
    refuse_stale(reader.calendar, books.series, inputs, options, request.max_staleness)
    return book, inputs


def read_books(
    request: PortfolioRequest,
    sources: Sources,
    options: RiskOptions,
    *,
    by: str | None = None,
    also: Mapping[str, Sequence[str]] = _NO_OTHERS,
    optional: Sequence[str] = (),
    may_lack: Collection[str] = (),
) -> tuple[Books, Inputs]:
    """As `read_book`, for every date that is held from `start` to the window's end."""
    reader = _Reader(request, sources, options, by, also, optional, may_lack)
    start = day_of(options.start, "start", dated=reader.calendar.dated)
    earlier = reader.calendar.days[reader.calendar.days < (start or UNDATED)]
    eve = int(earlier[-1]) if len(earlier) else UNDATED
    return reader.books([_since(_until(lots, reader.end), eve) for lots in reader.tables])


def _until(lots: Lots, end: int) -> Lots:
    """A table with a single date is the book whatever that date is, as when today's book meets yesterday's closes."""
    if lots.days[0] == lots.days[-1]:
        return lots
    if lots.days[0] > end:
        detail = (
            f"its dates run from {iso(lots.days[0])} to {iso(lots.days[-1])}, and all follow the window's end, "
            f"{iso(end)}. Send one date's rows or, if they do not date the book, list the column in `holdings_ignore`."
        )
        raise lots.table.context.error("no_overlap", detail, lots.roles.date)
    return lots.where(lots.days <= end)


def _since(lots: Lots, day: int) -> Lots:
    """Without the books that were replaced by then, whose assets need no series."""
    return lots.where(lots.days >= lots.days[lots.days <= day].max(initial=UNDATED))


def _latest(lots: Lots, end: int) -> Lots:
    lots = _until(lots, end)
    return lots.where(lots.days == lots.days[-1])


class _Reader:
    """Which date's book is wanted depends on the series, so those of every date are read, and then narrowed."""

    def __init__(
        self,
        request: PortfolioRequest,
        sources: Sources,
        options: RiskOptions,
        by: str | None,
        also: Mapping[str, Sequence[str]],
        optional: Sequence[str],
        may_lack: Collection[str],
    ) -> None:
        self._request, self._sources, self._options, self._by = request, sources, options, by
        self._also, self._optional, self._may_lack = also, optional, set(map(folded, may_lack))
        self.tables = _read_tables(request, sources, by)
        held = [name for lots in self.tables for name in lots.assets[~lots.is_cash]]
        wanted = list(dict.fromkeys([*held, *(name for names in also.values() for name in names), *optional]))
        self._inputs = read_inputs(request, sources, wanted)
        if not self._inputs.assets:
            self._inputs.require(self._needed(self.tables), "holdings")
            self._inputs = read_inputs(request, sources)  # for the calendar of a book that is all cash
        self.calendar: Panel = calendar_of(self._inputs, options)
        self.end = int(self.calendar.days[-1])
        if not self.calendar.dated:
            latest = [lots.where(lots.days == lots.days[-1]) for lots in self.tables]
            self.tables = [replace(lots, days=np.full(len(lots.days), UNDATED)) for lots in latest]

    def _needed(self, tables: Sequence[Lots]) -> list[str]:
        names = (lots.assets[~lots.is_cash & ~lots.may_be_cash & (lots.amounts != 0)] for lots in tables)
        return [name for each in names for name in dict.fromkeys(each) if folded(name) not in self._may_lack]

    def books(self, tables: list[Lots]) -> tuple[Books, Inputs]:
        request, inputs = self._request, self._inputs
        inputs.require(self._needed(tables), "holdings")
        for field, names in self._also.items():
            inputs.require(names, field)
        tables, base = with_currencies(tables, request)
        rates = read_rates(tables, request, self._sources, base or "")
        if rates and not self.calendar.dated:
            raise invalid("dates_missing", "`fx` needs dated prices or returns.", field="fx")

        assets = _Assets(inputs.series_of, self._may_lack)
        ledgers = [assets.enter(lots) for lots in tables]
        others = [name for names in (*self._also.values(), self._optional) for name in names]
        inputs = inputs.narrowed([*assets.place, *(inputs.series_of.get(name, "") for name in others)])
        series = [*inputs.assets, *assets.made_up(inputs.assets[0])]
        if rates:
            series = [
                converted(each, rates, assets.currency_of, self._options.return_type or "simple") for each in series
            ]
        inputs = replace(inputs, assets=series, series_of=inputs.series_of | assets.stand_alone)
        names = list(assets.place)
        is_cash = np.array([name in assets.cash for name in names])
        held = [each.select([row for row, name in enumerate(each.names) if name in assets.place]) for each in series]
        conventions = {"base_currency": base, **({"fx_unit": request.fx_unit} if rates else {})}
        books = Books(
            assets=names,
            is_cash=is_cash,
            ledgers=ledgers,
            series=[each for each in held if each.names],
            rates=rates,
            splits=inputs.splits,
            end=self.end,
            is_grouped=self._by is not None,
            known=conventions,
        )
        return books, inputs


def _read_tables(request: PortfolioRequest, sources: Sources, by: str | None) -> list[Lots]:
    """The holdings, and any benchmark."""
    if request.holdings_value is not None and request.holdings_quantity is not None:
        detail = "Give `holdings_value` or `holdings_quantity`, not both."
        raise invalid("invalid_request", detail, field="holdings_quantity")
    tables = [sources.table(field) for field in ("holdings", "benchmark") if getattr(request, field) is not None]
    if not tables or request.holdings is None:
        raise invalid("invalid_request", "Give `holdings`.", field="holdings")
    for field in ("holdings_asset", "holdings_value", "holdings_quantity"):
        tables[0].require(filter(None, [getattr(request, field)]), field)
    tables[0].require(filter(None, [by]), "by")
    tables[0].require([name for name in request.holdings_ignore or () if not tables[-1].find(name)], "holdings_ignore")
    return [read_lots(table, request, by) for table in tables]


class _Assets:
    """Each asset's `place`, under the name of its series, so that all its spellings add up."""

    def __init__(self, series_of: Mapping[str, str], may_lack: Collection[str]) -> None:
        self._series_of = series_of
        self._series = set(series_of.values())
        self._may_lack = may_lack
        self._spelling: dict[tuple[str, str], str] = {}
        self._blank: list[str] = []
        self._foreign_cash: list[str] = []
        self.place: dict[str, int] = {}
        self.cash: set[str] = set()
        self.currency_of: dict[str, str] = {}

    @property
    def stand_alone(self) -> dict[str, str]:
        return {name: name for name in (*self._blank, *self._foreign_cash)}

    def enter(self, lots: Lots) -> Ledger:
        keys = list(zip(lots.assets, lots.is_cash.tolist(), lots.price_currencies, strict=True))
        names = {key: self._name(*key) for key in dict.fromkeys(keys)}
        places = np.array([self.place.setdefault(names[key], len(self.place)) for key in keys])
        in_money = {*self.cash, *self._foreign_cash}
        is_money = np.array([names[key] in in_money for key in keys])
        refuse_namesakes(lots, places, is_money)
        if lots.roles.price_currency:
            differs = np.array([self.currency_of.setdefault(names[key], key[2]) != key[2] for key in keys])
            if differs.any():
                raise _two_currencies(lots, differs)
        # A unit of cash is worth 1, and no shares are worth nothing, whatever their price.
        return Ledger(replace(lots, is_count=lots.is_count & ~is_money & (lots.amounts != 0)), places)

    def _name(self, name: str, is_cash: bool, currency: str) -> str:
        if not is_cash and name in self._series_of:
            return self._series_of[name]
        if (key := (folded(name), currency)) in self._spelling:
            return self._spelling[key]
        if not is_cash and folded(name) in self._may_lack:
            self._blank.append(name)
        else:
            if currency and currency not in name.upper():
                name = f"{name} ({currency})"
            while name in self._series or name in self.place:
                name += " (cash)"
            if currency:
                self._foreign_cash.append(name)
            else:
                self.cash.add(name)
        self._spelling[key] = name
        return name

    def made_up(self, like: Series) -> list[Series]:
        """Foreign cash keeps its value in its own currency, and so moves with the exchange rate alone."""
        levels = [np.nan] * len(self._blank) + [float(like.are_prices)] * len(self._foreign_cash)
        values = np.repeat(np.array(levels)[:, None], len(like.days), axis=1)
        return [replace(like, names=list(self.stand_alone), values=values)] if levels else []


def _two_currencies(lots: Lots, wrong: np.ndarray) -> InvalidInputError:
    def describe(lot: int) -> str:
        return f"{quoted(lots.assets[lot])} is priced in another currency in an earlier row"

    advice = "Give each listing a ticker and a series of its own."
    return lots.refusal("ambiguous_asset", lots.roles.price_currency or "", wrong, describe, advice)
