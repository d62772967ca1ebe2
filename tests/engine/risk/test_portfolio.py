"""A book's risk, against the whole covariance matrix built from statsmodels' fits."""

import tracemalloc

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from betaline.engine.risk.book_sample import Market, require_estimates, window_sample
from betaline.engine.risk.estimation import fit_sample
from betaline.engine.risk.options import FactorModelOptions
from betaline.engine.risk.portfolio import FactorModel, factor_model, portfolio_risk
from betaline.errors import InvalidInputError
from tests.engine.risk.support import series
from tests.engine.risk.test_decay import by_the_formula
from tests.operations.risk.markets import returns

VALUES = np.array([400.0, -150, 250])


def market():
    table = returns()
    factors = table[["M"]].assign(S=0.3 * table.M + np.random.default_rng(1).normal(0, 0.005, len(table)))
    return table[["A", "B", "C"]].copy(), factors


def fitted(assets, factors, window=None, **options):
    options = FactorModelOptions(**{"risk_free_rate": 0, **options})
    market = Market([series("returns", assets)], series("factors", factors), None, options)
    return fit_sample(window_sample(market, window))


def risk_of(assets, factors, values=VALUES, **options):
    return portfolio_risk(factor_model(fitted(assets, factors, **options)), values, 0.99, 0.94)


@pytest.mark.parametrize("half_life", [None, 30])
def test_against_the_whole_matrix(half_life):
    assets, factors = market()
    assets["B"] += assets.A
    parts = risk_of(assets, factors, window=200, half_life=half_life, risk_free_rate=0.252).decomposition
    excess, factors = assets[-200:] - 0.001, factors[-200:]
    design = factors.assign(alpha=1).to_numpy()
    fits = [by_the_formula(excess[name], factors.assign(alpha=1), half_life or np.inf) for name in assets]
    coefficients = np.array([fit[0] for fit in fits])
    b = coefficients[:, :2]
    f = (factors.ewm(halflife=half_life).cov()[-2:] if half_life else factors.cov()).to_numpy()
    residuals = excess.to_numpy().T - coefficients @ design.T
    products = (residuals * 0.5 ** (np.arange(200)[::-1] / (half_life or np.inf))) @ residuals.T
    divisor = products[0, 0] / fits[0][3] ** 2 if half_life else 200 - 3
    covariance = b @ f @ b.T + products / divisor
    volatility = np.sqrt(VALUES @ covariance @ VALUES)
    assert_allclose(parts.volatility, volatility)
    assert_allclose(parts.marginals, covariance @ VALUES / volatility)
    assert_allclose(parts.exposures, VALUES @ b)
    assert_allclose(parts.factor_contributions.sum() * volatility, parts.factor_volatility**2)
    assert_allclose(np.hypot(parts.factor_volatility, parts.specific_volatility), volatility)


def test_a_gap_is_the_fitted_return_and_the_next_of_its_own_residuals():
    assets, factors = market()
    assets.iloc[:270, 0] = assets.iloc[[5, 150, 299], 2] = np.nan
    model = factor_model(fitted(assets, factors, risk_free_rate=0.252))
    design = sm.add_constant(factors)
    for row, name in enumerate(assets):
        fit = sm.OLS(assets[name], design, missing="drop").fit()
        missing = assets[name].isna()
        expected = assets[name].copy()
        expected[missing] = fit.predict(design[missing]) + np.resize(fit.resid, missing.sum())
        assert_allclose(model.returns[row], expected, atol=1e-14)
        assert_allclose(np.square(model.residuals[row]).sum(), fit.scale)


def test_a_holding_with_no_estimate_is_named_unless_it_is_closed():
    assets, factors = market()
    assets.iloc[-81:, 1] = np.nan
    with pytest.raises(InvalidInputError, match="'B' has 19 return"):
        require_estimates(fitted(assets, factors, window=100), VALUES != 0)
    closed = risk_of(assets, factors, np.array([400.0, 0, 250]), window=100)
    without = risk_of(assets[["A", "C"]], factors, np.array([400.0, 250]), window=100)
    assert_allclose(closed.decomposition.volatility, without.decomposition.volatility)
    assert_allclose(closed.profits, without.profits)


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
    moves = random.normal(size=(30_000, 100))
    model = FactorModel(random.normal(size=(30_000, 5)), np.eye(5), moves, moves, moves[:5])
    tracemalloc.start()
    risk = portfolio_risk(model, np.ones(30_000), 0.99, 0.94)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
    assert_allclose(risk.decomposition.marginals.sum(), risk.decomposition.volatility)
    assert_allclose(risk.shortfall_marginals.sum(), risk.filtered.tail.expected_shortfall)
