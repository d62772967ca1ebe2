"""Logistic regression against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.engine.samples import design
from tests.engine.support import assert_same_inference, figures, fitted, predicted, refusal
from tests.support import mixed_data


@pytest.mark.parametrize("rows", [300, 30_000])
def test_logistic_with_an_offset(rows):
    data = mixed_data(rows)
    model = fitted("logistic", "event ~ a + b + g", data, offset="shift", weights="k")
    glm = sm.GLM(data.event.to_numpy(), design(data), sm.families.Binomial(), offset=data["shift"], freq_weights=data.k)
    reference = glm.fit(tol=1e-13)
    assert_same_inference(model, reference)
    assert model.estimate.statistics["null_deviance"] == pytest.approx(reference.null_deviance)
    assert_allclose(figures(model, "ratio"), np.exp(reference.params), rtol=1e-6)


def test_logistic_on_shares_of_trials(data):
    trials = data.k.to_numpy() + 5
    successes = np.random.default_rng(1).binomial(trials, 1 / (1 + np.exp(2 - 0.4 * data.a)))
    model = fitted("logistic", "share ~ a + b + g", data.assign(share=successes / trials, n=trials), weights="n")
    outcomes = np.column_stack([successes, trials - successes])
    assert_same_inference(model, sm.GLM(outcomes, design(data), sm.families.Binomial()).fit(tol=1e-13))


def test_two_shares_are_not_two_classes():
    model = fitted("logistic", "y ~ g", {"g": ["a", "b"], "y": [0.2, 0.7], "n": [10, 10]}, weights="n")
    assert_allclose(np.cumsum(figures(model)), np.log([2 / 8, 7 / 3]))


def test_one_against_the_rest(data):
    model = fitted("logistic", "kind ~ a", data, multiclass="ovr")
    fits = [sm.Logit(data.kind == name, sm.add_constant(data.a)).fit(disp=False) for name in model.classes.labels]
    assert_allclose(figures(model), np.concatenate([fit.params for fit in fits]))
    chances = np.transpose([fit.predict() for fit in fits])
    assert_allclose(predicted(model, data).probabilities.T, chances / chances.sum(axis=1, keepdims=True))
    assert "ovr" in refusal("logistic", "kind ~ a", data).detail


def test_many_levels_take_the_sparse_path_to_the_same_answer():
    data = mixed_data(2000).assign(city=np.arange(2000) % 20)
    dummies = np.eye(20)[data.city][:, 1:]
    x = np.column_stack([np.ones(2000), data.a, dummies, dummies * data.a.to_numpy()[:, None]])
    reference = sm.GLM(data.event.to_numpy(), x, sm.families.Binomial()).fit(tol=1e-13)
    assert_same_inference(fitted("logistic", "event ~ a * C(city)", data), reference)
