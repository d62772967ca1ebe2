"""Up and down betas, Welch's limits, Dimson's leads and t tests, alone and together, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from betaline.errors import InvalidInputError
from tests.engine.risk.support import betas, loadings, refusal
from tests.operations.risk.markets import returns

RATE = 0.252


@pytest.mark.parametrize("side", [None, "up", "down"])
@pytest.mark.parametrize("estimator", ["ols", "winsorized"])
@pytest.mark.parametrize(("lags", "leads"), [(0, 0), (0, 1), (2, 2)])
@pytest.mark.parametrize("covariance", ["classical", "hc3"])
def test_they_combine(side, estimator, lags, leads, covariance):
    table = returns()
    table.iloc[110, 0] = np.nan
    table.iloc[120, 3] = RATE / 252
    options = {"side": side, "estimator": estimator, "dimson_lags": lags, "dimson_leads": leads}
    found, result = betas(
        returns=table, window=100, intercept=True, risk_free_rate=RATE, covariance=covariance, **options
    )
    excess = table - RATE / 252
    y = excess.A
    if estimator == "winsorized":
        y = y.clip(np.minimum(-2 * excess.M, 4 * excess.M), np.maximum(-2 * excess.M, 4 * excess.M))
    x = sm.add_constant(pd.DataFrame({shift: excess.M.shift(shift) for shift in range(-leads, lags + 1)}))
    y = y.where({None: y.notna(), "up": excess.M > 0, "down": excess.M < 0}[side])
    for window in range(3):
        rows = slice(100 * window, 100 * window + 100)
        kind = "HC3" if covariance == "hc3" else "nonrobust"
        fit = sm.OLS(y[rows], x[rows], missing="drop").fit(cov_type=kind, use_t=True)
        total = fit.t_test([0] + [1] * (1 + lags + leads))
        assert found.n[window] == fit.nobs
        assert_allclose(
            [found.beta[window], result.fits.statistics(0)[0, window], result.fits.p_values(0)[0, window]],
            [total.effect.item(), total.tvalue.item(), total.pvalue],
            rtol=1e-7,
        )
        assert_allclose(result.fits.p_values(-1)[0, window], fit.pvalues["const"])


def test_leads_reach_past_the_end_but_not_past_as_of():
    options = {"returns": returns(), "window": "all", "dimson_leads": 2}
    assert betas(end="2023-01-31", **options)[0].n[0] == 21
    assert betas(as_of="2023-01-31", **options)[0].n[0] == 19


def test_a_side_needs_a_quarter_of_the_window():
    table = returns(days=80)
    table["M"] = table.M.abs() * np.where(np.arange(80) % 40 < np.repeat([10, 9], 40), -1, 1)
    found, result = betas(returns=table, window=40, side="down")
    assert result.conventions["min_observations"] == 10
    assert list(found.status[:2]) == ["ok", "too_few_observations"]


def test_among_factors_the_side_is_the_markets():
    table = returns().rename(columns={"M": "Mkt-RF"})
    factors = table[["C", "Mkt-RF"]]
    found, _ = loadings(factors, returns=table[["A"]], side="down")
    down = table["Mkt-RF"] < 0
    assert_allclose(found["C"].loading, sm.OLS(table.A[down], sm.add_constant(factors[down])).fit().params.C)


@pytest.mark.parametrize("options", [{"side": "up"}, {"estimator": "winsorized"}])
def test_factors_with_no_market_refuse_what_needs_one(options):
    with pytest.raises(InvalidInputError) as caught:
        loadings(returns()[["B", "C"]], returns=returns()[["A"]], **options)
    assert (caught.value.code, caught.value.faults[0].field) == ("option_not_applicable", *options)


def test_total_least_squares_takes_no_leads():
    assert refusal(returns=returns(), estimator="tls", dimson_leads=1).code == "option_not_applicable"
