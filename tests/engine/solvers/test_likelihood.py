"""Likelihoods whose maximum is hard to reach."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.engine.support import figures, fitted, notices


def test_an_ill_conditioned_logistic_equals_its_centred_twin(data):
    data["year"] = 2000 + data.a
    raw, centred = (fitted("logistic", f"event ~ poly({x}, 3)", data) for x in ("year", "center(year)"))
    assert raw.estimate.statistics["deviance"] == pytest.approx(centred.estimate.statistics["deviance"], rel=1e-7)
    assert figures(raw, "std_error")[-1] == pytest.approx(figures(centred, "std_error")[-1], rel=1e-5)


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
def test_hard_but_finite_fits_reach_the_maximum_without_alarm(kind):
    x, y = hard_logistic(kind)
    model = fitted("logistic", "y ~ .", pd.DataFrame(x, columns=list("abcd")).assign(y=y))
    assert notices(model) == []
    logit = sm.Logit(y, sm.add_constant(x))
    covariance = np.linalg.inv(-logit.hessian(figures(model)))
    assert_allclose(figures(model, "std_error"), np.sqrt(covariance.diagonal()), rtol=1e-6)
    assert np.abs(covariance @ logit.score(figures(model)) / figures(model, "std_error")).max() < 1e-7
