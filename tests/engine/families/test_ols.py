"""Least squares against statsmodels."""

import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.engine.samples import design
from tests.engine.support import assert_same_inference, figures, fitted, terms
from tests.support import mixed_data


@pytest.mark.parametrize("rows", [300, 30_000])
def test_weighted_least_squares(rows):
    data = mixed_data(rows)
    model = fitted("ols", "amount ~ a + b + g", data, weights="w")
    reference = sm.WLS(data.amount.to_numpy(), design(data), data.w.to_numpy()).fit()
    assert terms(model) == ["Intercept", "a", "b", "g[mid]", "g[top]"]
    assert_same_inference(model, reference)
    statistics = model.estimate.statistics
    assert statistics["r_squared"] == pytest.approx(reference.rsquared)
    assert statistics["adj_r_squared"] == pytest.approx(reference.rsquared_adj)
    assert statistics["f_statistic"] == pytest.approx(reference.fvalue)
    assert statistics["aic"] == pytest.approx(reference.aic + 2)  # R counts the variance as a parameter


def test_r_squared_without_an_intercept_is_uncentred(data):
    statistics = fitted("ols", "amount ~ a - 1", data).estimate.statistics
    assert statistics["r_squared"] == pytest.approx(sm.OLS(data.amount, data.a).fit().rsquared)


def test_standardized_coefficients_are_those_of_scaled_columns(data):
    scaled = fitted("ols", "scale(amount) ~ scale(a) + scale(b)", data)
    assert_allclose(figures(fitted("ols", "amount ~ a + b", data), "standardized")[1:], figures(scaled)[1:])
