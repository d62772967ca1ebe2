import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize

from tests.engine.risk.support import betas
from tests.operations.risk.markets import returns


@pytest.mark.parametrize("covariance", ["hc0", "hc1", "hc2", "hc3", "hac"])
def test_robust_errors(covariance):
    table = returns()
    table.iloc[[5, 6, 90], 0] = np.nan
    lags = {"hac_lags": 4} if covariance == "hac" else {}
    found, _ = betas(returns=table, window="all", intercept=True, covariance=covariance, **lags)
    whole = table.dropna()
    fit = sm.OLS(whole.A, sm.add_constant(whole.M)).fit(
        cov_type=covariance.upper(), cov_kwds={"maxlags": 4} if lags else None
    )
    assert (found.std_error[0], found.alpha[0]) == pytest.approx((fit.bse.M, fit.params.const))


def test_huber_and_total_least_squares():
    table = returns()
    huber, tls = (betas(returns=table, window="all", intercept=True, estimator=name)[0] for name in ("huber", "tls"))
    reference = sm.RLM(table.A, sm.add_constant(table.M)).fit(conv="coefs", tol=1e-12)
    assert huber.beta[0] == pytest.approx(reference.params.M, rel=1e-5)
    assert huber.std_error[0] == pytest.approx(reference.bse.M, rel=1e-4)
    centred = table - table.mean()
    nearest = optimize.minimize_scalar(
        lambda b: ((centred.A - b * centred.M) ** 2).sum() / (1 + b * b), (0, 1), tol=1e-12
    )
    assert tls.beta[0] == pytest.approx(nearest.x)


def test_total_least_squares_errors_match_its_spread():
    random = np.random.default_rng(1)
    true = random.normal(0, 0.01, 40_000)
    table = {"A": 1.4 * true + random.normal(0, 0.005, 40_000), "M": true + random.normal(0, 0.005, 40_000)}
    found, _ = betas(returns=pd.DataFrame(table), window=100, estimator="tls")
    assert 0.92 < ((found.ci_low < 1.4) & (found.ci_high > 1.4)).mean() < 0.98
