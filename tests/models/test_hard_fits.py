"""Dependent columns, ill-conditioning, separation, and shortcuts that must not show."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.support import arrow_stream, codes, figures, mixed_data, terms


def without_errors(model):
    return [row["term"] for row in model["coefficients"] if row["std_error"] is None]


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event"), ("poisson", "count")])
def test_the_later_of_dependent_columns_is_dropped(api, data, family, target):
    data = data.assign(total=0.1 * data.a + data.b / 3, one=0.7)
    model = api.fit(family, f"{target} ~ a + one + total + b + w", data)
    assert [row["term"] for row in model["coefficients"] if row["estimate"] is None] == ["one", "b"]
    assert "collinear" in codes(model)
    reduced = api.fit(family, f"{target} ~ a + total + w", data)
    assert_allclose(figures(model, "std_error")[[0, 1, 3, 5]], figures(reduced, "std_error"), rtol=1e-6)
    assert "not_estimable" not in codes(api.predict(model, data))
    assert "not_estimable" in codes(api.predict(model, data.assign(total=data.total[::-1].to_numpy())))


def test_a_small_difference_of_large_columns_is_still_dependent(api, data):
    data = data.assign(start=1e9 + data.a, end=1e9 + data.a + data.w)
    assert np.isnan(figures(api.fit("ols", "amount ~ start + end + w", data))).tolist() == [False, False, False, True]


def test_more_columns_than_rows(api, data):
    model = api.fit("ols", "amount ~ a + b + w + years", data[:3])
    assert codes(model) == ["collinear", "no_residual_df"]
    assert_allclose(api.predict(model, data[:3])["predictions"], data.amount[:3])


def exact_polynomial(x, y, degree):
    """Least squares in rational arithmetic."""
    rows = [
        [Fraction(value) ** power for power in range(degree + 1)] + [Fraction(target)]
        for value, target in zip(x, y, strict=True)
    ]
    system = [[sum(row[i] * row[j] for row in rows) for j in range(degree + 2)] for i in range(degree + 1)]
    for i, pivot in enumerate(system):
        pivot[:] = [value / pivot[i] for value in pivot]
        for other in system:
            if other is not pivot:
                other[:] = [a - other[i] * b for a, b in zip(other, pivot, strict=True)]
    return [row[-1] for row in system]


@pytest.mark.parametrize("written_out", [False, True])
def test_a_tenth_degree_polynomial_keeps_every_term_and_digit(api, written_out):
    random = np.random.default_rng(3)
    x = random.uniform(-9, -3, 80)
    y = np.sin(x) + random.normal(0, 0.01, 80)
    formula = "y ~ x + " + " + ".join(f"I(x^{power})" for power in range(2, 11)) if written_out else "y ~ poly(x, 10)"
    model = api.fit("ols", formula, pd.DataFrame({"x": x, "y": y}))
    exact = exact_polynomial(x, y, 10)
    assert_allclose(figures(model), [float(value) for value in exact], rtol=1e-14)
    answer = api.predict(model, {"x": [-5.5]}, interval="confidence")
    fitted = float(sum(value * Fraction(-5.5) ** power for power, value in enumerate(exact)))
    assert answer["predictions"][0] == pytest.approx(fitted, rel=1e-14)
    centred = api.fit("ols", "y ~ poly(center(x), 10)", pd.DataFrame({"x": x, "y": y}))
    assert answer["upper"] == pytest.approx(
        api.predict(centred, {"x": [-5.5]}, interval="confidence")["upper"], rel=1e-9
    )


def test_an_ill_conditioned_logistic_equals_its_centred_twin(api, data):
    data["year"] = 2000 + data.a
    raw, centred = (api.fit("logistic", f"event ~ poly({x}, 3)", data) for x in ("year", "center(year)"))
    assert raw["statistics"]["deviance"] == pytest.approx(centred["statistics"]["deviance"], rel=1e-7)
    assert figures(raw, "std_error")[-1] == pytest.approx(figures(centred, "std_error")[-1], rel=1e-5)


@pytest.mark.parametrize("rows", [200, 40_000])
@pytest.mark.parametrize(
    ("family", "target", "only"), [("logistic", "event", 1), ("poisson", "count", 0), ("softmax", "kind", "bee")]
)
def test_a_level_with_one_outcome_is_separated_and_the_rest_stand(api, family, target, only, rows):
    data = mixed_data(rows)
    data.loc[:4, ["g", target]] = ["zzz", only]
    model = api.fit(family, f"{target} ~ a + g", data)
    assert "separation" in codes(model)
    assert set(without_errors(model)) == {"g[zzz]"}
    rest = api.fit(family, f"{target} ~ a + g", data[5:])
    bounded = np.array(terms(model)) != "g[zzz]"
    for key in ("estimate", "std_error"):
        assert_allclose(figures(model, key)[bounded], figures(rest, key), rtol=1e-4)


def test_a_separated_reference_level_takes_the_intercept_with_it(api, data):
    data.loc[data.g == "low", "event"] = 0
    assert without_errors(api.fit("logistic", "event ~ a + g", data)) == ["Intercept", "g[mid]", "g[top]"]


@pytest.mark.parametrize("family", ["logistic", "softmax"])
def test_complete_separation_still_predicts(api, data, family):
    data["y"] = data.a + data.w > 6
    model = api.fit(family, "y ~ a + w", data)
    assert codes(model) == ["separation"]
    assert api.predict(model, data)["predictions"] == data.y.tolist()


def test_separation_with_ties_on_the_boundary(api):
    model = api.fit("logistic", "y ~ x", {"x": [1, 2, 3, 3, 4, 5], "y": [0, 0, 0, 1, 1, 1]})
    assert without_errors(model) == ["Intercept", "x"]
    assert api.predict(model, {"x": [3]})["probabilities"][0][1] == pytest.approx(0.5, abs=1e-4)


def hard_logistic(kind):
    random, rows = np.random.default_rng(5), 40_000
    x = random.normal(size=(rows, 4))
    if kind == "sorted":
        x = x[np.argsort(x[:, 0])]
    if kind == "periodic":
        x[:, 1] = np.arange(rows) % 10 == 0
    if kind == "rare level":
        x[:, 1] = np.arange(rows) < 8
    if kind == "outlier":
        x[0, 0] = 1e5
    eta = x @ [200 if kind == "strong" else 1, 0.5, -0.5, 0] - (9 if kind == "rare events" else 0)
    return x, (eta + random.logistic(size=rows) > 0).astype(int)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the reference overflows on its way
@pytest.mark.parametrize("kind", ["sorted", "periodic", "rare level", "rare events", "strong", "outlier"])
def test_hard_but_finite_fits_reach_the_maximum_without_alarm(api, kind):
    x, y = hard_logistic(kind)
    model = api.fit("logistic", "y ~ .", pd.DataFrame(x, columns=list("abcd")).assign(y=y))
    assert codes(model) == []
    logit = sm.Logit(y, sm.add_constant(x))
    covariance = np.linalg.inv(-logit.hessian(figures(model)))
    assert_allclose(figures(model, "std_error"), np.sqrt(covariance.diagonal()), rtol=1e-6)
    assert np.abs(covariance @ logit.score(figures(model)) / figures(model, "std_error")).max() < 1e-7


def test_huge_counts(api, data):
    model = api.fit("poisson", "y ~ a", data.assign(y=np.round(1e12 * np.exp(0.3 * data.a))))
    assert_allclose(figures(model), [np.log(1e12), 0.3], rtol=1e-10)
    assert model["converged"]


def test_values_that_cannot_be_squared_are_refused(api):
    assert api.fit_refused("ols", "y ~ x", {"x": [1e200, 2e200, 4e200], "y": [1, 2, 3]})["code"] == "out_of_range"


def test_a_level_without_counts_is_predicted_at_zero_beside_huge_ones(api):
    model = api.fit("poisson", "y ~ g", {"g": list("aaabbb"), "y": [1e9, 1.1e9, 9e8, 0, 0, 0]})
    assert api.predict(model, {"g": ["a", "b"]})["predictions"] == pytest.approx([1e9, 0], abs=1e-6, rel=1e-8)


@pytest.mark.parametrize("far", [1e6, 1e11, 1e13])
def test_one_extreme_row_is_no_separation(api, far):
    x, y = [1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1]
    model = api.fit("logistic", "y ~ x", {"x": [*x, far], "y": [*y, 1]})
    assert codes(model) == []
    assert_allclose(figures(model), figures(api.fit("logistic", "y ~ x", {"x": x, "y": y})), rtol=1e-7)


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event"), ("softmax", "kind")])
def test_columns_read_in_place_give_the_same_fit(api, family, target):
    data = mixed_data(40_000)[["a", "b", "w", "years", target]]
    in_one_batch, copied = (api.fit(family, f"{target} ~ .", arrow_stream(data, rows)) for rows in (40_000, 15_000))
    for key in ("estimate", "std_error"):
        assert_allclose(figures(in_one_batch, key), figures(copied, key), rtol=1e-8)
