"""A book as people keep it: in lots, by date, in shares or money, with cash, and perhaps against a benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from betaline.datasets.sources import Sources
from betaline.engine.risk.book_sample import window_start
from betaline.engine.risk.calendars import day_of, iso
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.restating import converted
from betaline.engine.risk.series import Series
from betaline.errors import InvalidInputError, invalid, listing, quoted
from betaline.operations.risk.books import Book, Books, Ledger
from betaline.operations.risk.currencies import read_rates, with_currencies
from betaline.operations.risk.inputs import Inputs, read_inputs
from betaline.operations.risk.lots import UNDATED, Lots, read_lots, refuse_namesakes
from betaline.operations.risk.series_names import places_in
from betaline.operations.risk.window_end import calendar_of, refuse_stale
from betaline.schemas.risk import PortfolioRequest
from betaline.tables.table import folded


def read_book(request: PortfolioRequest, sources: Sources, options: RiskOptions) -> tuple[Book, Inputs]:
    """The book at the window's end, which must not be stale, and its series in the base currency.

    The series include those of the proxies and the hedges. A holding with a proxy and no series is given a blank one.
    """
    reader = _Reader(request, sources, options, request.by, request.hedge_with or ())
    books, inputs = reader.books([_latest(lots, reader.end) for lots in reader.tables])
    calendar = reader.calendar
    opening = calendar.days[max(window_start(calendar, len(calendar.days), request.window) - 1, 0)]
    book = books.on(reader.end, reach=reader.end - int(opening))
    refuse_stale(calendar, books.series, inputs, options, request.max_staleness)
    return book, inputs


def read_books(
    request: PortfolioRequest, sources: Sources, options: RiskOptions, *, by: str | None = None
) -> tuple[Books, Inputs]:
    """As `read_book`, but without the hedges, and for every date that is held from `start` to the window's end."""
    reader = _Reader(request, sources, options, by, ())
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
    """Drop the books that were replaced by `day`, so that their assets need no series."""
    return lots.where(lots.days >= lots.days[lots.days <= day].max(initial=UNDATED))


def _latest(lots: Lots, end: int) -> Lots:
    lots = _until(lots, end)
    return lots.where(lots.days == lots.days[-1])


class _Reader:
    """Reads the series of every date's holdings, since the series decide which date's book is wanted."""

    def __init__(
        self, request: PortfolioRequest, sources: Sources, options: RiskOptions, by: str | None, hedges: Sequence[str]
    ) -> None:
        self._request, self._sources, self._options, self._by = request, sources, options, by
        self._proxies = {folded(asset): proxy for asset, proxy in (request.proxies or {}).items()}
        self._others = [*self._proxies.values(), *hedges]
        self.tables = _read_tables(request, sources, by)
        held = [name for lots in self.tables for name in lots.assets[~lots.is_cash]]
        wanted = list(dict.fromkeys([*held, *self._others]))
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
        return [name for each in names for name in dict.fromkeys(each) if folded(name) not in self._proxies]

    def books(self, tables: list[Lots]) -> tuple[Books, Inputs]:
        request, inputs = self._request, self._inputs
        inputs.require(self._needed(tables), "holdings")
        inputs.require(list(self._proxies.values()), "proxies")
        tables, base = with_currencies(tables, request)
        rates = read_rates(tables, request, self._sources, base or "")
        if rates and not self.calendar.dated:
            raise invalid("dates_missing", "`fx` needs dated prices or returns.", field="fx")

        assets = _Assets(inputs.series_of, self._proxies)
        ledgers = [assets.enter(lots) for lots in tables]
        inputs = inputs.narrowed([*assets.place, *(inputs.series_of.get(name, "") for name in self._others)])
        stand_ins, copies = assets.stand_ins(inputs.assets)
        series = [*inputs.assets, *assets.made_up(inputs.assets[0]), *copies]
        if rates:
            _warn_of_unstated_currency(ledgers, assets)
            series = [
                converted(each, rates, assets.currency_of, self._options.return_type or "simple") for each in series
            ]
        inputs = replace(inputs, assets=series, series_of=inputs.series_of | assets.stand_alone, stand_ins=stand_ins)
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

    def __init__(self, series_of: Mapping[str, str], proxies: Mapping[str, str]) -> None:
        self._series_of = series_of
        self._series = set(series_of.values())
        self._proxies = proxies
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
        if not is_cash and folded(name) in self._proxies:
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

    def stand_ins(self, many: Sequence[Series]) -> tuple[dict[str, str], list[Series]]:
        """The name of each holding's proxy, and the copies of `many` that those names call for.

        A proxy stands in for the price in the holding's own currency. So that the currency's risk still counts, a proxy
        that is not held in that currency is copied into it.
        """
        names: dict[str, str] = {}
        copies: dict[str, Series] = {}
        places = places_in(many) if self._proxies else {}
        for asset in self.place if self._proxies else ():
            if folded(asset) not in self._proxies or asset in self.cash:
                continue
            names[asset] = proxy = self._series_of[self._proxies[folded(asset)]]
            currency = self.currency_of.get(asset, "")
            if currency and currency != self.currency_of.get(proxy):
                names[asset] = copy = f"{proxy} (as {currency})"
                at, row = places[proxy]
                copies[copy] = replace(many[at].select([row]), names=[copy])
                self.currency_of[copy] = currency
        return names, list(copies.values())

    def made_up(self, like: Series) -> list[Series]:
        """Blank series for holdings that have only a proxy, and flat ones for foreign cash, which its rate moves."""
        levels = [np.nan] * len(self._blank) + [float(like.are_prices)] * len(self._foreign_cash)
        values = np.repeat(np.array(levels)[:, None], len(like.days), axis=1)
        return [replace(like, names=list(self.stand_alone), values=values)] if levels else []


def _warn_of_unstated_currency(ledgers: Sequence[Ledger], assets: _Assets) -> None:
    """Warn of a benchmark's assets whose currency neither table gives, since they are left unconverted."""
    names = list(assets.place)
    for ledger in ledgers:
        listed = dict.fromkeys(names[place] for place in ledger.places[ledger.lots.price_currencies == ""].tolist())
        if unstated := [name for name in listed if name not in assets.currency_of and name not in assets.cash]:
            context = ledger.lots.table.context
            message = f"`{context.name}` gives no currency for {listing(unstated)}, so the base currency is assumed. "
            context.warn("currency_assumed", message + "Add a column `currency`.")


def _two_currencies(lots: Lots, wrong: np.ndarray) -> InvalidInputError:
    def describe(lot: int) -> str:
        return f"{quoted(lots.assets[lot])} is priced in another currency in an earlier row"

    advice = "Give each listing a ticker and a series of its own."
    return lots.refusal("ambiguous_asset", lots.roles.price_currency or "", wrong, describe, advice)
