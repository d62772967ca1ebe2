"""Estimates that have no finite value, and those beside them that do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.engine.support import figures, fitted, notices, predicted, predictions, terms, undefined_terms
from tests.support import mixed_data


@pytest.mark.parametrize("rows", [200, 40_000])
@pytest.mark.parametrize(
    ("family", "target", "only"), [("logistic", "event", 1), ("poisson", "count", 0), ("softmax", "kind", "bee")]
)
def test_a_level_with_one_outcome_is_separated_and_the_rest_stand(family, target, only, rows):
    data = mixed_data(rows)
    data.loc[:4, ["g", target]] = ["zzz", only]
    model = fitted(family, f"{target} ~ a + g", data, dispersion="fixed")
    assert "separation" in notices(model)
    assert set(undefined_terms(model, "std_error")) == {"g[zzz]"}
    rest = fitted(family, f"{target} ~ a + g", data[5:], dispersion="fixed")
    bounded = np.array(terms(model)) != "g[zzz]"
    for key in ("estimate", "std_error"):
        assert_allclose(figures(model, key)[bounded], figures(rest, key), rtol=1e-4)


def test_a_separated_reference_level_takes_the_intercept_with_it(data):
    data.loc[data.g == "low", "event"] = 0
    assert undefined_terms(fitted("logistic", "event ~ a + g", data), "std_error") == ["Intercept", "g[mid]", "g[top]"]


@pytest.mark.parametrize("family", ["logistic", "softmax"])
def test_complete_separation_still_predicts(data, family):
    data["y"] = data.a + data.w > 6
    model = fitted(family, "y ~ a + w", data)
    assert notices(model) == ["separation"]
    assert predictions(model, data) == data.y.tolist()


def test_separation_with_ties_on_the_boundary():
    model = fitted("logistic", "y ~ x", {"x": [1, 2, 3, 3, 4, 5], "y": [0, 0, 0, 1, 1, 1]})
    assert undefined_terms(model, "std_error") == ["Intercept", "x"]
    assert predicted(model, {"x": [3]}).probabilities.T[0][1] == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize("far", [1e6, 1e11, 1e13])
def test_one_extreme_row_is_no_separation(far):
    x, y = [1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1]
    model = fitted("logistic", "y ~ x", {"x": [*x, far], "y": [*y, 1]})
    assert notices(model) == []
    assert_allclose(figures(model), figures(fitted("logistic", "y ~ x", {"x": x, "y": y})), rtol=1e-7)
