import numpy as np
import pandas as pd
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.engine.risk.support import betas, loadings
from tests.operations.risk.markets import prices, returns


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
def test_every_window_equals_a_fresh_fit(seed, window, step, gaps, intercept, expanding, anchor):
    table = returns(days=60, seed=seed)
    holes = np.random.default_rng(seed).random(table.shape) < [0, gaps, gaps, gaps / 3]
    holes[[0, -1], -1] = False
    table = table.mask(holes)
    options = {"window": window, "step": step, "intercept": intercept, "expanding": expanding, "anchor": anchor}
    found, _ = betas(returns=table, risk_free_rate=0.05, **options)
    table = table[table.M.notna()]
    first = (len(table) - window) % step if anchor == "end" else 0
    spans = [(first if expanding else stop - window, stop) for stop in range(first + window, len(table) + 1, step)]
    assert len(found) == 3 * len(spans)
    excess = {name: table[[name, "M"]].to_numpy() - 0.05 / 252 for name in "ABC"}
    for row, (name, (start, stop)) in zip(
        found.itertuples(), [(name, span) for name in "ABC" for span in spans], strict=True
    ):
        both = excess[name][start:stop]
        both = both[~np.isnan(both).any(axis=1)]
        assert (row.asset, row.end, row.n) == (name, f"{table.index[stop - 1]:%Y-%m-%d}", len(both))
        if len(both) < 0.75 * window:
            assert (row.status, pd.isna(row.beta)) == ("too_few_observations", True)
            continue
        fit = sm.OLS(both[:, 0], sm.add_constant(both[:, 1], prepend=False) if intercept else both[:, 1]).fit()
        expected = [fit.params[0], fit.bse[0], fit.conf_int()[0, 1], fit.rsquared, fit.scale**0.5]
        assert_allclose(
            [row.beta, row.std_error, row.ci_high, row.r_squared, row.residual_volatility], expected, rtol=1e-7
        )


def test_a_wild_tick_spoils_only_the_windows_that_hold_it():
    table = returns()
    wild = table.copy()
    wild.iloc[30] = 1e12
    clean, spoilt = (betas(returns=each, window=20, step=1, intercept=True)[0] for each in (table, wild))
    later = clean.start > f"{table.index[30]:%Y-%m-%d}"
    assert spoilt.beta[later].tolist() == clean.beta[later].tolist()


def test_a_market_is_flat_only_on_the_dates_an_asset_has():
    table = returns(days=20)
    table.loc[table.index[:10], "M"] = 0.001
    table.loc[table.index[10:], "A"] = np.nan
    found, _ = betas(returns=table, window="all", risk_free_rate=0.03)
    assert found.status.tolist() == ["flat_market", "ok", "ok"]


def test_loadings_are_fitted_jointly_on_excess_returns():
    table = prices()
    factors = pd.DataFrame(np.random.default_rng(2).normal(0, 0.01, (300, 2)), table.index, ["Mkt-RF", "SMB"])
    table.iloc[40, 0] = np.nan
    found, _ = loadings(factors, prices=table, period_rates=pd.Series(0.0002, table.index), window=100, step=50)
    first = pd.DataFrame([found[name].iloc[0] for name in ("alpha", "Mkt-RF", "SMB")])
    excess = (table.A / table.A.shift() - 1 - 0.0002)[1:101]
    fit = sm.OLS(excess, sm.add_constant(factors[1:101]), missing="drop").fit()
    assert set(first.n) == {98}
    assert_allclose(first[["loading", "std_error", "ci_low"]], np.c_[fit.params, fit.bse, fit.conf_int()[0]])
    twice, _ = loadings(factors.assign(X=factors.SMB * 2), prices=table)
    assert set(twice["X"].status) == {"collinear_factors"}
