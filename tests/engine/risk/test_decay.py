"""Least squares under a half-life, against its formula written with whole matrices."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from tests.engine.risk.support import betas, loadings, refusal
from tests.operations.risk.markets import returns


def by_the_formula(y, x, half_life):
    """Estimates, errors, degrees of freedom, s and R². Ages count the rows of `y`, missing ones too."""
    weights = pd.Series(0.5 ** (np.arange(len(y))[::-1] / half_life), y.index)[y.notna()]
    fit = sm.WLS(y.dropna(), x[y.notna()], weights).fit()
    design, w = fit.model.exog, weights.to_numpy()
    a = np.linalg.inv(design.T @ np.diag(w) @ design)
    b = design.T @ np.diag(w**2) @ design
    variance = w @ fit.resid**2 / (w.sum() - np.trace(a @ b))
    freedom = w.sum() ** 2 / (w @ w) - design.shape[1]
    return (
        fit.params,
        pd.Series(np.sqrt(variance * np.diag(a @ b @ a)), x.columns),
        freedom,
        variance**0.5,
        fit.rsquared,
    )


def gapped():
    table = returns()
    table.iloc[[5, 70, 71, 150, 299], 0] = np.nan
    return table


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    "windows",
    [
        {"window": "all"},
        {"window": 101, "step": 1},
        {"window": 64, "step": 24, "anchor": "end"},
        {"window": 60, "step": 7, "expanding": True},
        {"window": "quarter", "step": "month"},
        {"window": 90, "step": "month"},
        {"window": 90, "as_of": "2023-11-05"},
    ],
    ids=str,
)
def test_every_kind_of_window_follows_the_formula(windows, intercept):
    table = gapped()
    found, _ = betas(returns=table, half_life=20, intercept=intercept, **windows)
    found = found[found.status == "ok"]
    for row in found.iloc[:: len(found) // 12 + 1].itertuples():
        window = table[row.start : row.end]
        x = sm.add_constant(window[["M"]]) if intercept else window[["M"]]
        estimates, errors, freedom, volatility, r_squared = by_the_formula(window[row.asset], x, 20)
        high = estimates.M + stats.t.ppf(0.975, freedom) * errors.M
        assert_allclose(
            [row.beta, row.std_error, row.ci_high, row.residual_volatility, row.r_squared],
            [estimates.M, errors.M, high, volatility, r_squared],
            rtol=1e-9,
        )
        assert row.n == window[row.asset].count()


def test_several_factors_and_their_alpha():
    table = gapped()
    _, result = loadings(table[["C", "M"]], returns=table[["A", "B"]], half_life=35)
    for at, name in enumerate("AB"):
        estimates, errors, freedom, *_ = by_the_formula(table[name], table[["C", "M"]].assign(alpha=1), 35)
        assert_allclose(result.fits.estimates[:, at, 0], estimates)
        assert_allclose(result.fits.errors[:, at, 0], errors)
        assert_allclose(result.fits.p_values(-1)[at], 2 * stats.t.sf(abs(estimates.alpha / errors.alpha), freedom))


@pytest.mark.parametrize(("covariance", "options"), [("HC0", {}), ("HC1", {}), ("HAC", {"maxlags": 3})])
def test_sandwiches_are_those_of_a_weighted_fit(covariance, options):
    table = gapped()
    lags = {"hac_lags": 3} if options else {}
    found, _ = betas(returns=table, window="all", intercept=True, half_life=40, covariance=covariance.lower(), **lags)
    weights = 0.5 ** (np.arange(len(table))[::-1] / 40)
    fit = sm.WLS(table.A, sm.add_constant(table.M), weights, missing="drop").fit(cov_type=covariance, cov_kwds=options)
    assert_allclose([found.beta[0], found.std_error[0]], [fit.params.M, fit.bse.M])


def test_an_endless_half_life_is_plain_least_squares():
    options = {"returns": gapped(), "window": 50, "step": 10, "intercept": True}
    pd.testing.assert_frame_equal(betas(half_life=1e12, **options)[0], betas(**options)[0], rtol=1e-7)


@pytest.mark.parametrize("half_life", [5, 21, 63])
def test_intervals_cover_where_those_of_precision_weights_do_not(half_life):
    random = np.random.default_rng(half_life)
    covered, covered_by_precisions = [], []
    weights = 0.5 ** (np.arange(252)[::-1] / half_life)
    for _ in range(10):
        market = random.normal(0, 0.01, 252)
        assets = 1.2 * market[:, None] + random.normal(0, 0.015, (252, 500))
        table = pd.DataFrame(assets).rename(columns=str).assign(M=market)
        found, _ = betas(returns=table, window="all", intercept=True, half_life=half_life)
        covered += list((found.ci_low <= 1.2) & (found.ci_high >= 1.2))
        for asset in assets.T[:20]:
            low, high = sm.WLS(asset, sm.add_constant(market), weights).fit().conf_int()[1]
            covered_by_precisions.append(low <= 1.2 <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.012)
    assert np.mean(covered_by_precisions) < 0.93


def test_a_half_life_that_leaves_no_freedom_gives_no_figures():
    found, _ = betas(returns=returns(), window="all", intercept=True, half_life=0.3)
    assert set(found.status) == {"too_few_observations"}
    assert found[["beta", "std_error"]].isna().all(axis=None)


def test_a_wild_return_does_not_reach_other_windows():
    table = returns()
    clean, _ = betas(returns=table, window=50, step=1, half_life=10)
    table.iloc[3, 0] = 1e30
    pd.testing.assert_frame_equal(betas(returns=table, window=50, step=1, half_life=10)[0][4:], clean[4:])


@pytest.mark.parametrize("estimator", ["huber", "tls"])
def test_it_is_for_least_squares_alone(estimator):
    assert refusal(returns=returns(), half_life=20, estimator=estimator).code == "option_not_applicable"
