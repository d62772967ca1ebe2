"""Multinomial regression against statsmodels."""

import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.engine.samples import design
from tests.engine.support import figures, fitted
from tests.support import mixed_data


@pytest.mark.parametrize("rows", [300, 30_000])
def test_softmax(rows):
    data = mixed_data(rows)
    model = fitted("softmax", "kind ~ a + b + g", data)
    reference = sm.MNLogit(data.kind.astype("category").cat.codes.to_numpy(), design(data)).fit(disp=False, tol=1e-12)
    assert (model.row_classes, model.coefficients.shape) == (("bee", "cat"), (2, 5))
    assert_allclose(figures(model), reference.params.T.ravel(), rtol=1e-6)
    assert_allclose(figures(model, "std_error"), reference.bse.T.ravel(), rtol=1e-5)
    assert model.estimate.statistics["aic"] == pytest.approx(reference.aic)
