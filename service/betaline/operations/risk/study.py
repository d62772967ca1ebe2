"""What betas and loadings share: from a request to fitted windows, with every convention noted."""

import datetime
import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from betaline.engine.arrays import Floats, Ints
from betaline.engine.risk import checks
from betaline.engine.risk.adjustments import with_lags
from betaline.engine.risk.alignment import align
from betaline.engine.risk.calendars import iso
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.rates import dated_rates
from betaline.engine.risk.regressions import Regressions, WindowFits
from betaline.engine.risk.series import ReturnType, Series
from betaline.engine.risk.spreading import fit_assets, split_by_assets
from betaline.engine.risk.windows import Windows, make_windows
from betaline.engine.solvers.sandwich import default_lags
from betaline.engine.supervision import stage
from betaline.errors import Notice, invalid, quoted
from betaline.operations.answers import check_result_size
from betaline.operations.risk.inputs import Inputs, read_inputs
from betaline.operations.services import Services
from betaline.operations.sources import Sources
from betaline.schemas.risk import BetasRequest, LoadingsRequest, RiskRequest
from betaline.tables.context import Reading

DEFAULT_RATE = 0.03
_CELLS_PER_ROW = 12


@dataclass(frozen=True)
class Study:
    panel: Panel
    factors: list[str]
    problem: Regressions
    fits: WindowFits
    conventions: dict[str, Any]
    readings: dict[str, Reading]
    notices: list[Notice]

    def dates(self, positions: Ints) -> Any:
        days = self.panel.days[positions]
        return days.astype("datetime64[D]") if self.panel.dated else days


@np.errstate(all="ignore")
def run_study(services: Services, request: RiskRequest, *, as_json: bool) -> Study:
    _check_options(request)
    of_factors = isinstance(request, LoadingsRequest)
    with Sources(services, request) as sources:
        inputs = read_inputs(request, sources)
    market, assets = inputs.market, inputs.assets
    notices: list[Notice] = []
    return_type = _return_type(request, inputs)
    if not of_factors and request.return_type is None and assets[0].are_prices != market.are_prices:
        message = "Prices became log returns, to go with the given ones. If those are simple, set return_type=simple."
        notices.append(Notice("return_type_assumed", message))
    start, end = _bound(request.start, "start", market), _bound(request.end, "end", market)
    panel = align(assets, market, request.frequency, return_type if of_factors else request.return_type, start, end)
    if panel.returns_compounded and request.return_type is None:
        message = (
            f"{panel.returns_compounded} return(s) fall on dates that the factors lack. They were compounded into the "
            "next date as simple returns; if they are log returns, set `return_type`."
        )
        notices.append(Notice("dates_unmatched", message))
    if not panel.dated and any(value in ("month", "quarter", "year") for value in (request.window, request.step)):
        raise invalid("dates_missing", "Calendar windows need dated series.", field="window")
    windows = make_windows(panel.days, request.window, request.step, expanding=request.expanding, anchor=request.anchor)
    rows = len(panel.names) * len(windows.firsts) * (len(market.names) + request.intercept if of_factors else 1)
    check_result_size(rows * _CELLS_PER_ROW, services.settings, as_json=as_json)

    periods = request.periods_per_year or panel.periods_per_year
    rate, rate_conventions = _rates(request, inputs, panel, return_type, periods, notices)
    is_excess = isinstance(request, LoadingsRequest) or _market_is_excess(request, market.names[0], notices)
    excess = with_lags(panel.history - (0 if is_excess else rate), request.dimson_lags)
    if len(excess) > 100:
        raise invalid("too_many_columns", "The factors and their lags may number at most 100.", field="dimson_lags")
    recent = slice(len(rate) - len(panel.days), None)
    if is_excess and not of_factors and market.names[0] in panel.names:
        # Listed among the assets too, the market must not lose the rate a second time.
        is_market = np.array(panel.names) == market.names[0]
        panel = replace(panel, assets=panel.assets + np.outer(is_market, rate[recent]))
    fewest = _fewest(request, windows, len(excess) + request.intercept)
    problem = Regressions(
        panel.assets, rate[recent], excess[:, recent], panel.market, windows, request.intercept, fewest
    )
    lags = default_lags(int(windows.nominal_sizes.max())) if request.hac_lags is None else request.hac_lags
    fit = partial(fit_assets, request.estimator, request.covariance, lags)
    spread = services.cluster is not None and panel.assets.size >= services.settings.dask_from_returns
    stage(0.9, pace=0.5)
    fits = split_by_assets(services.run, fit, problem) if spread else fit(problem)

    given = [name for name, series in (("returns", assets[0]), ("market", market)) if not series.are_prices]
    unit_fields = "`returns_unit` and `factors_unit`" if of_factors else "`returns_unit`" if given else ""
    sides = [(panel.names, panel.assets, assets[0].are_prices)]
    sides += [] if of_factors else [(list(market.names), panel.market, market.are_prices)]
    notices += checks.stale_prices(panel, [name for side in sides for name in side[0]], [side[1] for side in sides])
    if priced := [side for side in sides if side[2]]:
        names = [name for side in priced for name in side[0]]
        notices += checks.price_jumps(panel, names, [side[1] for side in priced], return_type)
    notices += checks.scale_mismatch(panel, rate[recent], unit_fields)
    conventions = {
        **inputs.conventions,
        "return_type": return_type if len(given) < 2 or of_factors else request.return_type,
        "returns_unit": request.returns_unit if "returns" in given or (given and not of_factors) else None,
        "frequency": panel.frequency if panel.dated else None,
        "periods_per_year": periods,
        **rate_conventions,
        **({} if of_factors else {"market_excess": is_excess}),
        **request.model_dump(include={"window", "expanding", "anchor", "intercept", "estimator", "dimson_lags"}),
        "step": None if request.window == "all" else request.step or request.window,
        "min_observations": int(fewest[0]) if (fewest == fewest[0]).all() else "three quarters of each window",
        **request.model_dump(include={"covariance", "confidence", "adjust"}),
        "hac_lags": lags if request.covariance == "hac" else None,
        "r_squared_centered": request.intercept,
        "start": iso(panel.days[0]) if panel.dated else int(panel.days[0]),
        "end": iso(panel.days[-1]) if panel.dated else int(panel.days[-1]),
        "assets": len(panel.names),
        "windows": len(windows.firsts),
        "returns": len(panel.days),
        "returns_dropped": windows.unused(len(panel.days)),
        "returns_missing": int(np.count_nonzero(np.isnan(panel.assets))),
        "returns_compounded": panel.returns_compounded,
        "incomplete_periods_dropped": panel.incomplete_periods,
    }
    notices = [*sources.notices, *inputs.notices, *panel.notices, *notices]
    return Study(panel, list(market.names), problem, fits, conventions, sources.readings, notices)


def _check_options(request: RiskRequest) -> None:
    needs = {
        "hac_lags": (request.covariance == "hac", "covariance=hac"),
        "prior_mean": (request.adjust is not None, "`adjust`"),
        "prior_variance": (request.adjust == "vasicek", "adjust=vasicek"),
    }
    for name, (applies, needed) in needs.items():
        if getattr(request, name) is not None and not applies:
            raise invalid("option_not_applicable", f"`{name}` needs {needed}.", field=name)
    if request.estimator == "tls" and request.dimson_lags:
        raise invalid("option_not_applicable", "`dimson_lags` needs the estimator ols or huber.", field="dimson_lags")
    given_returns = request.returns is not None or getattr(request, "market_returns", None) is not None
    if request.returns_unit == "percent" and not given_returns:
        raise invalid("option_not_applicable", "`returns_unit` is for given returns, not prices.", field="returns_unit")


def _return_type(request: RiskRequest, inputs: Inputs) -> ReturnType:
    if isinstance(request, LoadingsRequest):
        return request.return_type or "simple"
    resampled = [series for series in [inputs.market, *inputs.assets] if series.frequency != request.frequency]
    if request.frequency and request.return_type is None and not all(series.are_prices for series in resampled):
        detail = "Resampling given returns needs `return_type`: simple returns compound, and log returns add."
        raise invalid("invalid_request", detail, field="return_type")
    return request.return_type or "log"


def _market_is_excess(request: BetasRequest, name: str, notices: list[Notice]) -> bool:
    if request.market_excess is not None:
        return request.market_excess
    if name.strip().casefold() == "mkt-rf":
        return True
    if re.fullmatch(r"mkt[\W_]*rf", name.strip().casefold()):
        message = f"The risk-free rate was subtracted from {quoted(name)}. If it is net of it already, set "
        notices.append(Notice("market_excess_assumed", message + "market_excess=true."))
    return False


def _bound(value: str | int | None, name: str, panel: Series) -> int | None:
    if value is None:
        return None
    if not panel.dated and re.fullmatch(r"[0-9]{1,9}", str(value)):
        return int(value)
    try:
        if panel.dated and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", str(value)):
            return (datetime.date.fromisoformat(str(value)) - datetime.date(1970, 1, 1)).days
    except ValueError:
        pass
    wanted = "a date written YYYY-MM-DD" if panel.dated else "a row's number, as the series are undated"
    raise invalid("invalid_request", f"`{name}` must be {wanted}.", field=name)


def _rates(
    request: RiskRequest,
    inputs: Inputs,
    panel: Panel,
    return_type: ReturnType,
    periods: float | None,
    notices: list[Notice],
) -> tuple[Floats, dict[str, Any]]:
    """The rate of each period in the market's history, and the conventions behind it."""
    annual = inputs.rate_unit in (None, "annual", "annual_percent")
    if inputs.rate is None:
        constant = DEFAULT_RATE if request.risk_free_rate is None else request.risk_free_rate
        rates = np.full(len(panel.history_days), constant)
        conventions: dict[str, Any] = {"risk_free_rate": constant, "risk_free_column": None, "risk_free_unit": "annual"}
        if request.risk_free_rate is None:
            message = "No risk-free rate was given, so 3% a year is assumed. Set `risk_free_rate`, even to 0."
            notices.append(Notice("risk_free_assumed", message))
    else:
        rates = dated_rates(inputs.rate, panel, return_type, len(inputs.market.days), annual=annual)
        conventions = {
            "risk_free_rate": None,
            "risk_free_column": inputs.rate.names[0],
            "risk_free_unit": inputs.rate_unit,
        }
        if len(lacking := panel.days[np.isnan(rates[-len(panel.days) :])]):
            first = iso(lacking[0]) if panel.dated else f"row {lacking[0]}"
            message = (
                f"{len(lacking)} date(s), from {first}, have no recent risk-free rate, so their returns are missing."
            )
            notices.append(Notice("risk_free_missing", message))
    if annual and periods is None and rates.any():
        detail = "The dates are unevenly spaced, so an annual rate needs `periods_per_year`."
        raise invalid("frequency_mismatch", detail, field="periods_per_year")
    return rates / (periods or 1) if annual else rates, conventions


def _fewest(request: RiskRequest, windows: Windows, size: int) -> Ints:
    sizes, longest = windows.nominal_sizes, int((windows.stops - windows.starts).max())
    usual = np.maximum(np.ceil(0.75 * sizes * (request.window != "all")).astype(int), 3)
    fewest = np.maximum(
        usual if request.min_observations is None else np.full_like(sizes, request.min_observations), size + 1
    )
    if longest < fewest.min():
        detail = f"A fit needs {fewest.min()} returns, but the longest window has {longest}."
        raise invalid(
            "too_little_data", detail, field="window" if request.min_observations is None else "min_observations"
        )
    return fewest
