"""Fama-MacBeth against one regression a period, GRS against Wilks' test, and both in simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.multivariate.manova import MANOVA
from threadpoolctl import threadpool_limits

from betaline.engine.risk.options import FactorModelOptions
from betaline.engine.risk.premia import factor_tests, fama_macbeth, grs_test, time_series_fit
from betaline.engine.risk.samples import make_sample
from betaline.errors import InvalidInputError
from tests.engine.risk.support import codes, said, series


def economy(seed=0, assets=8, periods=90, mean=0.01):
    random = np.random.default_rng(seed)
    factors = random.normal(mean, 0.02, (periods, 2))
    loadings = np.random.default_rng(99).normal(1, 0.6, (2, assets))
    return factors @ loadings + random.normal(0, 0.02, (periods, assets)), factors


def run(excess, factors):
    assets, factors = (
        pd.DataFrame(values).rename(columns=f"{name}{{}}".format) for name, values in (("A", excess), ("F", factors))
    )
    options = FactorModelOptions(risk_free_rate=0)
    return factor_tests(make_sample([series("returns", assets)], series("factors", factors), options, None))


def test_premia_are_the_mean_slopes_of_each_period():
    excess, factors = economy()
    loadings = np.array([sm.OLS(asset, sm.add_constant(factors)).fit().params[1:] for asset in excess.T])
    slopes = np.array([sm.OLS(period, sm.add_constant(loadings)).fit().params for period in excess])
    premia = slopes.mean(axis=0)
    f = np.cov(factors.T)
    bordered = np.pad(f, (1, 0)) / 90
    shanken = (1 + premia[1:] @ np.linalg.inv(f) @ premia[1:]) * (np.cov(slopes.T) / 90 - bordered) + bordered
    found = run(excess, factors).premia
    assert_allclose([found.estimates, found.errors], [premia, stats.sem(slopes)])
    assert_allclose(found.shanken_errors, np.sqrt(shanken.diagonal()))
    assert_allclose(found.p_values, 2 * stats.norm.sf(abs(premia) / np.sqrt(shanken.diagonal())))


def test_grs_is_wilks_test_of_the_intercepts():
    excess, factors = economy()
    wilks = (
        MANOVA(excess, sm.add_constant(factors)).mv_test([("alpha", np.array([[1, 0, 0]]))])["alpha"]["stat"].iloc[0]
    )
    found = run(excess, factors).grs
    assert_allclose([found.statistic, found.p_value], [wilks["F Value"], wilks["Pr > F"]])


@threadpool_limits.wrap(1)
def test_both_keep_their_level_where_the_model_holds():
    """Shanken's errors hold as T grows, since the loadings' errors also bias the premia by an order of 1/T."""
    grs, shanken, plain = [], [], []
    for seed in range(1000):
        excess, factors = (values.T for values in economy(seed, periods=2000, mean=0.02))
        fit = time_series_fit(excess, factors)
        premia = fama_macbeth(excess, factors, fit.loadings)
        grs.append(grs_test(fit, factors).p_value < 0.05)
        shanken.append(premia.p_values[0] < 0.05)
        plain.append(abs(premia.estimates[0]) > 1.96 * premia.errors[0])
    assert np.mean(grs) == pytest.approx(0.05, abs=0.02)
    assert np.mean(shanken) == pytest.approx(0.05, abs=0.02)
    assert np.mean(plain) > 0.15


def test_only_shared_periods_count():
    excess, factors = economy()
    expected = run(excess[10:], factors[10:])
    excess[:10, 3] = np.nan
    found = run(excess, factors)
    assert_allclose(found.premia.shanken_errors, expected.premia.shanken_errors)
    assert "80 of 90 periods" in said(found, "periods_dropped")
    assert "'A3'" in said(found, "periods_dropped")


def test_grs_is_undefined_without_enough_periods_or_with_a_redundant_asset():
    excess, factors = economy()
    assert np.isfinite(run(excess[:11], factors[:11]).grs.statistic)
    for found in (
        run(excess[:10], factors[:10]),
        run(np.c_[excess, factors[:, 0]], factors),
        run(np.c_[excess, excess], factors),
    ):
        assert np.isnan(found.grs.statistic)
        assert np.isfinite(found.premia.shanken_errors).all()
        assert codes(found) == ["grs_undefined"]


def test_refusals():
    excess, factors = economy()
    noise = sm.OLS(excess, sm.add_constant(factors)).fit().resid
    cases = [
        ("loadings_constant", factors.sum(axis=1, keepdims=True) + noise, factors),
        ("loadings_constant", noise, factors),
        ("too_little_data", excess[:, :2], factors),
        ("collinear_factors", excess, factors[:, [0, 0]]),
        ("collinear_factors", excess, np.c_[factors[:, 0], np.full(90, 0.01)]),
    ]
    for code, *arguments in cases:
        with pytest.raises(InvalidInputError) as caught:
            run(*arguments)
        assert caught.value.code == code
