"""The assets, the market or factors, and the risk-free rate of a request, as series."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from math import inf

from betaline.datasets.sources import Sources
from betaline.engine.risk.checks import differing_days, refuse_percentages
from betaline.engine.risk.rates import DatedRate
from betaline.engine.risk.restating import Split, adjusted
from betaline.engine.risk.series import Series, joined
from betaline.errors import InvalidInputError, Notice, invalid, listing, quoted
from betaline.operations.risk.dated_tables import DatedTable, Unit, dated_tables
from betaline.operations.risk.series_names import extract, locate, no_series, places_in, spellings
from betaline.operations.risk.splits import read_splits
from betaline.operations.risk.unreadable import report_unreadable
from betaline.operations.risk.vendors import price_columns, refuse_unknown_download
from betaline.schemas.risk import BetasRequest, LoadingsRequest, OneWindowRequest, RiskRequest
from betaline.tables.table import Table, folded

MAX_FACTORS = 50
_ECHOED = 50
_IGNORED_NAMED = 5


@dataclass(frozen=True)
class Inputs:
    """`market` holds the factors of loadings. `conventions` says how the tables were read."""

    assets: list[Series]
    market: Series
    rate: DatedRate | None
    conventions: dict[str, object]
    notices: list[Notice]
    series_of: dict[str, str]  # for each name that is held and was found, that of its series
    splits: Sequence[Split] = ()
    listed: Collection[str] = ()  # the series that are wanted whether they are held or not
    known: Sequence[str] = ()  # the names that a misspelt one may have meant
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # for each holding that has a proxy, the proxy's series

    def require(self, names: Sequence[str], field_name: str) -> None:
        if absent := [name for name in dict.fromkeys(names) if name not in self.series_of]:
            raise no_series(absent, field_name, self.known)

    def narrowed(self, names: Collection[str]) -> "Inputs":
        """With these series and those that are `listed`; or, if that is none, with the first, for its dates."""
        kept = {*names, *self.listed}
        assets = [each.select([row for row, name in enumerate(each.names) if name in kept]) for each in self.assets]
        return replace(self, assets=[each for each in assets if each.names] or [self.assets[0].select([0])])


def _one_of(request: RiskRequest, *names: str, required: bool = True) -> str:
    given = [name for name in names if getattr(request, name) is not None]
    if len(given) > 1 or (required and not given):
        choices = " or ".join(f"`{name}`" for name in names)
        raise invalid("invalid_request", f"Give {'only one' if given else 'one'} of {choices}.", field=names[0])
    return given[0] if given else ""


def read_inputs(request: RiskRequest, sources: Sources, held: Sequence[str] = ()) -> Inputs:
    """The assets are those `held` that have a series, and any that `assets` or Vasicek's prior calls for."""
    return _Reader(request, sources, held).read()


class _Reader:
    """The assets' own tables may hold the market and the rate. A `side` table holds the market or the factors."""

    def __init__(self, request: RiskRequest, sources: Sources, held: Sequence[str]) -> None:
        has_returns = request.returns is not None or getattr(request, "market_returns", None) is not None
        if request.returns_unit == "percent" and not has_returns:
            detail = "`returns_unit` is for given returns, not prices."
            raise invalid("option_not_applicable", detail, field="returns_unit")
        self._request = request
        self._sources = sources
        self._held = held
        self._wanted = request.assets
        if held and (request.assets or getattr(request, "adjust", None) != "vasicek"):
            self._wanted = [*(request.assets or ()), *held]
        self._series_of: dict[str, str] = {}
        self._listed: list[str] = []
        self._field = _one_of(request, "prices", "returns")
        self._given_unit: Unit = request.returns_unit or "decimal"
        self._unit: Unit = "price" if self._field == "prices" else self._given_unit
        self._rate_unit = request.risk_free_unit
        self._returns_unit = self._given_unit if has_returns else None
        self._price_columns: dict[str, str] = {}
        self._ignored: list[str] = []
        self._notices: list[Notice] = []

    def _side_table(self, field_name: str, columns: Sequence[str | None] = (), named_in: str = "") -> list[DatedTable]:
        table = self._sources.table(field_name)
        table.require(filter(None, columns), named_in)
        return self._dated([table])

    def _factor_tables(self, columns: Sequence[str]) -> list[DatedTable]:
        tables = self._sources.tables("factors")
        absent = [name for name in columns if not any(table.find(name) for table in tables)]
        tables[0].require(absent, "factor_columns")
        side = self._dated(tables)
        if len(tables) > 1 and (undated := [each for each in side if not each.dated]):
            raise undated[0].table.context.error("dates_missing", "several tables of factors join on their dates.")
        return side

    def _dated(self, tables: Sequence[Table], *, is_long: bool = False) -> list[DatedTable]:
        request = self._request
        start = _day(request.start, -inf)
        end = _day(request.end or request.as_of, inf)
        as_of = _day(request.as_of, inf)
        blocks = (block for table in tables for block in dated_tables(table, request.date_column, is_long=is_long))
        return [replace(block, start=start, end=end, as_of=as_of) for block in blocks]

    def read(self) -> Inputs:
        request = self._request
        tables = self._sources.tables(self._field)
        if request.date_column is not None:
            tables[0].require([request.date_column], "date_column")
        dated = self._dated(tables, is_long=request.asset_column is not None)
        side: list[DatedTable] = []
        of_factors = None if isinstance(request, BetasRequest) or request.factors is None else request
        of_market = None if isinstance(request, LoadingsRequest) or of_factors else request
        if of_factors:
            side = self._factor_tables(of_factors.factor_columns or ())
        elif side_field := _one_of(request, "market_prices", "market_returns", required=False):
            side = self._side_table(side_field)
        else:
            _one_of(request, "market", "market_prices", "market_returns")
        market_name = of_market.market if of_market and not side else None
        assets = [self._assets(table, market_name) for table in dated]
        rates = self._rates(dated, side, assets)
        if of_factors:
            market = self._factors(side, of_factors)
        elif side and of_market:
            market = self._market(side, of_market)
        else:
            market = self._market_among(assets, dated, market_name or "")
        known = [*(() if of_factors else market.names), *(name for series in assets for name in series.names)]
        assets = self._chosen(assets, None if of_factors or (side and not self._held) else market)
        if request.returns_unit is None:
            refuse_percentages(assets if of_factors else [market, *assets])
        splits = [] if request.splits is None else read_splits(self._sources.table("splits"), [market, *assets])
        if splits:
            market, *assets = (adjusted(series, splits) for series in (market, *assets))
        self._notices += report_unreadable([each for table in dated for each in table.unreadable], assets, market)
        if side and not side[0].dated:
            message = "The tables have no dates, so their rows were paired in order."
            self._notices.append(Notice("matched_by_position", message))
        conventions: dict[str, object] = {
            "input": self._field,
            "date_column": dated[0].date_column if dated[0].dated else None,
            "price_columns": dict(list(self._price_columns.items())[:_ECHOED]),
            "returns_unit": self._returns_unit,
            "risk_free_column": rates and rates.names[0],
            "risk_free_unit": self._rate_unit or "annual",
            **request.model_dump(include={"factors_unit"}),
        }
        if request.splits is not None:
            conventions["splits"] = len(splits)
        if len(dated) > len(tables):
            dates_of = [(name, table.date_column) for table in dated for name in table.others()]
            conventions["date_columns"] = dict(dates_of[:_ECHOED])
        rate = DatedRate(rates, self._rate_unit in ("annual", "annual_percent")) if rates else None
        return Inputs(
            assets,
            market,
            rate,
            conventions,
            self._notices,
            self._series_of,
            splits,
            self._listed,
            [*known, *self._ignored],
        )

    def _market_among(self, assets: list[Series], tables: Sequence[DatedTable], name: str) -> Series:
        asset_column = self._request.asset_column
        if asset_column and (column := tables[0].table.find(name)):
            return tables[0].per_date(column, self._unit)
        market = extract(assets, name, "market", self._ignored)
        holder = next(each for each in tables if each.table.context.name == market.source)
        return holder.on_own_rows(market, asset_column) if asset_column else market

    def _assets(self, dated: DatedTable, market_name: str | None) -> Series:
        request = self._request
        table = dated.table
        taken = table.found([request.asset_column, market_name, request.risk_free_column])
        others = dated.others(taken)
        if request.asset_column is not None:
            table.require([request.asset_column], "asset_column")
            value_column = request.value_column or next(iter(price_columns(table, others).values()), None)
            if value_column is None and len(others) != 1:
                raise invalid("invalid_request", "`asset_column` needs `value_column`.", field="value_column")
            table.require([value_column or others[0]], "value_column")
            return dated.long(request.asset_column, value_column or others[0], self._unit)
        vendor = price_columns(table, others, request.value_column)
        if vendor and self._field == "returns" and request.value_column is None:
            raise table.context.error("invalid_request", "this table holds prices. Send it as `prices`.")
        if vendor and not (self._wanted and all(map(table.find, self._wanted))):
            self._price_columns |= vendor
            columns = vendor | {name: name for name in taken}
            return dated.wide(list(columns.values()), self._unit, list(columns), lenient=True)
        if self._wanted is not None:
            names = table.found([*self._wanted, *taken])
            self._ignored += dated.others(names)
        else:
            names = [name for name in dated.others() if name in taken or self._is_numeric(dated, name)]
            if self._field == "prices":
                refuse_unknown_download(table, names)
        return dated.wide(names, self._unit, lenient=True)

    def _is_numeric(self, dated: DatedTable, name: str) -> bool:
        column = dated.column(name, "decimal" if self._field == "returns" else "price")
        with suppress(InvalidInputError):
            if column.holds_numbers():
                return True
        if len(self._notices) < _IGNORED_NAMED:
            self._notices.append(Notice("column_ignored", f"{quoted(name)} does not hold numbers, so it was left out."))
        return False

    def _market(self, side: Sequence[DatedTable], request: BetasRequest | OneWindowRequest) -> Series:
        dated = _holder(side, request.market, "market", request.risk_free_column)
        are_prices = request.market_prices is not None
        taken = [dated.table.find(request.risk_free_column or "")]
        vendor = price_columns(dated.table, dated.others(taken)) if are_prices else {}
        by_name = {folded(name): name for name in vendor}
        if request.market is not None and folded(request.market) not in by_name:
            dated.table.require([request.market], "market")
            name = column = dated.table.find(request.market) or ""
        elif request.market is not None or len(vendor) == 1:
            name = by_name[folded(request.market)] if request.market else next(iter(vendor))
            column = self._price_columns[name] = vendor[name]
        else:
            name = column = _only_column([dated], "market", taken)
        return dated.wide([column], "price" if are_prices else self._given_unit, [name])

    def _factors(self, side: Sequence[DatedTable], request: LoadingsRequest | OneWindowRequest) -> Series:
        holders = {name: dated for dated in side for name in dated.table.names}
        if request.factor_columns:
            names = [name for each in request.factor_columns for dated in side for name in dated.table.found([each])]
        else:
            rates = ("RF", request.risk_free_column)
            names = [name for dated in side for name in dated.others(dated.table.found(rates))]
            names = [name for name in names if self._is_numeric(holders[name], name)]
        if repeated := [name for name in names if sum(name in dated.table.names for dated in side) > 1]:
            detail = f"More than one table of factors holds {listing(list(dict.fromkeys(repeated)))}. "
            raise invalid("duplicate_columns", detail + "Rename one, or set `factor_columns`.", field="factors")
        names = list(dict.fromkeys(names))
        if not 0 < len(names) <= MAX_FACTORS or "alpha" in names:
            detail = f"there must be from 1 to {MAX_FACTORS} factors, none named alpha."
            raise side[0].table.context.error("invalid_request", f"{detail} Choose them in `factor_columns`.")
        factors = [holders[name].wide([name], request.factors_unit or "decimal") for name in names]
        together = joined(factors)
        self._notices += differing_days(factors[1:], factors[0], together.frequency)
        return together

    def _rates(self, tables: Sequence[DatedTable], side: Sequence[DatedTable], assets: list[Series]) -> Series | None:
        """Dated rates, in decimals. Rates that stand among the `assets` are taken out of them."""
        request = self._request
        name = request.risk_free_column
        if name is None and request.risk_free is None:
            return self._factor_file_rates(side)
        if request.risk_free_rate is not None:
            raise invalid("invalid_request", "Give `risk_free_rate` or dated rates, not both.", field="risk_free_rate")
        if request.risk_free_unit is None:
            detail = "Dated rates need `risk_free_unit`: annual, annual_percent, period or period_percent."
            raise invalid("invalid_request", detail, field="risk_free_unit")
        unit: Unit = "percent" if request.risk_free_unit in ("annual_percent", "period_percent") else "decimal"
        if name is None or request.risk_free is not None:
            holder = _holder(self._side_table("risk_free", [name], "risk_free_column"), name, "risk_free_column")
            return holder.wide([name or _only_column([holder], "risk_free_column")], unit, carries=True)
        if own := [dated for dated in tables if dated.table.find(name)]:
            if request.asset_column is not None:
                return own[0].per_date(name, unit)
            extract(assets, name, "risk_free_column")
        if holders := own or [dated for dated in side if dated.table.find(name)]:
            return holders[0].wide([name], unit, carries=True)
        # In long form the rate may be one of the assets, already divided by 100 if the returns were.
        rates = extract(assets, name, "risk_free_column")
        scale = (100 if self._unit == "percent" else 1) / (100 if unit == "percent" else 1)
        return replace(rates, values=rates.values * scale, are_prices=False)

    def _factor_file_rates(self, side: Sequence[DatedTable]) -> Series | None:
        """Where no rate is given, loadings take the factors' column RF."""
        request = self._request
        if request.risk_free_unit is not None:
            detail = "`risk_free_unit` is for dated rates. `risk_free_rate` is always annual, in decimals."
            raise invalid("invalid_request", detail, field="risk_free_unit")
        holders = [dated for dated in side if dated.table.find("RF")]
        if not holders or isinstance(request, BetasRequest) or request.factors_unit is None:
            return None
        if request.risk_free_rate is not None:
            return None
        self._rate_unit = "period_percent" if request.factors_unit == "percent" else "period"
        return holders[0].wide(["RF"], request.factors_unit)

    def _chosen(self, assets: list[Series], market: Series | None) -> list[Series]:
        if self._wanted is not None or self._held:
            pool = [*([market] if market else []), *assets]  # of two that share a name, the later is found
            if self._wanted is None:
                first = len(pool) - len(assets)
                chosen = [(at, row) for at, series in enumerate(assets, first) for row in range(len(series.names))]
            else:
                chosen = locate(pool, self._request.assets or (), "assets", self._ignored)
            self._listed = [pool[at].names[row] for at, row in chosen]
            place_of = places_in(pool)
            self._series_of = spellings(place_of, self._held)
            places = dict.fromkeys([*chosen, *(place_of[name] for name in self._series_of.values())])
            assets = [series.select([row for at, row in places if at == index]) for index, series in enumerate(pool)]
            assets = [*assets[1:], assets[0]] if market else assets
        assets = [series for series in assets if series.names]
        counts = Counter(name for series in assets for name in series.names)
        if not counts and not self._held:
            raise invalid("no_assets", f"`{self._field}` holds no asset besides the market.", field=self._field)
        if repeated := [name for name, count in counts.items() if count > 1]:
            detail = f"More than one table holds {listing(repeated)}. A vendor file's asset takes the file's name."
            raise invalid("duplicate_columns", detail, field=self._field)
        return assets


def _day(bound: str | int | None, otherwise: float) -> float:
    """Days since 1970. A bound that is no date is for the engine to refuse."""
    try:
        return (date.fromisoformat(bound) - date(1970, 1, 1)).days if isinstance(bound, str) else otherwise
    except ValueError:
        return otherwise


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
