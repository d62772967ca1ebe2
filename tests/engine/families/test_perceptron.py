"""The perceptron, on classes that separate and on classes that overlap."""

import numpy as np
import pytest

from tests.engine.support import figures, fitted, notices, predicted


@pytest.mark.parametrize("cuts", [[5], [4, 6]])
def test_a_perceptron_separates_what_can_be(data, cuts):
    data = data[np.abs(data.a.to_numpy()[:, None] - cuts).min(axis=1) > 0.2]
    data = data.assign(y=np.digitize(data.a, cuts))
    model = fitted("perceptron", "y ~ a + b", data)
    answer = predicted(model, data)
    assert (answer.values.values(), notices(model), answer.probabilities) == (data.y.tolist(), [], None)
    assert figures(model).tolist() == figures(fitted("perceptron", "y ~ a + b", data)).tolist()


def test_a_perceptron_warns_of_overlap(data):
    assert notices(fitted("perceptron", "event ~ a + b", data[:40])) == ["not_separable"]
