"""A book as people keep it: under their own headers, in lots, with cash, and perhaps against a benchmark."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.errors import InvalidInputError, Notice, listing, quoted
from betaline.operations.risk.dated_tables import asset_name
from betaline.operations.sources import Sources
from betaline.schemas.risk import PortfolioRequest
from betaline.tables.table import Table, folded, is_unnamed

_LARGEST_VALUE = 1e50
_SIZE_RATIO = 5
_NAMES_OF_ASSETS = ("ticker", "symbol")
_COUNTS_UNITS = re.compile(r"(.*[\W_])?(shares?|units?|quantity|qty|lots|contracts|price|cost)([\W_].*)?")


@dataclass(frozen=True)
class Positions:
    """Each asset once, in the order of its first lot. `columns` are the table's own for the asset and the value."""

    values: dict[str, float]
    columns: tuple[str, str]

    @property
    def gross(self) -> float:
        return sum(map(abs, self.values.values()))


@dataclass(frozen=True)
class Book:
    holdings: Positions
    benchmark: Positions | None
    cash: list[str]  # as the tables spell them
    notices: list[Notice]

    @property
    def risky(self) -> list[str]:
        names = self.holdings.values | (self.benchmark.values if self.benchmark else {})
        cash = set(self.cash)
        return [name for name in names if name not in cash]

    def net_values(self, series_of: Mapping[str, str]) -> dict[str, float]:
        """The holdings less the benchmark, by the name of each one's series, so that all its spellings add up."""
        named = {**series_of, **_first_spellings(self.cash)}
        net: dict[str, float] = {}
        for sign, positions in ((1, self.holdings), (-1, self.benchmark)):
            for name, value in positions.values.items() if positions else ():
                net[named[name]] = net.get(named[name], 0.0) + sign * value
        return net


def read_book(request: PortfolioRequest, sources: Sources) -> Book:
    table = sources.table("holdings")
    for field in ("holdings_asset", "holdings_value"):
        table.require(filter(None, [getattr(request, field)]), field)
    holdings = _positions(table, request)
    benchmark = None if request.benchmark is None else _positions(sources.table("benchmark"), request)
    riskless = set(map(folded, request.cash or ()))
    names = holdings.values | (benchmark.values if benchmark else {})
    cash = [name for name in names if folded(name) in riskless] if riskless else []
    return Book(holdings, benchmark, cash, list(_unlike_sizes(holdings, benchmark)))


def _first_spellings(names: Sequence[str]) -> dict[str, str]:
    first: dict[str, str] = {}
    return {name: first.setdefault(folded(name), name) for name in names}


def _positions(table: Table, request: PortfolioRequest) -> Positions:
    context = table.context
    asset_column, value_column = _columns(table, request)
    if request.holdings_value is None and _COUNTS_UNITS.fullmatch(folded(value_column)):
        message = f"The column {quoted(value_column)} of `{context.name}` was taken for what each holding is worth, in "
        message += "money or as a weight. If it is that, name it in `holdings_value`; a number of shares is not."
        context.warn("holdings_value_assumed", message)
    assets = table.column(asset_column).texts()
    values = table.column(value_column).numbers()
    if len(rows := np.flatnonzero(assets.codes < 0)):
        raise context.cell_error("missing_value", asset_column, rows, lambda _: "the asset is missing")
    if len(rows := np.flatnonzero(np.isnan(values))):
        raise context.cell_error("missing_value", value_column, rows, lambda _: "the value is missing")
    if len(rows := np.flatnonzero(np.abs(values) > _LARGEST_VALUE)):
        raise context.cell_error("not_finite", value_column, rows, lambda _: "the value is too large")
    totals = _sums_of_lots(assets.codes, values)
    codes = assets.codes[np.sort(np.unique(assets.codes, return_index=True)[1])]
    positions: dict[str, float] = {}
    for code, total in zip(codes.tolist(), totals[codes].tolist(), strict=True):
        name = asset_name(assets.labels[code])
        positions[name] = positions.get(name, 0.0) + total
    return Positions(positions, (asset_column, value_column))


def _sums_of_lots(codes: Ints, values: Floats) -> Floats:
    """Lots that cancel but for rounding, as 0.1 + 0.2 − 0.3 do, are a closed position."""
    totals = np.bincount(codes, values)
    return np.where(np.abs(totals) <= 1e-14 * np.bincount(codes, np.abs(values)), 0, totals)


def _columns(table: Table, request: PortfolioRequest) -> tuple[str, str]:
    """Those that are named, or called `asset` and `value`; else the only one of text, and the only one of numbers.

    Among several of text, a ticker is the asset. A wrong choice would find no series; among numbers it would pass.
    """
    asset = next(iter(table.found([request.holdings_asset, "asset"])), None)
    value = next((name for name in table.found([request.holdings_value, "value"]) if name != asset), None)
    if asset and value:
        return asset, value
    others = [name for name in table.names if name not in (asset, value)]
    kinds = {name: _kind(table, name) for name in others}
    numeric = [name for name in others if kinds[name] == "number" and not is_unnamed(name)]
    texts = [name for name in others if kinds[name] == "category"]
    tickers = [name for name in texts if folded(name) in _NAMES_OF_ASSETS]
    assets = [asset] if asset else tickers or texts or (numeric if value else [])
    values = [value] if value else numeric or (texts if asset else [])
    if len(assets) != 1 or len(values) != 1:
        detail = (
            f"it is not clear which of {listing(table.names)} hold the asset and its value. Call them `asset` and "
            "`value`, or name them in `holdings_asset` and `holdings_value`."
        )
        raise table.context.error("ambiguous_column", detail)
    return assets[0], values[0]


def _kind(table: Table, name: str) -> str | None:
    """None for a column that is empty, or can hold neither."""
    column = table.column(name)
    with suppress(InvalidInputError):
        if column.texts().labels:
            return "number" if column.holds_numbers() else column.kind()
    return None


def _unlike_sizes(holdings: Positions, benchmark: Positions | None) -> Iterator[Notice]:
    if benchmark and not holdings.gross / _SIZE_RATIO <= benchmark.gross <= holdings.gross * _SIZE_RATIO:
        message = (
            f"The holdings have a gross value of {holdings.gross:,.6g}, and the benchmark of {benchmark.gross:,.6g}. "
            "Neither is rescaled, so give both in money or both as weights."
        )
        yield Notice("benchmark_mismatch", message)
