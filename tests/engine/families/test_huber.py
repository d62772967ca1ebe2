"""Huber's estimator against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.engine.samples import with_outliers
from tests.engine.support import figures, fitted, notices


@pytest.mark.parametrize("threshold", [1.345, 2.0])
def test_huber(threshold):
    x, y, table = with_outliers()
    model = fitted("huber", "y ~ .", table, huber_threshold=threshold)
    reference = sm.RLM(y, sm.add_constant(x), sm.robust.norms.HuberT(threshold)).fit(conv="coefs", tol=1e-12)
    # statsmodels does not round the normal's quartile to 0.6745, as MASS does.
    assert_allclose(figures(model), reference.params, rtol=1e-5)
    assert_allclose(figures(model, "std_error"), reference.bse, rtol=1e-4)


def test_huber_with_a_zero_scale():
    model = fitted("huber", "y ~ x", {"x": list(range(9)), "y": [1, 3, 5, 7, 50, 11, 13, 15, 17]})
    assert_allclose(figures(model), [1, 2])
    assert notices(model) == ["zero_scale"]
    assert np.isnan(figures(model, "std_error")[1])
