import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.engine.risk.support import betas
from tests.operations.risk.markets import returns


def test_dimson_adds_the_lags():
    table = returns()
    found, _ = betas(returns=table, window="all", dimson_lags=2)
    fit = sm.OLS(table.A, pd.concat([table.M.shift(lag).rename(lag) for lag in range(3)], axis=1), missing="drop").fit()
    total = fit.t_test(np.ones(3))
    assert (found.beta[0], found.std_error[0], found.n[0]) == pytest.approx((total.effect.item(), total.sd.item(), 298))


def test_shrinkage():
    table = returns()
    blume, _ = betas(returns=table, adjust="blume")
    assert_allclose(blume.adjusted_beta, 2 / 3 * blume.beta + 1 / 3)
    found, result = betas(returns=table, window="all", adjust="vasicek")
    weight = found.beta.var() / (found.beta.var() + found.std_error**2)
    assert_allclose(found.adjusted_beta, weight * found.beta + (1 - weight) * found.beta.mean())
    assert result.conventions["prior"] == pytest.approx({"mean": found.beta.mean(), "variance": found.beta.var()})
    given, _ = betas(returns=table, window="all", adjust="vasicek", prior_mean=1, prior_variance=1e-12)
    assert_allclose(given.adjusted_beta, 1)
