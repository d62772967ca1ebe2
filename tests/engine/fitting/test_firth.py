"""Firth's estimates against a general optimiser on the penalised likelihood, and against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from tests.engine.support import assert_same_model, figures, fitted, in_partitions, notices, predicted, refusal

LAWS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}


def shares():
    """The level `q` has no successes."""
    random = np.random.default_rng(0)
    trials = random.integers(1, 5, 60).astype(float)
    g = random.choice(["p", "q"], 60)
    y = np.where(g == "q", 0, random.binomial(trials.astype(int), 0.4) / trials)
    return {"a": random.normal(size=60), "g": g, "trials": trials, "shift": random.normal(0, 0.3, 60), "y": y}


def information(law, x, eta, trials):
    return x.T * trials * np.exp(2 * law.logpdf(eta) - law.logcdf(eta) - law.logsf(eta)) @ x


def penalised_loss(coefficients, law, x, y, trials=1, offset=0):
    eta = np.clip(x @ coefficients + offset, -100, 100)  # where every law is certain, and none overflows
    log_likelihood = (trials * (y * law.logcdf(eta) + (1 - y) * law.logsf(eta))).sum()
    return -log_likelihood - np.linalg.slogdet(information(law, x, eta, trials))[1] / 2


@pytest.mark.parametrize("link", LAWS)
def test_shares_with_an_offset_in_memory_and_streamed(link):
    data = shares()
    fields = {"firth": True, "link": link, "weights": "trials", "offset": "shift"}
    model = fitted("logistic", "y ~ a + g", data, **fields)
    x = np.column_stack([np.ones(60), data["a"], data["g"] == "q"])
    given = (LAWS[link], x, data["y"], data["trials"], data["shift"])
    best = optimize.minimize(penalised_loss, np.zeros(3), given, jac="3-point", tol=1e-9).x
    assert_allclose(figures(model), best, atol=1e-6)
    covariance = np.linalg.inv(information(LAWS[link], x, x @ best + data["shift"], data["trials"]))
    assert_allclose(figures(model, "std_error"), np.sqrt(covariance.diagonal()), rtol=1e-5)
    assert notices(model) == []
    assert np.isfinite(predicted(model, data, interval="confidence").lower).all()
    assert_same_model(fitted("logistic", "y ~ a + g", in_partitions(data, 25), **fields), model, data)


@pytest.mark.parametrize("link", LAWS)
@pytest.mark.parametrize(("rows", "width"), [(4, 3), (12, 1), (40, 15), (3000, 3)])
def test_complete_separation_gives_a_minimum(link, rows, width):
    x = np.random.default_rng(rows).normal(size=(rows, width))
    y = (x.sum(axis=1) > np.median(x.sum(axis=1))).astype(float)
    data = {f"x{column}": x[:, column] for column in range(width)} | {"y": y}
    model = fitted("logistic", "y ~ .", data, firth=True, link=link)
    assert notices(model) == []
    design = np.column_stack([np.ones(rows), x])
    least = penalised_loss(figures(model), LAWS[link], design, y)
    for step in 1e-4 * np.diag(figures(model, "std_error")):
        assert min(penalised_loss(figures(model) + sign * step, LAWS[link], design, y) for sign in (1, -1)) > least


@pytest.mark.parametrize("trials", [3, 1e3, 1e9])
def test_a_saturated_logit_adds_a_half_to_each_cell(trials):
    data = {"g": ["p", "p", "q", "r"], "y": [0, 1, 0, 1], "n": [2 * trials, trials, trials, trials]}
    model = fitted("logistic", "y ~ 0 + g", data, firth=True, weights="n")
    odds = [(trials + 0.5) / (2 * trials + 0.5), 0.5 / (trials + 0.5), (trials + 0.5) / 0.5]
    assert_allclose(figures(model), np.log(odds), rtol=1e-6)
    assert notices(model) == []


def test_dependent_and_nearly_dependent_columns_predict_as_plain_ones():
    data = shares()
    data |= {"twice": 2 * data["a"], "close": data["a"] + 1e-6 * data["shift"]}
    plain, awkward = (
        fitted("logistic", formula, data, firth=True, weights="trials")
        for formula in ("y ~ a + shift + g", "y ~ a + twice + close + g")
    )
    assert_allclose(predicted(awkward, data).link, predicted(plain, data).link, atol=1e-7)
    assert notices(awkward) == ["collinear"]


def test_each_class_against_the_rest():
    model = fitted("logistic", "y ~ 0 + y2", {"y": list("aabbcc"), "y2": list("aabbcc")}, firth=True, multiclass="ovr")
    assert_allclose(special.expit(model.coefficients), (2 * np.eye(3) + 0.5) / 3)


@pytest.mark.parametrize(
    "field", [{"penalty": 0.1}, {"select": "aic"}, {"covariance": "hc0"}, {"dispersion": "estimated"}]
)
def test_what_it_does_not_combine_with_is_named(field):
    error = refusal("logistic", "y ~ a", shares(), weights="trials", firth=True, **field)
    assert error.code == "option_not_applicable"
    assert next(iter(field)) in str(error)


@pytest.mark.parametrize(("fields", "is_advised"), [({}, True), ({"covariance": "hc0"}, False)])
def test_a_separated_fit_advises_it_where_it_would_be_taken(fields, is_advised):
    (notice,) = fitted("logistic", "y ~ a + g", shares(), weights="trials", **fields).notices
    assert ("firth=true" in notice.message) == is_advised
