import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tests.engine.diagnostics.support import (
    CANONICAL,
    residuals_of,
    sample_of,
)


@pytest.mark.parametrize(("family", "target", "kind"), CANONICAL)
def test_residuals_of_a_glm(data, family, target, kind):
    found = residuals_of(sample_of(family, f"{target} ~ a + g", data, offset="shift"))
    fit = smf.glm(f"{target} ~ a + g", data, family=kind, offset=data["shift"]).fit(tol=1e-13)
    influence = fit.get_influence()
    leverage = influence.hat_matrix_diag
    expected = [fit.resid_response, fit.resid_pearson, fit.resid_deviance, leverage, influence.cooks_distance[0]]
    assert_allclose(found[["residual", "pearson", "deviance", "leverage", "cooks_distance"]].T, expected, rtol=1e-6)
    assert_allclose(found.standardized, fit.resid_deviance / np.sqrt(1 - leverage), rtol=1e-6)
