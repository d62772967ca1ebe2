"""Choosing a penalty by cross-validation."""

from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import (
    Ridge,
)
from sklearn.preprocessing import StandardScaler

from tests.engine.samples import design
from tests.engine.support import (
    figures,
    fitted,
)
from tests.support import mixed_data


def test_leave_one_out_curve_equals_refitting():
    data = mixed_data(25)
    model = fitted("ridge", "amount ~ a + b", data, folds=25)
    x, y = design(data)[:, 1:3], data.amount.to_numpy()
    curve = model.estimate.curve
    best = curve.deviances.argmin()
    errors = []
    for row in range(25):
        scaler = StandardScaler().fit(np.delete(x, row, 0))
        fit = Ridge(curve.penalties[best] * 24).fit(scaler.transform(np.delete(x, row, 0)), np.delete(y, row))
        errors.append(y[row] - fit.predict(scaler.transform(x[[row]]))[0])
    assert curve.deviances[best] == pytest.approx(np.mean(np.square(errors)))
    assert model.estimate.penalty == curve.penalties[best]


@pytest.mark.parametrize(("family", "target"), [("logistic", "event"), ("softmax", "kind"), ("poisson", "count")])
def test_cross_validation_is_seeded_and_refits_at_its_choice(data, family, target):
    tuned = fitted(family, f"{target} ~ a + b + g", data, penalty="cv")
    again = fitted(family, f"{target} ~ a + b + g", data, penalty="cv")
    other = fitted(family, f"{target} ~ a + b + g", data, penalty="cv", seed=1)
    fixed = fitted(family, f"{target} ~ a + b + g", data, penalty=tuned.estimate.penalty)
    curves = [np.array(astuple(model.estimate.curve)).tolist() for model in (tuned, again, other)]
    assert curves[0] == curves[1] != curves[2]
    assert_allclose(figures(tuned), figures(fixed))
