"""A ridge on many levels, against the dense Newton's method."""

import numpy as np
import pytest

from betaline.engine.models.fit import fit
from betaline.engine.models.recipe import Method
from betaline.engine.solvers import penalized, sparse_newton

ROWS = 900


def claims():
    random = np.random.default_rng(5)
    g, h = random.integers(170, size=ROWS), random.integers(25, size=ROWS)
    x = random.standard_normal(ROWS)
    mean = np.exp(random.normal(0, 0.5, 170)[g] + 0.3 * x)
    counts = random.poisson(mean)
    inputs = {"g": g.astype(str), "h": h.astype(str), "x": 100 * x + 1e4, "w": random.uniform(0.5, 2, ROWS)}
    targets = {"count": counts, "event": np.minimum(counts, 1), "amount": 1e-9 * random.gamma(3, mean)}
    return inputs | targets | {"one": np.ones(ROWS), "none": np.zeros(ROWS)}


@pytest.fixture
def both_ways(monkeypatch):
    def fit_both(formula, method):
        outcomes = []

        def recorded(*arguments):
            outcomes.append(sparse_newton.sparse_newton(*arguments))
            return outcomes[-1]

        monkeypatch.setattr(penalized, "sparse_newton", recorded)
        sparse = fit(formula, claims(), method)
        monkeypatch.setattr(penalized, "sparse_newton", lambda *_: None)
        return sparse, fit(formula, claims(), method), outcomes

    return fit_both


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("count ~ g + x", "poisson", {"penalty": "cv", "folds": 3, "exposure": "w"}),
        ("count ~ g + h + x + one", "poisson", {"penalty": 1e-4, "weights": "w"}),
        ("count ~ 0 + g", "poisson", {"penalty": 0.01, "standardize": False}),
        ("event ~ g + h * x", "logistic", {"penalty": 0.01}),
        ("amount ~ g + x", "gamma", {"penalty": 0.1}),
        ("amount ~ g + h + x", "ridge", {"penalty": 0.001}),
    ],
)
def test_it_finds_the_minimum_of_the_dense_method(both_ways, formula, family, options):
    sparse, dense, outcomes = both_ways(formula, Method.of(family, **options))
    assert outcomes
    assert all(outcomes)
    assert sparse.estimate.penalty == dense.estimate.penalty
    assert sparse.notices == dense.notices
    slopes = np.abs(dense.coefficients[0, 1:]).max()
    np.testing.assert_allclose(sparse.coefficients, dense.coefficients, rtol=1e-9, atol=1e-9 * slopes)
    if dense.estimate.curve is not None:
        np.testing.assert_allclose(sparse.estimate.curve.deviances, dense.estimate.curve.deviances, rtol=1e-10)


def test_a_target_that_never_varies_keeps_its_warning(both_ways):
    sparse, dense, outcomes = both_ways("none ~ g + x", Method.of("poisson", penalty=0.1))
    assert outcomes == [None]
    assert sparse.notices == dense.notices
    assert "separation" in [notice.code for notice in sparse.notices]
