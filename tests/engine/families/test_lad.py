"""Least absolute deviations against scikit-learn."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import QuantileRegressor

from tests.engine.samples import with_outliers
from tests.engine.support import figures, fitted


def test_least_absolute_deviations():
    x, y, table = with_outliers()
    weights = np.linspace(0.5, 2, 120)
    reference = QuantileRegressor(alpha=0).fit(x, y, weights)
    assert_allclose(
        figures(fitted("lad", "y ~ .", table.assign(w=weights), weights="w")),
        [reference.intercept_, *reference.coef_],
        rtol=1e-7,
    )
