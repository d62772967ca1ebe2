"""Smaller models that share their sweeps, against the same models fitted one at a time."""

import numpy as np
import pytest

from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.models.fit import fit
from betaline.engine.models.recipe import Method
from betaline.engine.models.refitting import finite_coefficients
from betaline.engine.solvers.nested import NestedFits
from betaline.engine.solvers.submodels import Submodels

ROWS = 600


def sample_of(formula, family, strength=0.5, **options):
    random = np.random.default_rng(3)
    x, z, v = random.standard_normal((3, ROWS))
    g = random.integers(20, size=ROWS)
    eta = strength * x + 0.3 * z + 0.03 * g - 0.3
    data = {"x": x + 1000, "z": z, "v": v, "twice": 2 * z, "g": g.astype(str), "w": random.uniform(0.5, 2, ROWS)}
    data["event"] = (eta + random.logistic(size=ROWS) > 0).astype(int)
    data["count"] = random.poisson(np.exp(np.tanh(eta)))
    data["amount"] = random.gamma(3, np.exp(np.tanh(eta)))
    data["kind"] = np.digitize(eta + random.logistic(size=ROWS), [-1, 1]).astype(str)
    model = fit(formula, data, Method.of(family, **options))
    return Sample.of(model, frame_of(data, model.recipe.needs))


def subsets_of(sample):
    every = np.arange(sample.source.width)
    return [every, *(np.delete(every, term.columns) for term in sample.model.encoding.terms)]


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("event ~ x + z + v + g", "logistic", {}),
        ("event ~ x + z + twice", "logistic", {"weights": "w"}),
        ("event ~ x + z + v", "logistic", {"strength": 40}),
        ("event ~ x + z + v", "logistic", {"link": "cloglog"}),
        ("event ~ 0 + z + v", "logistic", {"link": "probit"}),
        ("count ~ x + z + g", "poisson", {"exposure": "w"}),
        ("amount ~ x + z + v", "gamma", {}),
        ("amount ~ x + z + v", "gamma", {"link": "inverse"}),
        ("kind ~ x + z + v", "softmax", {}),
    ],
)
def test_shared_sweeps_give_the_deviances_of_separate_fits(formula, family, options):
    sample = sample_of(formula, family, **options)
    model = sample.model
    arguments = sample.source, model.predictor.loss, model.encoding.preferred_columns
    together = NestedFits(*arguments, finite_coefficients(model)).fit(subsets_of(sample))
    alone = NestedFits(*arguments, None).fit(subsets_of(sample))
    np.testing.assert_allclose([fit.deviance for fit in together], [fit.deviance for fit in alone], rtol=1e-12)
    assert [fit.kept.tolist() for fit in together] == [fit.kept.tolist() for fit in alone]


def test_an_ordinary_smaller_model_is_solved_without_newtons_method():
    sample = sample_of("event ~ x + z + v", "logistic")
    source = sample.source
    submodels = Submodels(source, sample.model.predictor.loss, source.reshift(sample.model.coefficients))
    [without_x] = submodels.solve([np.array([0, 2, 3])])
    expected = sample_of("event ~ z + v", "logistic").model.coefficients[0]
    np.testing.assert_allclose(source.unshift(without_x)[0], np.insert(expected, 1, 0), atol=1e-9)


def test_a_separated_fit_is_no_start():
    assert finite_coefficients(sample_of("event ~ x + z", "logistic", strength=1e6).model) is None
