"""Bounded fits, against scipy's bounded solvers and against fits with the held terms as an offset."""

import numpy as np
import pytest
import scipy
import statsmodels.api as sm

from betaline.engine.models.fit import fit
from betaline.engine.models.recipe import Method
from betaline.engine.models.withheld import stated_coefficients
from betaline.engine.solvers import penalized
from tests.support import mixed_data

DATA = mixed_data().assign(b=lambda rows: (rows.b - 3e5) / 1e4)
ROWS = {name: DATA[name].to_numpy() for name in DATA}
X = np.column_stack([np.ones(len(DATA)), DATA.a, DATA.b, DATA.g == "mid", DATA.g == "top"]).astype(float)
NAMES = ["Intercept", "a", "b", "g[mid]", "g[top]"]


def bounded(family, target, bounds, **options):
    return fit(f"{target} ~ a + b + g", ROWS, Method.of(family, bounds=bounds, **options))


def random_bounds(seed):
    random = np.random.default_rng(seed)
    ends = np.sort(random.normal(0, 0.4, (5, 2)).round(1), axis=1).tolist()
    return {
        name: [end if random.random() < 0.6 else None for end in pair] for name, pair in zip(NAMES, ends, strict=True)
    }


@pytest.mark.parametrize("seed", range(12))
def test_least_squares_agrees_with_bvls(seed):
    model = bounded("ols", "amount", random_bounds(seed), weights="w")
    low, high = model.encoding.bounds
    root = np.sqrt(ROWS["w"])
    expected = scipy.optimize.lsq_linear(X * root[:, None], ROWS["amount"] * root, (low, high + 1e-12), "bvls").x
    np.testing.assert_allclose(model.coefficients[0], expected, atol=1e-9)


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_a_penalised_fit_meets_the_conditions_of_a_minimum(seed, is_wide, monkeypatch):
    if is_wide:
        monkeypatch.setattr(penalized, "LARGEST_HESSIAN", 2)
    ratio = (0.0, 0.5, 1.0)[seed % 3]
    family, target = ("logistic", "event") if seed % 2 else ("elastic_net", "amount")
    model = bounded(family, target, random_bounds(seed), penalty=0.03, l1_ratio=ratio, standardize=False)
    b, (low, high) = model.coefficients[0], model.encoding.bounds
    means = scipy.special.expit(X @ b) if seed % 2 else X @ b
    penalty = 0.03 * (np.arange(5) > 0)
    moved = b - X.T @ (means - ROWS[target]) / len(X) - penalty * (1 - ratio) * b
    fixed_point = (np.sign(moved) * np.maximum(np.abs(moved) - penalty * ratio, 0)).clip(low, high)
    np.testing.assert_allclose(b, fixed_point, atol=1e-5 if is_wide else 1e-9)


@pytest.mark.parametrize("covariance", ["classical", "hc0"])
@pytest.mark.parametrize(("name", "pair"), [("a", [None, 0.01]), ("Intercept", [3, None])])
@pytest.mark.parametrize(
    ("family", "target", "reference"),
    [
        ("ols", "years", sm.families.Gaussian()),
        ("logistic", "event", sm.families.Binomial()),
        ("gamma", "amount", sm.families.Gamma(sm.families.links.Log())),
    ],
)
def test_the_free_terms_are_those_of_a_fit_with_an_offset(family, target, reference, name, pair, covariance):
    at, value = NAMES.index(name), pair[0] or pair[1]
    model = bounded(family, target, {name: [value, value] if family == "ols" else pair}, covariance=covariance)
    expected = sm.GLM(ROWS[target], np.delete(X, at, 1), reference, offset=value * X[:, at]).fit(tol=1e-13)
    table = stated_coefficients(model)
    assert table.estimate[0, at] == value
    assert np.isnan([table.std_error[0, at], table.p_value[0, at], table.ci_low[0, at]]).all()
    np.testing.assert_allclose(np.delete(table.estimate[0], at), expected.params, rtol=1e-6)
    bread, scores = expected.cov_params(), expected.model.score_obs(expected.params)
    covariances = {"classical": bread, "hc0": bread @ scores.T @ scores @ bread}
    np.testing.assert_allclose(np.delete(table.std_error[0], at), covariances[covariance].diagonal() ** 0.5, rtol=1e-5)
    assert model.estimate.statistics["df_residual"] == expected.df_resid


def test_a_softmax_holds_the_term_in_each_class():
    model = bounded("softmax", "kind", {"b": [0, None]})
    observed = ROWS["kind"] == np.array([["ant"], ["bee"], ["cat"]])

    def loss(b):
        scores = np.vstack([np.zeros(len(X)), b.reshape(2, 5) @ X.T])
        return -scipy.special.log_softmax(scores, axis=0)[observed].sum()

    box = [(0 if name == "b" else None, None) for name in NAMES] * 2
    expected = scipy.optimize.minimize(loss, np.zeros(10), bounds=box, tol=1e-14).x
    np.testing.assert_allclose(model.coefficients.ravel(), expected, atol=1e-4)
    assert np.isnan(stated_coefficients(model).std_error).sum() == 1
    assert model.estimate.statistics["df_model"] == 7


def test_a_bound_ends_a_separation_and_leaves_another_to_be_found():
    rows = {"y": [0, 0, 0, 0, 2, 4], "g": list("ccbbaa")}
    both = fit("y ~ g", rows, Method.of("poisson", bounds={"g[b]": [-2, None], "g[c]": [-2, None]}))
    np.testing.assert_allclose(both.coefficients[0], [np.log(3 / (1 + 2 * np.exp(-2))), -2, -2])
    assert [notice.code for notice in both.notices] == ["on_bound"]
    one = fit("y ~ g", rows, Method.of("poisson", bounds={"g[b]": [-2, None]}))
    np.testing.assert_allclose(stated_coefficients(one).estimate[0], [np.log(3 / (1 + np.exp(-2))), -2, np.nan])


@pytest.mark.parametrize("family", ["ols", "poisson"])
def test_every_coefficient_may_be_held(family):
    model = fit("count ~ a", ROWS, Method.of(family, bounds={"Intercept": [0, 0], "a": [0.1, 0.1]}, covariance="hc1"))
    assert model.coefficients.tolist() == [[0, 0.1]]
    assert model.estimate.statistics["df_residual"] == len(X)
