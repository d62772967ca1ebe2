"""Poisson regression against statsmodels, and on huge counts."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.engine.samples import design
from tests.engine.support import assert_same_inference, figures, fitted, notices, predicted
from tests.support import mixed_data


@pytest.mark.parametrize("rows", [300, 30_000])
def test_poisson_with_an_exposure(rows):
    data = mixed_data(rows)
    model = fitted("poisson", "count ~ a + b + g", data, exposure="years")
    reference = sm.GLM(data["count"].to_numpy(), design(data), sm.families.Poisson(), exposure=data.years).fit(
        tol=1e-13
    )
    assert_same_inference(model, reference)
    assert model.estimate.statistics["deviance"] == pytest.approx(reference.deviance)
    assert notices(model) == []


def test_overdispersion_is_flagged(data):
    assert notices(fitted("poisson", "y ~ a", data.assign(y=data["count"] * 5))) == ["overdispersion"]


def test_huge_counts(data):
    model = fitted("poisson", "y ~ a", data.assign(y=np.round(1e12 * np.exp(0.3 * data.a))))
    assert_allclose(figures(model), [np.log(1e12), 0.3], rtol=1e-10)
    assert model.estimate.converged


def test_a_level_without_counts_is_predicted_at_zero_beside_huge_ones():
    model = fitted("poisson", "y ~ g", {"g": list("aaabbb"), "y": [1e9, 1.1e9, 9e8, 0, 0, 0]})
    assert predicted(model, {"g": ["a", "b"]}).values == pytest.approx([1e9, 0], abs=1e-6, rel=1e-8)
