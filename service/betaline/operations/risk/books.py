"""What a book's lots are worth at a close, in the base currency and net of any benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array

from betaline.caching import cached_property
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.calendars import day_name, iso
from betaline.engine.risk.restating import Split, last_values, rates_on
from betaline.engine.risk.series import Series, reserve_panel
from betaline.errors import Notice, quoted
from betaline.operations.risk.benchmarks import are_alike, benchmark_scale, in_weights
from betaline.operations.risk.currencies import no_rate_on
from betaline.operations.risk.lots import UNDATED, Lots

_NO_GROUP = "(blank)"
_BENCHMARK_GROUP = "(benchmark)"


@dataclass(frozen=True)
class BookGroups:
    """The book split by a column. `values` is (groups, assets), and its columns add up to the book's values."""

    names: list[str]
    values: csr_array


@dataclass(frozen=True)
class Book:
    """The positions at one close. Each asset appears once, in the order of its first lot and named as its series is."""

    assets: list[str]
    values: Floats
    is_cash: Bools
    groups: BookGroups | None
    is_active: bool
    conventions: dict[str, object]
    notices: list[Notice] = field(default_factory=list)


@dataclass(frozen=True)
class Ledger:
    """A table's lots, and the place of each among the assets."""

    lots: Lots
    places: Ints

    @property
    def floats(self) -> bool:
        """Whether values move with prices or rates."""
        return bool(self.lots.is_count.any() or (self.lots.currencies != "").any())

    def dates_on(self, days: Ints) -> Ints:
        """The date of the lots that are held at each close. Before the first date, it is the first."""
        dates = self.lots.days
        return dates[np.maximum(np.searchsorted(dates, days, side="right") - 1, 0)]

    def of(self, date: int) -> "Ledger":
        span = slice(*np.searchsorted(self.lots.days, [date, date + 1]))
        return Ledger(self.lots.where(span), self.places[span])


@dataclass(frozen=True)
class _Quotes:
    """At some closes: `prices` (assets, days) in the base currency, and `rates` (currencies, days)."""

    days: Ints
    prices: Floats
    rates: Floats

    def during(self, span: slice) -> "_Quotes":
        return _Quotes(self.days[span], self.prices[:, span], self.rates[:, span])


@dataclass(frozen=True)
class Books:
    """The holdings, and then any benchmark, on every date up to the window's `end`. `series` are the assets' own."""

    assets: list[str]
    is_cash: Bools
    ledgers: list[Ledger]
    series: list[Series]
    rates: Series | None
    splits: Sequence[Split]
    end: int
    is_grouped: bool
    known: Mapping[str, object]
    notices: list[Notice] = field(default_factory=list)

    @property
    def is_active(self) -> bool:
        return len(self.ledgers) > 1

    @property
    def first_day(self) -> int | None:
        """The first close at which a book is held. A sole date with no return after it is today's book, held always."""
        firsts = [int(ledger.lots.days[0]) for ledger in self.ledgers]
        return max((day for day in firsts if UNDATED < day < self.end), default=None)

    @cached_property
    def conventions(self) -> dict[str, object]:
        return self.on(self.end).conventions

    def on(self, day: int, reach: float = np.inf) -> Book:
        """The book at the close of `day`. A count takes the last price, which may be up to `reach` days old."""
        quotes = self._quotes(np.array([day]), reach)
        ledgers = [ledger.of(int(ledger.dates_on(quotes.days)[0])) for ledger in self.ledgers]
        ledgers, worth, scales = self._valued(ledgers, quotes)
        places = np.concatenate([ledger.places for ledger in ledgers])
        own = self._totals(ledgers[0].places, worth[: len(ledgers[0].places)])[:, 0]
        lots = ledgers[0].lots
        roles = lots.roles
        used = {"price": roles.price if roles.measure == "count" else None, "side": roles.side, "date": roles.date}
        used |= {"currency": roles.currency, "price_currency": roles.price_currency}
        conventions = {
            "holdings_columns": (roles.asset, roles.size),
            "holdings_measure": roles.measure,
            "holdings_roles": {role: column for role, column in used.items() if column},
            "holdings_date": None if lots.days[0] == UNDATED else iso(lots.days[0]),
            "holdings_skipped": lots.skipped,
            "benchmark_columns": (ledgers[1].lots.roles.asset, ledgers[1].lots.roles.size) if self.is_active else None,
            "benchmark_scale": float(scales[0]) if self.is_active else None,
            **self.known,
            "cash": [self.assets[place] for place in np.flatnonzero(self.is_cash)],
            "net_value": float(own.sum()),
            "gross_value": float(np.abs(own).sum()),
        }
        groups = self._groups(ledgers, places, worth[:, 0]) if self.is_grouped else None
        return Book(self.assets, self._totals(places, worth)[:, 0], self.is_cash, groups, self.is_active, conventions)

    def runs(self, days: Ints, *, revalue: bool = True) -> tuple[Ints, Floats]:
        """The positions among these ascending closes at which the values change, and those values: (runs, assets).

        Counts and foreign values are valued anew at each close or, if not to `revalue`, at the first of their date.
        """
        dates = np.array([ledger.dates_on(days) for ledger in self.ledgers])
        changes = np.flatnonzero(np.append(True, np.diff(dates).any(axis=0)))
        floats = revalue and any(ledger.floats for ledger in self.ledgers)
        starts = np.arange(len(days)) if floats else changes
        reserve_panel(len(self.assets), len(starts))
        quotes = self._quotes(days[starts])
        if self.first_day is None:  # today's book is carried into the past, where some shares were not yet listed
            for prices in (quotes.prices[row] for row in np.flatnonzero(np.isnan(quotes.prices[:, 0]))):
                prices[: np.isnan(prices).argmin()] = 0
        values = np.empty((len(self.assets), len(starts)))
        edges = np.append(np.searchsorted(starts, changes), len(starts))
        for change, first, stop in zip(changes, edges[:-1], edges[1:], strict=True):
            ledgers = [ledger.of(int(date)) for ledger, date in zip(self.ledgers, dates[:, change], strict=True)]
            ledgers, worth, _ = self._valued(ledgers, quotes.during(slice(first, stop)))
            values[:, first:stop] = self._totals(np.concatenate([ledger.places for ledger in ledgers]), worth)
        return starts, values.T

    @cached_property
    def _place(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.assets)}

    def _quotes(self, days: Ints, reach: float = np.inf) -> _Quotes:
        has_counts = any(ledger.lots.is_count.any() for ledger in self.ledgers)
        prices = np.full((len(self.assets) * has_counts, len(days)), np.nan)
        for series in self.series if has_counts else ():
            if series.are_prices:
                prices[[self._place[name] for name in series.names]] = last_values(series, days, reach)
        return _Quotes(days, prices, rates_on(self.rates, days) if self.rates else np.empty((0, len(days))))

    def _valued(self, ledgers: list[Ledger], quotes: _Quotes) -> tuple[list[Ledger], Floats, Floats]:
        """The ledgers as they were used; the worth of their lots (lots, days); and the benchmark's scale each day."""
        worth = self._worth(ledgers[0], quotes)
        if not self.is_active:
            return ledgers, worth, np.empty(0)
        holdings, benchmark = ledgers
        ours = self._totals(holdings.places, worth)
        theirs = self._worth(benchmark, quotes)
        measure = holdings.lots.roles.measure
        if (measure == "weight" or not are_alike(ours, theirs)) and (weights := in_weights(benchmark.lots)):
            benchmark = replace(benchmark, lots=weights)
            theirs = self._worth(benchmark, quotes)
        pairs = zip(ours.T, self._totals(benchmark.places, theirs).T, strict=True)
        scales = np.array([benchmark_scale(own, measure, other, benchmark.lots.roles.measure) for own, other in pairs])
        return [holdings, benchmark], np.vstack([worth, -scales * theirs]), scales

    def _worth(self, ledger: Ledger, quotes: _Quotes) -> Floats:
        lots = ledger.lots
        reserve_panel(len(lots.amounts), len(quotes.days))
        if lots.is_count.any():
            worth = quotes.prices[ledger.places]
            worth *= (lots.amounts * self._later_splits(int(lots.days[0]))[ledger.places])[:, None]
            worth[~lots.is_count] = lots.amounts[~lots.is_count, None]
        else:
            worth = np.repeat(lots.amounts[:, None], len(quotes.days), axis=1)
        for code, rates in zip(self.rates.names if self.rates else (), quotes.rates, strict=True):
            in_it = lots.currencies == code
            if np.isnan(rates).any() and (in_it.any() or code in lots.price_currencies):
                raise no_rate_on([lots], code, int(quotes.days[np.isnan(rates)][0]))
            worth[in_it & ~lots.is_count] *= rates
        if (unpriced := np.isnan(worth)).any():
            raise self._no_price(lots, unpriced, quotes.days)
        return worth

    def _later_splits(self, date: int) -> Floats:
        """Prices are adjusted to the latest shares, so a count is multiplied by the splits that follow its date."""
        ratios = np.ones(len(self.assets))
        for split in self.splits:
            if split.day > (self.end if date == UNDATED else date) and split.asset in self._place:
                ratios[self._place[split.asset]] *= split.ratio
        return ratios

    def _no_price(self, lots: Lots, unpriced: Bools, days: Ints) -> Exception:
        def describe(lot: int) -> str:
            day = day_name(days[unpriced[lot]][-1], dated=self.series[0].dated)
            return f"{quoted(lots.assets[lot])} is a count of shares, and has no price in the window up to {day}"

        advice = "Give its `prices`, or add a column of prices or of market values."
        return lots.refusal("price_missing", lots.roles.size, np.asarray(unpriced.any(axis=1)), describe, advice)

    def _totals(self, places: Ints, worth: Floats) -> Floats:
        """Add up the lots of each asset. Lots that cancel but for rounding, as 0.1 + 0.2 − 0.3 do, add up to 0."""
        lots = np.arange(len(places))
        if len(places) == len(self.assets) and np.array_equal(places, lots):
            return worth
        adding = csr_array((np.ones(len(places)), (places, lots)), shape=(len(self.assets), len(places)))
        totals = adding @ worth
        return np.where(np.abs(totals) <= 1e-14 * (adding @ np.abs(worth)), 0, totals)

    def _groups(self, ledgers: list[Ledger], places: Ints, worth: Floats) -> BookGroups:
        """A benchmark's lot with no label joins the one group that holds its asset, if there is just one."""
        labels = [label or _NO_GROUP for label in ledgers[0].lots.groups]
        if self.is_active:
            held_in: dict[int, str] = {}
            for place, label in zip(ledgers[0].places.tolist(), labels, strict=True):
                held_in[place] = label if held_in.get(place, label) == label else _BENCHMARK_GROUP
            theirs = zip(ledgers[1].places.tolist(), ledgers[1].lots.groups, strict=True)
            labels += [label or held_in.get(place, _BENCHMARK_GROUP) for place, label in theirs]
        number: dict[str, int] = {}
        rows = [number.setdefault(label, len(number)) for label in labels]
        return BookGroups(list(number), csr_array((worth, (rows, places)), shape=(len(number), len(self.assets))))
