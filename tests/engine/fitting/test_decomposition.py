"""Dependent columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.engine.support import figures, fitted, notices, predicted, refusal, undefined_terms


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event"), ("poisson", "count")])
def test_the_later_of_dependent_columns_is_dropped(data, family, target):
    data = data.assign(total=0.1 * data.a + data.b / 3, one=0.7)
    model = fitted(family, f"{target} ~ a + one + total + b + w", data)
    assert undefined_terms(model, "estimate") == ["one", "b"]
    assert "collinear" in notices(model)
    reduced = fitted(family, f"{target} ~ a + total + w", data)
    assert_allclose(figures(model, "std_error")[[0, 1, 3, 5]], figures(reduced, "std_error"), rtol=1e-6)
    assert predicted(model, data.astype({"total": "float32"})).valid.all()
    assert not predicted(model, data.assign(total=data.total[::-1].to_numpy()), on_invalid="null").valid.any()


def test_a_small_difference_of_large_columns_is_still_dependent(data):
    data = data.assign(start=1e9 + data.a, end=1e9 + data.a + data.w)
    assert np.isnan(figures(fitted("ols", "amount ~ start + end + w", data))).tolist() == [False, False, False, True]


def test_more_columns_than_rows(data):
    model = fitted("ols", "amount ~ a + b + w + years", data[:3])
    assert notices(model) == ["collinear", "no_residual_df"]
    assert_allclose(predicted(model, data[:3]).values, data.amount[:3])


def test_values_that_cannot_be_squared_are_refused():
    assert refusal("ols", "y ~ x", {"x": [1e200, 2e200, 4e200], "y": [1, 2, 3]}).code == "out_of_range"
