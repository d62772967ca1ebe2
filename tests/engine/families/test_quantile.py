"""Quantile regression against linear programming, and its errors against their formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.linear_model import QuantileRegressor

from betaline.engine.solvers.quantile_shortcut import Shortcut
from tests.engine.support import figures, fitted, notices, predicted, refusal, undefined_terms


def fanning(rows=200, seed=0):
    random = np.random.default_rng(seed)
    a = random.normal(size=rows)
    b = random.uniform(1, 5, rows)
    return {"a": a, "b": b, "w": random.uniform(0.5, 3, rows), "y": 2 + a + b * (1 + 0.3 * random.standard_t(3, rows))}


def design(data):
    return np.column_stack([np.ones(len(data["y"])), data["a"], data["b"]])


def simplex(x, y, quantile, weights=None):
    return QuantileRegressor(quantile=quantile, alpha=0, fit_intercept=False).fit(x, y, weights).coef_


def loss(residuals, quantile):
    return np.maximum(quantile * residuals, (quantile - 1) * residuals).sum()


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.97])
@pytest.mark.parametrize("weights", [None, "w"])
def test_estimates_errors_and_intervals(quantile, weights):
    data = fanning()
    model = fitted("quantile", "y ~ a + b", data, quantile=quantile, weights=weights)
    w = data["w"] if weights else np.ones(200)
    x, y = design(data) * w[:, None], data["y"] * w
    assert_allclose(figures(model), simplex(x, y, quantile), rtol=1e-8)

    score = stats.norm.ppf(quantile)
    h = 200 ** (-1 / 3) * 1.959963985 ** (2 / 3) * (1.5 * stats.norm.pdf(score) ** 2 / (2 * score**2 + 1)) ** (1 / 3)
    h /= 2 if quantile + h > 1 else 1
    gaps = x @ (simplex(x, y, quantile + h) - simplex(x, y, quantile - h))
    bread = np.linalg.inv(x.T * np.where(gaps > 1e-8, 2 * h / np.maximum(gaps, 1e-8), 0) @ x)
    covariance = quantile * (1 - quantile) * bread @ x.T @ x @ bread
    assert_allclose(figures(model, "std_error"), np.sqrt(covariance.diagonal()), rtol=1e-6)
    answer = predicted(model, {"a": [1.0], "b": [2.0]}, interval="confidence")
    margin = stats.t.ppf(0.975, 197) * np.sqrt([1, 1, 2] @ covariance @ [1, 1, 2])
    assert_allclose(answer.upper - answer.values, margin, rtol=1e-6)
    assert notices(model) == []


def test_statistics():
    data = fanning()
    statistics = (model := fitted("quantile", "y ~ a + b", data, quantile=0.8)).estimate.statistics
    residuals = data["y"] - design(data) @ figures(model)
    null = loss(data["y"] - np.sort(data["y"])[160], 0.8)
    assert statistics["pseudo_r_squared"] == pytest.approx(1 - loss(residuals, 0.8) / null)
    scale = loss(residuals, 0.8) / 200 / np.sqrt(0.8 * 0.2)
    log_likelihood = stats.laplace_asymmetric.logpdf(residuals, kappa=2, scale=scale).sum()
    assert statistics["aic"] == pytest.approx(6 - 2 * log_likelihood)
    assert np.isnan(statistics["r_squared"])


def test_lad_is_the_median():
    lad, median = (fitted(family, "y ~ a + b", fanning(), weights="w") for family in ("lad", "quantile"))
    assert_allclose(figures(lad, "ci_low"), figures(median, "ci_low"), rtol=0)
    assert refusal("lad", "y ~ a", fanning(), quantile=0.9).code == "option_not_applicable"


def test_what_one_quantile_cannot_tell_is_left_out():
    model = fitted("quantile", "y ~ a + b", fanning(), quantile=0.9)
    answer = predicted(model, {"a": [0.0], "b": [2.0]}, interval="prediction", include=["mode"])
    assert np.isnan([answer.lower, answer.upper, answer.mode]).all()
    assert notices(answer) == ["interval_unavailable"]
    assert "extreme_quantile" in notices(fitted("quantile", "y ~ a + b", fanning(), quantile=0.999))


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_and_offsets_change_nothing(unit):
    data = fanning()
    model = fitted("quantile", "y ~ a + b", data, quantile=0.3)
    moved = data | {"y": (data["y"] + data["w"]) * unit, "w": data["w"] * unit}
    other = fitted("quantile", "y ~ a + b", moved, quantile=0.3, offset="w")
    assert_allclose(figures(other, "ci_low") / unit, figures(model, "ci_low"), rtol=1e-7)
    assert notices(other) == []


@pytest.mark.parametrize("wild", [1e6, 1e13, 1e30])
def test_only_the_side_of_a_wild_target_matters(wild):
    data = fanning()
    near, far = (fitted("quantile", "y ~ a + b", data | {"y": np.append(y, data["y"][1:])}) for y in (100, wild))
    assert_allclose(figures(far, "ci_low"), figures(near, "ci_low"), rtol=1e-7)
    assert notices(far) == []


def test_a_median_of_an_even_number_is_not_unique():
    data = {"y": [1.0, 2, 4, 9]}
    assert_allclose(figures(fitted("quantile", "y ~ 1", data)), 3, rtol=0.2)
    assert "not_unique" in notices(fitted("quantile", "y ~ 1", data))
    assert notices(fitted("lad", "y ~ 1", data)) == []


@pytest.mark.parametrize("seed", range(20))
def test_tied_rows_reach_the_least_loss_and_warn_just_where_it_is_shared(seed):
    random = np.random.default_rng(seed)
    data = {name: random.integers(0, 4, 16).astype(float) for name in "aby"}
    quantile = random.choice([0.25, 0.5])
    model = fitted("quantile", "y ~ a + b", data, quantile=quantile)
    x, y = design(data), data["y"]
    least = loss(y - x @ simplex(x, y, quantile), quantile)
    assert loss(y - x @ figures(model), quantile) == pytest.approx(least, rel=1e-10)

    costs = np.r_[0, 0, 0, np.repeat([quantile, 1 - quantile], 16)]
    among_the_best = ([costs], [least + 1e-9], np.hstack([x, np.eye(16), -np.eye(16)]), y)
    direction = np.r_[random.normal(size=3), np.zeros(32)]
    bounds = [(None, None)] * 3 + [(0, None)] * 32
    spread = -sum(optimize.linprog(sign * direction, *among_the_best, bounds=bounds).fun for sign in (1, -1))
    assert ("not_unique" in notices(model)) == (spread > 1e-5)


@pytest.mark.parametrize("y", [[2.0, 4, 6, 8, 10, 12], [0.0] * 6, [1e9 + 0.1 * x for x in range(6)]])
def test_an_exact_fit_has_no_errors(y):
    model = fitted("quantile", "y ~ x", {"x": np.arange(6.0), "y": y}, quantile=0.3)
    assert_allclose(figures(model), [y[0], y[1] - y[0]], atol=1e-6)
    assert model.estimate.std_errors is None
    assert np.isnan(model.estimate.statistics["aic"])
    assert notices(model) == ["perfect_fit"]


def test_only_terms_without_a_density_lack_errors():
    data = fanning(201) | {"g": np.array(["rare"] + ["common"] * 200)}
    model = fitted("quantile", "y ~ a + b + g", data)
    assert undefined_terms(model, "std_error") == ["g[rare]"]
    assert notices(model) == ["covariance_undefined"]
    zeros = fitted("quantile", "y ~ a + b", data | {"y": np.where(data["w"] < 2.7, 0, data["y"])})
    assert undefined_terms(zeros, "std_error") == ["Intercept", "a", "b"]


@pytest.mark.parametrize(("quantile", "is_tied"), [(0.5, False), (0.995, False), (0.3, True)])
def test_the_shortcut_for_many_rows_changes_nothing(monkeypatch, quantile, is_tied):
    data = fanning(8000) | {"g": np.array(["rare"] * 41 + ["p", "q", "r"] * 2653)}
    data["y"][-1] = np.nan
    if is_tied:
        data |= {"y": data["y"].round(), "a": data["a"].round(), "b": data["b"].round()}
    answers = []
    minimize = Shortcut.minimize
    monkeypatch.setattr(Shortcut, "minimize", lambda *given: answers.append(minimize(*given)) or answers[-1])
    quick = fitted("quantile", "y ~ a + b + g", data, quantile=quantile, weights="w")
    assert is_tied or sum(answer is not None for answer in answers) == 3
    monkeypatch.setattr(Shortcut, "of", lambda *_: None)
    plain = fitted("quantile", "y ~ a + b + g", data, quantile=quantile, weights="w")
    for figure in ("estimate", "std_error"):
        assert_allclose(figures(quick, figure), figures(plain, figure), rtol=1e-7, atol=1e-9)
    assert notices(quick) == notices(plain)
