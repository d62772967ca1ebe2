"""A portfolio's risk, against the whole covariance matrix built from statsmodels' fits."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from betaline.engine.risk.estimation import estimate
from betaline.engine.risk.options import FactorModelOptions
from betaline.engine.risk.portfolio import FactorModel, decompose, historical_tail, normal_tail, portfolio_risk
from betaline.errors import InvalidInputError
from tests.engine.risk.support import codes, said, series
from tests.engine.risk.test_decay import by_the_formula
from tests.risk.markets import returns

VALUES = np.array([400.0, -150, 250])


def market():
    table = returns()
    factors = table[["M"]].assign(S=0.3 * table.M + np.random.default_rng(1).normal(0, 0.005, len(table)))
    return table[["A", "B", "C"]].copy(), factors


def risk_of(assets, factors, values=VALUES, level=0.99, **options):
    options = FactorModelOptions(**{"risk_free_rate": 0, **options})
    return portfolio_risk(estimate([series("returns", assets)], series("factors", factors), options), values, level)


@pytest.mark.parametrize("half_life", [None, 30])
def test_against_the_whole_matrix(half_life):
    assets, factors = market()
    assets.iloc[[150, 200], 0] = np.nan
    risk = risk_of(assets, factors, window=200, half_life=half_life, risk_free_rate=0.252)
    assets, factors = assets[-200:], factors[-200:]
    fits = [by_the_formula(assets[name] - 0.001, factors.assign(alpha=1), half_life or np.inf) for name in assets]
    b = np.array([fit[0][:2] for fit in fits])
    f = (factors.ewm(halflife=half_life).cov()[-2:] if half_life else factors.cov()).to_numpy()
    covariance = b @ f @ b.T + np.diag([fit[3] ** 2 for fit in fits])
    volatility = np.sqrt(VALUES @ covariance @ VALUES)
    parts = risk.decomposition
    assert_allclose(parts.volatility, volatility)
    assert_allclose(parts.contributions, VALUES * (covariance @ VALUES) / volatility)
    assert_allclose(parts.exposures, VALUES @ b)
    assert_allclose(parts.factor_contributions.sum() * volatility, parts.factor_volatility**2)
    assert_allclose(np.hypot(parts.factor_volatility, parts.specific_volatility), volatility)
    losses = -(assets.dropna() @ VALUES)
    assert_allclose(risk.historical.value_at_risk, losses.quantile(0.99))
    assert_allclose(risk.historical.expected_shortfall, losses.nlargest(2).mean())
    assert "198 of the window's 200" in said(risk, "history_incomplete")
    assert "50.0% of the gross value: 'A'" in said(risk, "history_incomplete")


def test_the_normal_tail_is_the_integral():
    tail = normal_tail(3, 0.975)
    normal = stats.norm(scale=3)
    assert_allclose(tail.value_at_risk, normal.ppf(0.975))
    assert_allclose(tail.expected_shortfall, normal.expect(lb=tail.value_at_risk, conditional=True))


@pytest.mark.parametrize("percent", range(50, 100))
def test_a_loss_at_the_quantile_counts_in_the_shortfall(percent):
    tail = historical_tail(np.arange(101.0)[::-1], percent / 100)
    assert (tail.value_at_risk, tail.expected_shortfall) == (percent, (percent + 100) / 2)


def test_a_window_too_short_for_the_level():
    assert codes(risk_of(*market(), window=99)) == ["window_too_short"]
    assert codes(risk_of(*market(), window=100)) == []


def test_holdings_that_share_no_day_have_no_historical_figures():
    assets, factors = market()
    assets.iloc[:150, 0] = assets.iloc[150:, 1] = np.nan
    risk = risk_of(assets, factors)
    assert np.isnan(risk.historical.value_at_risk)
    assert risk.normal.value_at_risk > 0


def test_a_holding_with_no_estimate_is_named_unless_it_is_closed():
    assets, factors = market()
    assets.iloc[-60:, 1] = np.nan
    with pytest.raises(InvalidInputError, match="'B' has 40 return"):
        risk_of(assets, factors, window=100)
    closed = risk_of(assets, factors, np.array([400.0, 0, 250]), window=100)
    without = risk_of(assets[["A", "C"]], factors, np.array([400.0, 250]), window=100)
    assert_allclose(closed.decomposition.volatility, without.decomposition.volatility)
    assert_allclose(closed.losses, without.losses)


def test_clipping_returns_hides_no_risk():
    assets, factors = market()
    plain = risk_of(assets, factors[["M"]]).decomposition
    clipped = risk_of(assets, factors[["M"]], estimator="winsorized").decomposition
    assert not np.allclose(clipped.exposures, plain.exposures)
    assert plain.specific_volatility < clipped.specific_volatility < 1.02 * plain.specific_volatility


def test_adjusted_loadings_are_the_exposures():
    tight = risk_of(*market(), adjust="vasicek", prior_mean=2, prior_variance=1e-15)
    assert_allclose(tight.decomposition.exposures, 2 * VALUES.sum())


def test_memory_is_linear_in_the_assets():
    random = np.random.default_rng(0)
    model = FactorModel(random.normal(size=(30_000, 5)), np.eye(5), np.ones(30_000))
    tracemalloc.start()
    parts = decompose(model, np.ones(30_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
    assert_allclose(parts.contributions.sum(), parts.volatility)
