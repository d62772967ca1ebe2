"""What must not change a fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.glm.distributions.binomial import LOGISTIC
from betaline.engine.glm.distributions.normal import LEAST_SQUARES
from betaline.engine.glm.distributions.poisson import Poisson
from betaline.engine.glm.links.log import Log
from betaline.engine.glm.multinomial import MultinomialLoss
from betaline.engine.numerics.matrix import Matrix
from tests.support import figures, terms

FITS = [
    ("ols", "amount", {}),
    ("ridge", "amount", {"penalty": 0.3}),
    ("logistic", "event", {}),
    ("logistic", "event", {"penalty": 0.02}),
    ("softmax", "kind", {}),
    ("poisson", "count", {"exposure": "years"}),
]
each_fit = pytest.mark.parametrize(("family", "target", "options"), FITS)


@each_fit
def test_row_and_column_order(api, data, family, target, options):
    shuffled = data.sample(frac=1, random_state=1)[data.columns[::-1]]
    first, second = (api.fit(family, f"{target} ~ a + b + g", table, **options) for table in (data, shuffled))
    assert terms(first) == terms(second)
    for key in ("estimate", "std_error"):
        assert_allclose(figures(first, key), figures(second, key), rtol=1e-8)


@each_fit
def test_units(api, data, family, target, options):
    rescaled = data.assign(a=data.a * 1e-9, b=data.b * 1e6 + 1e13)
    first, second = (api.fit(family, f"{target} ~ a + b + g", table, **options) for table in (data, rescaled))
    assert_allclose(figures(first, "standardized"), figures(second, "standardized"), rtol=1e-7)
    key = "probabilities" if first["classes"] else "predictions"
    assert_allclose(api.predict(first, data)[key], api.predict(second, rescaled)[key], rtol=1e-8)


@each_fit
def test_integer_weights_are_repeated_rows(api, data, family, target, options):
    data.loc[:9, "k"] = 0
    weighted = api.fit(family, f"{target} ~ a + b + g", data, weights="k", **options)
    repeated = api.fit(family, f"{target} ~ a + b + g", data.loc[data.index.repeat(data.k)], **options)
    assert_allclose(figures(weighted), figures(repeated), rtol=1e-8)
    assert weighted["rows"] == {"used": 290, "dropped": 10}


@each_fit
def test_incomplete_rows_are_as_if_absent(api, data, family, target, options):
    data.loc[3, "a"] = np.nan
    data.loc[[3, 8], "g"] = None
    formula = f"{target} ~ scale(a) + g"
    holed, whole = (api.fit(family, formula, table, **options) for table in (data, data.dropna()))
    assert_allclose(figures(holed), figures(whole), rtol=1e-9)
    assert holed["rows"] == {"used": 298, "dropped": 2}
    assert "2 in 'g', 1 in 'a'" in holed["warnings"][0]["message"]


@pytest.mark.parametrize(
    "loss",
    [LEAST_SQUARES, LOGISTIC, Poisson().glm(Log()), MultinomialLoss(3, 2), MultinomialLoss(3, 3)],
)
def test_derivatives_match_differences(loss):
    random = np.random.default_rng(0)
    x, y = Matrix(random.normal(size=(2, 40))), random.integers(0, max(loss.outputs, 2), 40).astype(float)
    point = random.normal(size=loss.outputs * 2)

    def at(point):
        return loss.terms(x.times(point.reshape(loss.outputs, 2)), y)

    def slopes(function):
        return np.array(
            [(function(point + step) - function(point - step)) / 2e-6 for step in 1e-6 * np.eye(len(point))]
        )

    assert_allclose(x.project(at(point).gradient).ravel(), slopes(lambda p: at(p).loss.sum()), rtol=1e-6)
    hessian = loss.hessian(x, at(point).curvature, None)
    assert_allclose(hessian, slopes(lambda p: x.project(at(p).gradient).ravel()), rtol=1e-5)
