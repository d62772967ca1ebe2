"""Total least squares against the last principal component."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from tests.engine.samples import with_outliers
from tests.engine.support import figures, fitted, notices


def test_total_least_squares():
    x, y, table = with_outliers()
    model, normal = fitted("tls", "y ~ .", table), PCA(svd_solver="full").fit(np.c_[x, y]).components_[-1]
    slopes = -normal[:-1] / normal[-1]
    assert_allclose(figures(model), [y.mean() - x.mean(axis=0) @ slopes, *slopes])
    assert notices(model) == ["depends_on_units"]
