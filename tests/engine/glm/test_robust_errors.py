import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tests.engine.diagnostics.support import (
    sample_of,
)
from tests.support import mixed_data


@pytest.mark.parametrize("rows", [300, 20_000])
@pytest.mark.parametrize("covariance", ["hc0", "hc1", "hc2", "hc3", "hac"])
def test_robust_errors_of_a_linear_model(covariance, rows):
    data, lags = mixed_data(rows), {"hac_lags": 7} if covariance == "hac" else {}
    model = sample_of("ols", "amount ~ g + a", data, weights="w", covariance=covariance, **lags).model
    fit = smf.wls("amount ~ g + a", data, weights=data.w).fit(
        cov_type=covariance.upper(), cov_kwds={"maxlags": 7} if lags else None
    )
    assert_allclose(model.estimate.std_errors[0], fit.bse)


def test_robust_errors_of_other_likelihoods(data):
    def errors(family, formula):
        return sample_of(family, formula, data, covariance="hc0").model.estimate.std_errors

    poisson = smf.glm("count ~ a", data, family=sm.families.Poisson()).fit(cov_type="HC0", tol=1e-13)
    assert_allclose(errors("poisson", "count ~ a")[0], poisson.bse, rtol=1e-6)
    softmax = sm.MNLogit(data.kind.astype("category").cat.codes, sm.add_constant(data.a))
    assert_allclose(errors("softmax", "kind ~ a"), softmax.fit(disp=False, cov_type="HC0").bse.T, rtol=1e-6)
