import numpy as np
from numpy.testing import assert_allclose

from betaline.engine.risk.estimation import estimate
from betaline.engine.risk.options import RiskOptions
from tests.engine.risk.support import betas, codes, series
from tests.operations.risk.markets import prices, returns, slope


def test_the_default_recipe():
    table = prices(days=50)
    found, result = betas(prices=table, risk_free_rate=None)
    excess = np.log(table).diff()[1:] - 0.03 / 252
    expected = [slope(excess[name][at : at + 22], excess.M[at : at + 22]) for name in "ABC" for at in (0, 22)]
    assert_allclose(found.beta, expected)
    assert result.conventions["returns_dropped"] == 5
    assert codes(result) == ["risk_free_assumed"]


def test_assets_fitted_in_shares_equal_those_fitted_together():
    table = returns().mask(np.random.default_rng(0).random((300, 4)) < 0.05)
    inputs = [series("returns", table[["A", "B", "C"]])], series("market_returns", table.M)
    options = RiskOptions(window=50, intercept=True, covariance="hac")
    sizes = []

    def run(work, shares):
        sizes.extend(len(share.assets) for share in shares)
        return map(work, shares)

    np.testing.assert_equal(vars(estimate(*inputs, options, run=run).fits), vars(estimate(*inputs, options).fits))
    assert sizes == [1, 1, 1]
