import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from tests.risk.markets import BETAS, LOADINGS, betas, dated, prices, returns, slope
from tests.support import codes


def test_the_default_recipe(api):
    table = prices(days=50)
    answer = api.ok(BETAS, prices=dated(table), market="M")
    excess = np.log(table).diff()[1:] - 0.03 / 252
    expected = [slope(excess[name][at : at + 22], excess.M[at : at + 22]) for name in "ABC" for at in (0, 22)]
    assert_allclose([row["beta"] for row in answer["betas"]], expected)
    assert answer["conventions"]["returns_dropped"] == 5
    assert answer["betas"][0]["alpha"] is None
    assert codes(answer) == ["risk_free_assumed"]


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    window=st.integers(5, 30),
    step=st.integers(1, 35),
    gaps=st.sampled_from([0, 0.05, 0.3]),
    intercept=st.booleans(),
    expanding=st.booleans(),
    anchor=st.sampled_from(["start", "end"]),
)
def test_every_window_equals_a_fresh_fit(api, seed, window, step, gaps, intercept, expanding, anchor):
    table = returns(days=60, seed=seed)
    holes = np.random.default_rng(seed).random(table.shape) < [0, gaps, gaps, gaps / 3]
    holes[[0, -1], -1] = False
    table = table.mask(holes)
    options = {"window": window, "step": step, "intercept": intercept, "expanding": expanding, "anchor": anchor}
    found, _ = betas(api, returns=dated(table), risk_free_rate=0.05, **options)
    table = table[table.M.notna()]
    first = (len(table) - window) % step if anchor == "end" else 0
    spans = [(first if expanding else stop - window, stop) for stop in range(first + window, len(table) + 1, step)]
    assert len(found) == 3 * len(spans)
    for row, (name, (start, stop)) in zip(
        found.itertuples(), [(name, span) for name in "ABC" for span in spans], strict=True
    ):
        both = table[[name, "M"]][start:stop].dropna().to_numpy() - 0.05 / 252
        assert (row.asset, row.end, row.n) == (name, f"{table.index[stop - 1]:%Y-%m-%d}", len(both))
        if len(both) < 0.75 * window:
            assert (row.status, pd.isna(row.beta)) == ("too_few_observations", True)
            continue
        fit = sm.OLS(both[:, 0], sm.add_constant(both[:, 1], prepend=False) if intercept else both[:, 1]).fit()
        expected = [fit.params[0], fit.bse[0], fit.conf_int()[0, 1], fit.rsquared, fit.scale**0.5]
        assert_allclose(
            [row.beta, row.std_error, row.ci_high, row.r_squared, row.residual_volatility], expected, rtol=1e-7
        )


def test_a_wild_tick_spoils_only_the_windows_that_hold_it(api):
    table = returns()
    wild = table.copy()
    wild.iloc[30] = 1e12
    clean, spoilt = (betas(api, returns=dated(each), window=20, step=1, intercept=True)[0] for each in (table, wild))
    later = clean.start > f"{table.index[30]:%Y-%m-%d}"
    assert spoilt.beta[later].tolist() == clean.beta[later].tolist()


@pytest.mark.parametrize(("window", "step", "months"), [("month", None, 1), ("year", "month", 12)])
def test_calendar_windows(api, window, step, months):
    table = returns(days=320)
    found, _ = betas(api, returns=dated(table), assets=["B"], window=window, step=step)
    month = table.index.to_period("M")
    spans = [
        (month >= first) & (month < first + months) for first in month.unique()[: len(month.unique()) - months + 1]
    ]
    assert_allclose(found.beta, [slope(table.B[span], table.M[span]) for span in spans])


def test_a_count_window_can_end_at_each_month_end(api):
    table = returns(days=64)
    found, _ = betas(api, returns=dated(table), assets=["B"], window=30, step="month")
    assert (found.end.tolist(), set(found.n)) == (["2023-02-28", "2023-03-31"], {30})


@pytest.mark.parametrize("covariance", ["hc0", "hc1", "hc2", "hc3", "hac"])
def test_robust_errors(api, covariance):
    table = returns()
    table.iloc[[5, 6, 90], 0] = np.nan
    lags = {"hac_lags": 4} if covariance == "hac" else {}
    found, _ = betas(api, returns=dated(table), window="all", intercept=True, covariance=covariance, **lags)
    whole = table.dropna()
    fit = sm.OLS(whole.A, sm.add_constant(whole.M)).fit(
        cov_type=covariance.upper(), cov_kwds={"maxlags": 4} if lags else None
    )
    assert (found.std_error[0], found.alpha[0]) == pytest.approx((fit.bse.M, fit.params.const))


def test_huber_and_total_least_squares(api):
    table = returns()
    huber, tls = (
        betas(api, returns=dated(table), window="all", intercept=True, estimator=name)[0] for name in ("huber", "tls")
    )
    reference = sm.RLM(table.A, sm.add_constant(table.M)).fit(conv="coefs", tol=1e-12)
    assert huber.beta[0] == pytest.approx(reference.params.M, rel=1e-5)
    assert huber.std_error[0] == pytest.approx(reference.bse.M, rel=1e-4)
    centred = table - table.mean()
    nearest = optimize.minimize_scalar(
        lambda b: ((centred.A - b * centred.M) ** 2).sum() / (1 + b * b), (0, 1), tol=1e-12
    )
    assert tls.beta[0] == pytest.approx(nearest.x)


def test_total_least_squares_errors_match_its_spread(api):
    random = np.random.default_rng(1)
    true = random.normal(0, 0.01, 40_000)
    table = {"A": 1.4 * true + random.normal(0, 0.005, 40_000), "M": true + random.normal(0, 0.005, 40_000)}
    found, _ = betas(api, returns=pd.DataFrame(table), window=100, estimator="tls")
    assert 0.92 < ((found.ci_low < 1.4) & (found.ci_high > 1.4)).mean() < 0.98


def test_dimson_adds_the_lags(api):
    table = returns()
    found, _ = betas(api, returns=dated(table), window="all", dimson_lags=2)
    fit = sm.OLS(table.A, pd.concat([table.M.shift(lag).rename(lag) for lag in range(3)], axis=1), missing="drop").fit()
    total = fit.t_test(np.ones(3))
    assert (found.beta[0], found.std_error[0], found.n[0]) == pytest.approx((total.effect.item(), total.sd.item(), 298))


def test_shrinkage(api):
    table = dated(returns())
    blume, _ = betas(api, returns=table, adjust="blume")
    assert_allclose(blume.adjusted_beta, 2 / 3 * blume.beta + 1 / 3)
    found, answer = betas(api, returns=table, window="all", adjust="vasicek")
    weight = found.beta.var() / (found.beta.var() + found.std_error**2)
    assert_allclose(found.adjusted_beta, weight * found.beta + (1 - weight) * found.beta.mean())
    assert answer["conventions"]["prior"] == pytest.approx({"mean": found.beta.mean(), "variance": found.beta.var()})
    given, _ = betas(api, returns=table, window="all", adjust="vasicek", prior_mean=1, prior_variance=1e-12)
    assert_allclose(given.adjusted_beta, 1)


def test_a_market_is_flat_only_on_the_dates_an_asset_has(api):
    table = returns(days=20)
    table.loc[table.index[:10], "M"] = 0.001
    table.loc[table.index[10:], "A"] = np.nan
    found, _ = betas(api, returns=dated(table), window="all", risk_free_rate=0.03)
    assert found.status.tolist() == ["flat_market", "ok", "ok"]


def test_loadings_are_fitted_jointly_on_excess_returns(api):
    table, random = prices(), np.random.default_rng(2)
    factors = pd.DataFrame(random.normal(0, 1, (300, 2)), table.index, ["Mkt-RF", "SMB"]).assign(RF=0.02)
    table.iloc[40, 0] = np.nan
    answer = api.ok(LOADINGS, prices=dated(table), factors=dated(factors), factors_unit="percent", window=100, step=50)
    found = pd.DataFrame(answer["loadings"])[:3]
    excess = (table.A / table.A.shift() - 1 - 0.0002)[1:101]
    fit = sm.OLS(excess, sm.add_constant(factors[["Mkt-RF", "SMB"]][1:101] / 100), missing="drop").fit()
    assert (found.factor.tolist(), found.n[0]) == (["alpha", "Mkt-RF", "SMB"], 98)
    assert_allclose(found[["loading", "std_error", "ci_low"]], np.c_[fit.params, fit.bse, fit.conf_int()[0]])
    twice = api.ok(
        LOADINGS, prices=dated(table), factors=dated(factors.assign(X=factors.SMB * 2)), factors_unit="percent"
    )
    assert {row["status"] for row in twice["loadings"]} == {"collinear_factors"}


def test_a_result_too_large_for_json_is_refused_with_advice(start):
    api, fields = start(max_json_cells=1000), {"returns": dated(returns()), "market": "M", "step": 1}
    assert "format=arrow" in api.refused(BETAS, 413, **fields)["detail"]
    assert api.send(f"{BETAS}?format=arrow", **fields).status_code == 200


@pytest.mark.parametrize("window", ["all", 60])
def test_the_report_keeps_names_as_text(api, window):
    table = dated(returns().rename(columns={"A": "<script>$x$"}).assign(empty=np.nan))
    page = api.send(BETAS, returns=table, market="M", window=window, headers={"accept": "text/html"}).text
    assert "&lt;script&gt;$x$" in page
    assert "<script" not in page
    assert page.count("<img") == (4 if window == "all" else 7)
