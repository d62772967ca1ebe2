"""The assets, the market or factors, and the risk-free rate of a request, as series."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from betaline.engine.risk.series import Series, joined
from betaline.errors import InvalidInputError, Notice, invalid, listing, quoted, suggestion
from betaline.operations.risk.layouts import DatedTable, dated_tables
from betaline.operations.risk.unreadable import report_unreadable
from betaline.operations.sources import Sources
from betaline.schemas.risk import BetasRequest, LoadingsRequest, RateUnit, RiskRequest
from betaline.tables.table import folded

MAX_FACTORS = 50
_ECHOED = 50
_IN_PERCENT = ("annual_percent", "period_percent")


@dataclass
class Inputs:
    """`rate` is in decimals; `rate_unit` says whether a year or a period."""

    assets: list[Series]
    market: Series
    rate: Series | None
    rate_unit: RateUnit | None
    conventions: dict[str, Any] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)


def _one_of(request: RiskRequest, *names: str, required: bool = True) -> str | None:
    given = [name for name in names if getattr(request, name) is not None]
    if len(given) > 1 or (required and not given):
        choices = " or ".join(f"`{name}`" for name in names)
        raise invalid("invalid_request", f"Give {'only one' if given else 'one'} of {choices}.", field=names[0])
    return given[0] if given else None


def read_inputs(request: RiskRequest, sources: Sources) -> Inputs:
    return _Reader(request, sources).read()


class _Reader:
    def __init__(self, request: RiskRequest, sources: Sources) -> None:
        self._request = request
        self._sources = sources
        self._field = _one_of(request, "prices", "returns") or ""
        percent = self._field == "returns" and request.returns_unit == "percent"
        self._kind = {"are_prices": self._field == "prices", "percent": percent}
        self._price_columns: dict[str, str] = {}
        self._ignored: list[str] = []
        self._notices: list[Notice] = []

    def _side_table(self, field_name: str, needed: dict[str, Sequence[str | None]]) -> list[DatedTable]:
        """A table of the market, factors or rates, with the columns that each field in `needed` names."""
        table = self._sources.table(field_name)
        for naming_field, names in needed.items():
            table.require(filter(None, names), naming_field)
        return dated_tables(table, self._request.date_column)

    def read(self) -> Inputs:
        request = self._request
        tables = self._sources.tables(self._field)
        if request.date_column is not None:
            tables[0].require([request.date_column], "date_column")
        is_long = request.asset_column is not None
        dated = [block for table in tables for block in dated_tables(table, request.date_column, is_long=is_long)]
        side: list[DatedTable] = []
        if isinstance(request, LoadingsRequest):
            side = self._side_table("factors", {"factor_columns": request.factor_columns or ()})
        elif side_field := _one_of(request, "market_prices", "market_returns", required=False):
            side = self._side_table(side_field, {})
        else:
            _one_of(request, "market", "market_prices", "market_returns")
        market_name = request.market if isinstance(request, BetasRequest) and not side else None
        assets = [self._assets(table, market_name) for table in dated]
        rate, unit = self._rate(dated, side, assets)
        if isinstance(request, LoadingsRequest):
            market = self._factors(side, request)
        elif side:
            market = self._market(side, request)
        else:
            market = self._market_among(assets, dated, market_name or "")
        assets = self._chosen(assets, None if side else market)
        self._notices += report_unreadable([each for table in dated for each in table.unreadable], assets, market)
        if side and not side[0].dated:
            self._notices.append(
                Notice("matched_by_position", "The tables have no dates, so their rows were paired in order.")
            )
        conventions: dict[str, Any] = {
            "input": self._field,
            "date_column": dated[0].date_column if dated[0].dated else None,
            "price_columns": dict(list(self._price_columns.items())[:_ECHOED]),
        }
        if len(dated) > len(tables):
            dates_of = [(name, table.date_column) for table in dated for name in table.others()]
            conventions["date_columns"] = dict(dates_of[:_ECHOED])
        return Inputs(assets, market, rate, unit, conventions, self._notices)

    def _market_among(self, assets: list[Series], tables: Sequence[DatedTable], name: str) -> Series:
        asset_column = self._request.asset_column
        if asset_column and (column := tables[0].table.find(name)):
            return tables[0].per_date(column, **self._kind)
        market = _extract(assets, name, "market", self._ignored)
        holder = next(each for each in tables if each.table.context.name == market.source)
        return holder.on_own_rows(market, asset_column) if asset_column else market

    def _assets(self, dated: DatedTable, market_name: str | None) -> Series:
        request, table = self._request, dated.table
        how = self._kind
        if request.asset_column is not None:
            table.require([request.asset_column], "asset_column")
            taken = [table.find(name) for name in (request.asset_column, market_name, request.risk_free_column) if name]
            value_column = request.value_column or next(iter((dated.vendor_columns(None, taken) or {}).values()), None)
            if value_column is None and len(dated.others(taken)) != 1:
                raise invalid("invalid_request", "`asset_column` needs `value_column`.", field="value_column")
            table.require([value_column] if value_column else [], "value_column")
            return dated.long(request.asset_column, value_column or dated.others(taken)[0], **how)
        named = [table.find(name) for name in (market_name, request.risk_free_column) if name]
        vendor = dated.vendor_columns(request.value_column, named)
        if vendor and self._field == "returns" and request.value_column is None:
            raise table.context.error("invalid_request", "this table holds prices. Send it as `prices`.")
        if vendor and not (request.assets and all(map(table.find, request.assets))):
            self._price_columns |= vendor
            columns = vendor | {name: name for name in named if name}
            return dated.wide(list(columns.values()), list(columns), lenient=True, **how)
        if request.assets is not None:
            wanted = [*map(table.find, request.assets), *named]
            names = list(dict.fromkeys(name for name in wanted if name))
            self._ignored += dated.others(set(names))
        else:
            names = [name for name in dated.others() if name in named or self._is_numeric(dated, name)]
        return dated.wide(names, names, lenient=True, **how)

    def _is_numeric(self, dated: DatedTable, name: str) -> bool:
        column = dated.table.column(name)
        try:
            if column.holds_numbers():
                return True
        except InvalidInputError:
            pass
        if len(self._notices) < 5:
            self._notices.append(Notice("column_ignored", f"{quoted(name)} does not hold numbers, so it was left out."))
        return False

    def _market(self, side: Sequence[DatedTable], request: BetasRequest) -> Series:
        dated = _holder(side, request.market, "market", request.risk_free_column)
        are_prices = request.market_prices is not None
        taken = [dated.table.find(request.risk_free_column or "")]
        vendor = (dated.vendor_columns(None, taken) if are_prices else None) or {}
        by_name = {folded(name): name for name in vendor}
        if request.market is not None and folded(request.market) not in by_name:
            dated.table.require([request.market], "market")
            name = column = dated.table.find(request.market) or ""
        elif request.market is not None or len(vendor) == 1:
            name = by_name[folded(request.market)] if request.market else next(iter(vendor))
            column = self._price_columns[name] = vendor[name]
        else:
            name = column = _only_column([dated], "market", taken)
        percent = not are_prices and request.returns_unit == "percent"
        return dated.wide([column], [name], are_prices=are_prices, percent=percent)

    def _factors(self, side: Sequence[DatedTable], request: LoadingsRequest) -> Series:
        holders = {name: dated for dated in side for name in dated.table.names}
        if request.factor_columns:
            names = [name for each in request.factor_columns for dated in side for name in dated.table.found([each])]
        else:
            rates = ("RF", request.risk_free_column)
            names = [name for dated in side for name in dated.others(dated.table.found(rates))]
            names = [name for name in names if self._is_numeric(holders[name], name)]
        names = list(dict.fromkeys(names))
        if not 0 < len(names) <= MAX_FACTORS or "alpha" in names:
            detail = (
                f"there must be from 1 to {MAX_FACTORS} factors, none named alpha. Choose them in `factor_columns`."
            )
            raise side[0].table.context.error("invalid_request", detail)
        percent = request.factors_unit == "percent"
        return joined([holders[name].wide([name], [name], are_prices=False, percent=percent) for name in names])

    def _rate(
        self, tables: Sequence[DatedTable], side: Sequence[DatedTable], assets: list[Series]
    ) -> tuple[Series | None, RateUnit | None]:
        request = self._request
        name, unit = request.risk_free_column, request.risk_free_unit
        given = name is not None or request.risk_free is not None
        if given and request.risk_free_rate is not None:
            raise invalid("invalid_request", "Give `risk_free_rate` or dated rates, not both.", field="risk_free_rate")
        if given != (unit is not None):
            detail = (
                "Dated rates need `risk_free_unit`: annual, annual_percent, period or period_percent."
                if given
                else "`risk_free_unit` is for dated rates. `risk_free_rate` is always annual, in decimals."
            )
            raise invalid("invalid_request", detail, field="risk_free_unit")
        if request.risk_free is not None:
            source = _holder(self._side_table("risk_free", {"risk_free_column": [name]}), name, "risk_free_column")
            name = name or _only_column([source], "risk_free_column")
        elif name is not None:
            holders = [dated for dated in [*tables, *side] if dated.table.find(name)]
            if not holders:
                return self._long_rate(assets, name, unit), unit
            source = holders[0]
            among_assets = any(source is dated for dated in tables)
            if among_assets and request.asset_column is not None:
                return source.per_date(name, are_prices=False, percent=unit in _IN_PERCENT), unit
            if among_assets:
                _extract(assets, name, "risk_free_column")
        elif isinstance(request, LoadingsRequest) and request.risk_free_rate is None:
            holders = [dated for dated in side if dated.table.find("RF")]
            if not holders:
                return None, None
            source, name, unit = holders[0], "RF", "period_percent" if request.factors_unit == "percent" else "period"
        else:
            return None, None
        return source.wide([name], [name], are_prices=False, percent=unit in _IN_PERCENT), unit

    def _long_rate(self, assets: list[Series], name: str, unit: RateUnit | None) -> Series:
        """In long form the rate is one of the assets, already divided by 100 if the returns were."""
        rate = _extract(assets, name, "risk_free_column")
        divided = self._field == "returns" and self._request.returns_unit == "percent"
        factor = (100 if divided else 1) / (100 if unit in _IN_PERCENT else 1)
        return Series(rate.source, rate.names, rate.days, rate.values * factor, are_prices=False)

    def _chosen(self, assets: list[Series], market: Series | None) -> list[Series]:
        wanted = self._request.assets
        if wanted is not None:
            pool = [*assets, *([market] if market else [])]
            places = dict.fromkeys(_locate(pool, wanted, "assets", self._ignored))
            assets = [series.select([row for at, row in places if at == index]) for index, series in enumerate(pool)]
        assets = [series for series in assets if series.names]
        counts = Counter(name for series in assets for name in series.names)
        if not counts:
            raise invalid("no_assets", f"`{self._field}` holds no asset besides the market.", field=self._field)
        if repeated := [name for name, count in counts.items() if count > 1]:
            detail = f"More than one table holds {listing(repeated)}. A vendor file's asset takes the file's name."
            raise invalid("duplicate_columns", detail, field=self._field)
        return assets


def _only_column(tables: Sequence[DatedTable], field_name: str, taken: Collection[str | None] = ()) -> str:
    columns = [name for dated in tables for name in dated.others(taken)]
    if len(columns) != 1:
        detail = f"it is not clear which column to use: {listing(columns) or 'none'}. Name it in `{field_name}`."
        raise tables[0].table.context.error("ambiguous_column", detail)
    return columns[0]


def _holder(tables: Sequence[DatedTable], name: str | None, field_name: str, taken: str | None = None) -> DatedTable:
    """Of tables that lie side by side, the one with this column, or with the only one that is not `taken`."""
    if len(tables) == 1:
        return tables[0]
    name = name or _only_column(tables, field_name, [dated.table.find(taken or "") for dated in tables])
    return next((dated for dated in tables if dated.table.find(name)), tables[0])


def _locate(
    many: Sequence[Series], wanted: Sequence[str], field_name: str, others: Sequence[str] = ()
) -> list[tuple[int, int]]:
    """For each name, which series holds it and in which row."""
    exact = {name: (at, row) for at, series in enumerate(many) for row, name in enumerate(series.names)}
    spellings = Counter(map(folded, exact))
    loose = {folded(name): place for name, place in exact.items() if spellings[folded(name)] == 1}
    for name in wanted:
        if name not in exact and folded(name) not in loose:
            known = [*exact, *others]
            hint = suggestion(name, known[:5000]) or f" There are: {listing(known)}."
            raise invalid("unknown_column", f"There is no series {quoted(name)}.{hint}", field=field_name, column=name)
    return [exact.get(name) or loose[folded(name)] for name in wanted]


def _extract(many: list[Series], name: str, field_name: str, others: Sequence[str] = ()) -> Series:
    """Take one named row out of the series that holds it."""
    at, row = _locate(many, [name], field_name, others)[0]
    holder = many[at]
    many[at] = holder.select([other for other in range(len(holder.names)) if other != row])
    return holder.select([row])
