"""The network, judged on rows that it has not seen."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import accuracy_score, r2_score

from tests.engine.support import fitted, predictions


def test_a_network_learns_what_no_line_can():
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 400))
    table = pd.DataFrame({"a": a * 1000 + 5000, "b": b, "side": a * b > 0, "height": 50 + 10 * np.sin(3 * a)})
    for target, metric in (("side", accuracy_score), ("height", r2_score)):
        model = fitted("mlp", f"{target} ~ a + b", table[:300], hidden_units=8, penalty=1e-5)
        assert metric(table[target][300:], predictions(model, table[300:])) > 0.93
        assert not model.predictor.has_coefficients


@pytest.mark.parametrize(("family", "options"), [("softmax", {"penalty": 0.001}), ("mlp", {})])
def test_handwritten_digits(family, options):
    digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
    model = fitted(family, "C(target) ~ .", digits[:1350], **options)
    assert accuracy_score(digits.target[1350:], predictions(model, digits[1350:])) >= 0.95
