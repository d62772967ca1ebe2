"""From dated series and options to betas or loadings, with every convention noted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betaline.engine.glm.covariances.newey_west import default_lags
from betaline.engine.numerics.arrays import Floats
from betaline.engine.numerics.progress import stage
from betaline.engine.numerics.threads import Runner
from betaline.engine.risk import checks
from betaline.engine.risk.adjustments import Shrinkage, shrink, with_lags
from betaline.engine.risk.alignment import align
from betaline.engine.risk.calendars import day_of
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.engine.risk.rates import DatedRate, market_is_excess, period_rates
from betaline.engine.risk.regressions import Regressions, WindowFits, fit_windows
from betaline.engine.risk.robust import refit_windows
from betaline.engine.risk.series import ReturnType, Series
from betaline.engine.risk.windows import Windows, make_windows, min_observations
from betaline.errors import Notice, invalid

_DEFAULT_RATE = 0.03
_MOST_REGRESSORS = 100
_RETURNS_PER_TASK = 500_000
_ECHOED = ("window", "expanding", "anchor", "intercept", "estimator", "dimson_lags", "covariance", "hac_lags", "adjust")


@dataclass(frozen=True)
class Estimates:
    """Every asset's fit in every window. `options` are those in force: a default that the data settled is filled in."""

    options: RiskOptions
    panel: Panel
    regressions: Regressions
    fits: WindowFits
    shrinkage: Shrinkage | None
    conventions: dict[str, object]
    notices: list[Notice]

    def margins(self, coefficient: int) -> Floats:
        """Half the width of a coefficient's confidence interval, t × its standard error: (assets, windows)."""
        return np.asarray(self.fits.critical_values(self.options.confidence) * self.fits.errors[coefficient])


@np.errstate(all="ignore")
def estimate(
    assets: Sequence[Series],
    market: Series,
    options: RiskOptions,
    rate: DatedRate | None = None,
    *,
    admit: Callable[[int], None] = lambda fit_count: None,
    run: Runner | None = None,
    run_from: int = 0,
) -> Estimates:
    """Fit rₜ − fₜ = α + βᵀxₜ + eₜ for each asset's returns r in each window, where f is the risk-free rate.

    x is the excess return of `market`, which has a row for each factor. `admit` is told the number of fits before any
    is made, and may refuse by raising. `run` spreads the assets over other machines, from `run_from` returns up.
    """
    notices: list[Notice] = []
    return_type = _return_type(assets, market, options, notices)
    start = day_of(options.start, "start", dated=market.dated)
    end = day_of(options.end, "end", dated=market.dated)
    panel = align(assets, market, options.frequency, return_type, start, end)
    if panel.returns_compounded and options.return_type is None:
        message = f"{panel.returns_compounded} return(s) fall on dates that the factors lack. They were compounded "
        message += "into the next date as simple returns; if they are log returns, set `return_type`."
        notices.append(Notice("dates_unmatched", message))
    windows = make_windows(panel.days, options, dated=panel.dated)
    admit(len(panel.names) * len(windows))

    if rate is None and options.risk_free_rate is None:
        options = replace(options, risk_free_rate=_DEFAULT_RATE)
        message = "No risk-free rate was given, so 3% a year is assumed. Set `risk_free_rate`, even to 0."
        notices.append(Notice("risk_free_assumed", message))
    if options.covariance == "hac" and options.hac_lags is None:
        options = replace(options, hac_lags=default_lags(int(windows.nominal_sizes.max())))
    if return_type or market.are_prices or assets[0].are_prices:
        options = replace(options, return_type=return_type or "log")
    options = replace(options, periods_per_year=options.periods_per_year or panel.periods_per_year)
    rates = period_rates(rate, panel, options, len(market.days), notices)
    options = replace(options, market_excess=market_is_excess(market.names[0], options.market_excess, notices))
    regressions = _regressions(panel, rates, windows, options)
    is_large = panel.assets.size >= run_from
    stage(0.9, pace=0.5)
    fits = _fit_in_shares(run, options, regressions) if run and is_large else _fit(options, regressions)

    notices += checks.suspect_returns(panel, options, of_prices=assets[0].are_prices)
    notices += checks.scale_mismatch(panel, regressions.rate, options, of_prices=assets[0].are_prices)
    shrinkage = shrink(fits, len(market.names), options, notices)
    conventions = _conventions(options, panel, regressions) | ({"prior": shrinkage.prior} if shrinkage else {})
    return Estimates(options, panel, regressions, fits, shrinkage, conventions, [*panel.notices, *notices])


def _return_type(
    assets: Sequence[Series], market: Series, options: RiskOptions, notices: list[Notice]
) -> ReturnType | None:
    """The type of the given returns, as far as it is known."""
    if options.return_type or options.of_factors:
        return options.return_type or "simple"
    given = [series for series in (market, *assets) if not series.are_prices]
    if options.frequency and any(series.frequency != options.frequency for series in given):
        detail = "Resampling given returns needs `return_type`: simple returns compound, and log returns add."
        raise invalid("invalid_request", detail, field="return_type")
    if assets[0].are_prices != market.are_prices:
        message = "Prices became log returns, to go with the given ones. If those are simple, set return_type=simple."
        notices.append(Notice("return_type_assumed", message))
    return None


def _regressions(panel: Panel, rates: Floats, windows: Windows, options: RiskOptions) -> Regressions:
    """Lags reach back before the panel's first date, so `rates` has one for each date of its history."""
    regressors = with_lags(panel.history.values - (0 if options.market_excess else rates), options.dimson_lags)
    if len(regressors) > _MOST_REGRESSORS:
        detail = f"The factors and their lags may number at most {_MOST_REGRESSORS}."
        raise invalid("too_many_columns", detail, field="dimson_lags")
    recent = slice(-len(panel.days), None)
    assets = panel.assets
    if options.market_excess and not options.of_factors and panel.factor_names[0] in panel.names:
        # Listed among the assets too, the market must not lose the rate a second time.
        assets = assets + np.outer(np.array(panel.names) == panel.factor_names[0], rates[recent])
    needed = min_observations(windows, options, len(regressors) + options.intercept)
    return Regressions(assets, rates[recent], regressors[:, recent], panel.factors, windows, options.intercept, needed)


def _fit(options: RiskOptions, regressions: Regressions) -> WindowFits:
    fits = fit_windows(regressions)
    if options.estimator != "ols" or options.covariance != "classical":
        refit_windows(regressions, fits, options)
    return fits


def _fit_in_shares(run: Runner, options: RiskOptions, regressions: Regressions) -> WindowFits:
    count = min(max(regressions.assets.size // _RETURNS_PER_TASK + 1, 4), len(regressions.assets))
    shares = [replace(regressions, assets=assets) for assets in np.array_split(regressions.assets, count)]
    fitted = [vars(fits) for fits in run(partial(_fit, options), shares)]
    return WindowFits(**{name: np.concatenate([share[name] for share in fitted], axis=-2) for name in fitted[0]})


def _conventions(options: RiskOptions, panel: Panel, regressions: Regressions) -> dict[str, object]:
    needed = regressions.min_observations
    market = {"market": panel.factor_names[0], "market_excess": options.market_excess}
    return {
        **({"factors": panel.factor_names} if options.of_factors else market),
        "return_type": options.return_type,
        "frequency": panel.frequency if panel.dated else None,
        "periods_per_year": options.periods_per_year,
        "risk_free_rate": options.risk_free_rate,
        **{name: getattr(options, name) for name in _ECHOED},
        "confidence": options.confidence,
        "step": None if options.window == "all" else options.step or options.window,
        "min_observations": int(needed[0]) if (needed == needed[0]).all() else "three quarters of each window",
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
