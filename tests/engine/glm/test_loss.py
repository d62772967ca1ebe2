"""Gradients and Hessians by the coefficients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.glm.distributions.binomial import LOGISTIC
from betaline.engine.glm.distributions.normal import LEAST_SQUARES
from betaline.engine.glm.distributions.poisson import Poisson
from betaline.engine.glm.links.log import Log
from betaline.engine.glm.multinomial import MultinomialLoss
from betaline.engine.numerics.matrix import Matrix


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
