"""From dated series and options to the regressions that they ask for, with every convention noted."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.glm.covariances.newey_west import default_lags
from betaline.engine.numerics.arrays import Floats
from betaline.engine.risk import checks
from betaline.engine.risk.adjustments import market_among, on_side, winsorize, with_lags
from betaline.engine.risk.alignment import align
from betaline.engine.risk.as_of import known_on, latest_day, stale_notices, stale_series, until
from betaline.engine.risk.calendars import day_of, iso
from betaline.engine.risk.jumps import price_jumps
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.rates import DatedRate, market_is_excess, period_rates
from betaline.engine.risk.regressions import Regressions
from betaline.engine.risk.series import ReturnType, Series
from betaline.engine.risk.windows import Windows, last_window, make_windows, min_observations
from betaline.errors import Notice, invalid

_DEFAULT_RATE = 0.03
_MOST_REGRESSORS = 100
_ECHOED = ("window", "expanding", "anchor", "intercept", "estimator", "dimson_lags", "covariance", "hac_lags", "adjust")
_ECHOED_IF_SET = ("as_of", "half_life", "side", "dimson_leads")


@dataclass(frozen=True)
class ReturnSample:
    """Aligned returns, and the regressions to fit on them. `options` include the defaults that the data settled.

    `stale` has the last day of each series that the warning `stale_data` is about.
    """

    options: RiskOptions
    panel: Panel
    returns: Floats  # (assets, dates): with no rate subtracted, and not clipped
    regressions: Regressions
    conventions: dict[str, object]
    notices: list[Notice]
    stale: dict[str, int]


@np.errstate(all="ignore")
def make_sample(
    assets: Sequence[Series],
    market: Series,
    options: RiskOptions,
    rate: DatedRate | None,
    first_used: Callable[[Panel], int] | None = None,
    proxied: Collection[str] = (),
) -> ReturnSample:
    """Align the series, take off the risk-free rate, cut the windows, and check that the values are what they seem.

    `first_used` is given the aligned returns, and says the position of the first one to keep. An asset that is
    `proxied` is not called stale for having no data at all.
    """
    notices: list[Notice] = []
    market_rows = len(market.days)
    as_of = None if options.as_of == "latest" else day_of(options.as_of, "as_of", dated=market.dated)
    if as_of is not None:
        assets, market = known_on(as_of, assets, market)
        if rate and rate.series.dated:
            rate = replace(rate, series=until(rate.series, as_of))
    return_type = _return_type(assets, market, options, notices)
    start = day_of(options.start, "start", dated=market.dated)
    end = day_of(options.end, "end", dated=market.dated) if as_of is None else as_of
    panel = align(assets, market, options.frequency, return_type, start, end, options.dimson_leads)
    if first_used:
        panel = panel.between(int(panel.days[first_used(panel)]), None, options.dimson_leads)
    if panel.returns_compounded and options.return_type is None:
        message = f"{panel.returns_compounded} return(s) fall on dates that the factors lack. They were compounded "
        message += "into the next date as simple returns; if they are log returns, set `return_type`."
        notices.append(Notice("dates_unmatched", message))
    stale: dict[str, int] = {}
    if options.has_one_window:
        if options.as_of == "latest":
            as_of = latest_day([market, *assets])
            options = replace(options, as_of=iso(as_of) if market.dated else as_of)
        day = int(panel.days[-1]) if as_of is None else as_of
        stale = stale_series(panel, [market, *assets], day, proxied)
        notices += stale_notices(panel, stale, day)
        options = replace(options, anchor="end")
        first, windows = last_window(panel.days, options, dated=panel.dated)
        panel = panel.between(int(panel.days[first]), None, options.dimson_leads)
    else:
        windows = make_windows(panel.days, options, dated=panel.dated)

    if rate is None and options.risk_free_rate is None:
        options = replace(options, risk_free_rate=_DEFAULT_RATE)
        message = "No risk-free rate was given, so 3% a year is assumed. Set `risk_free_rate`, even to 0."
        notices.append(Notice("risk_free_assumed", message))
    if options.covariance == "hac" and options.hac_lags is None:
        options = replace(options, hac_lags=default_lags(int(windows.nominal_sizes.max())))
    if return_type or market.are_prices or assets[0].are_prices:
        options = replace(options, return_type=return_type or "log")
    options = replace(options, periods_per_year=options.periods_per_year or panel.periods_per_year)
    rates = period_rates(rate, panel, options, market_rows, notices)
    options = replace(options, market_excess=market_is_excess(market.names[0], options.market_excess))
    returns = _raw_returns(panel, rates[panel.in_history], options)
    regressions = _regressions(panel, returns, rates, windows, options)

    notices += checks.stale_prices(panel, options)
    notices += price_jumps(panel, assets, windows, options)
    notices += checks.scale_mismatch(panel, regressions.rate, options, of_prices=assets[0].are_prices)
    conventions = _conventions(options, panel, regressions)
    return ReturnSample(options, panel, returns, regressions, conventions, [*panel.notices, *notices], stale)


def _return_type(
    assets: Sequence[Series], market: Series, options: RiskOptions, notices: list[Notice]
) -> ReturnType | None:
    """The type of the given returns, as far as it is known."""
    if options.return_type or options.usual_return_type:
        return options.return_type or options.usual_return_type
    given = [series for series in (market, *assets) if not series.are_prices]
    if options.frequency and any(series.frequency != options.frequency for series in given):
        detail = "Resampling given returns needs `return_type`: simple returns compound, and log returns add."
        raise invalid("invalid_request", detail, field="return_type")
    if assets[0].are_prices != market.are_prices:
        message = "Prices became log returns, to go with the given ones. If those are simple, set return_type=simple."
        notices.append(Notice("return_type_assumed", message))
    return None


def _raw_returns(panel: Panel, rates: Floats, options: RiskOptions) -> Floats:
    """A market that is net of the rate, and is listed among the assets too, gets the rate back."""
    if options.market_excess and not options.of_factors and panel.factor_names[0] in panel.names:
        return panel.assets + np.outer(np.array(panel.names) == panel.factor_names[0], rates)
    return panel.assets


def _regressions(panel: Panel, returns: Floats, rates: Floats, windows: Windows, options: RiskOptions) -> Regressions:
    """Lags and leads reach beyond the panel's dates, so `rates` has one for each date of its history."""
    excess = panel.history.values - (0 if options.market_excess else rates)
    regressors = with_lags(excess, options.dimson_lags, options.dimson_leads)[:, panel.in_history]
    if len(regressors) > _MOST_REGRESSORS:
        detail = f"The factors, with their lags and leads, may number at most {_MOST_REGRESSORS}."
        raise invalid("too_many_columns", detail, field="dimson_lags" if options.dimson_lags else "dimson_leads")
    rate = rates[panel.in_history]
    if options.estimator == "winsorized":
        if len(excess) > 1:
            detail = "Welch's limits hold for a beta on the market alone, so `estimator=winsorized` takes one factor."
            raise invalid("option_not_applicable", detail, field="estimator")
        returns = winsorize(returns, regressors[0], rate)
    if options.side:
        regressors = on_side(regressors, regressors[market_among(panel.factor_names, "side")], options.side)
    needed = min_observations(windows, options, len(regressors) + options.intercept)
    return Regressions(returns, rate, regressors, panel.factors, windows, options.intercept, needed, options.half_life)


def _conventions(options: RiskOptions, panel: Panel, regressions: Regressions) -> dict[str, object]:
    needed = regressions.min_observations
    share = "a quarter" if options.side else "three quarters"
    market = {"market": panel.factor_names[0], "market_excess": options.market_excess}
    return {
        **({"factors": panel.factor_names} if options.of_factors else market),
        "return_type": options.return_type,
        "frequency": panel.frequency if panel.dated else None,
        "periods_per_year": options.periods_per_year,
        "risk_free_rate": options.risk_free_rate,
        **{name: getattr(options, name) for name in _ECHOED},
        **{name: getattr(options, name) for name in _ECHOED_IF_SET if getattr(options, name)},
        "confidence": options.confidence,
        "step": None if options.window == "all" or options.has_one_window else options.step or options.window,
        "min_observations": int(needed[0]) if (needed == needed[0]).all() else f"{share} of each window",
        "r_squared_centered": options.intercept,
        "start": panel.date(0),
        "end": panel.date(-1),
        "assets": len(panel.names),
        "windows": len(regressions.windows),
        "returns": len(panel.days),
        "returns_dropped": regressions.windows.unused(len(panel.days)),
        "returns_missing": int(np.count_nonzero(np.isnan(panel.assets))),
        "returns_compounded": panel.returns_compounded,
        "incomplete_periods_dropped": panel.incomplete_periods,
    }
