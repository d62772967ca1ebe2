"""From a formula to the columns of a design."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.engine.support import figures, fitted, terms


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("a:w + w + a", "Intercept w a a:w"),
        ("(a + b + w)^2", "Intercept a b w a:b a:w b:w"),
        ("a * g - a:g", "Intercept a g[mid] g[top]"),
        ("g + h - 1", "g[low] g[mid] g[top] h[true]"),
        ("0 + a + h", "a h[false] h[true]"),
        ("a:g", "Intercept a:g[low] a:g[mid] a:g[top]"),
        ("a + a:g", "Intercept a a:g[mid] a:g[top]"),
        ("g + g:h", "Intercept g[mid] g[top] g[low]:h[true] g[mid]:h[true] g[top]:h[true]"),
        ("g * h", "Intercept g[mid] g[top] h[true] g[mid]:h[true] g[top]:h[true]"),
        ('C(g, ref="mid")', "Intercept g[low] g[top]"),
        ("C(k, ref=2)", "Intercept k[1] k[3]"),
        (
            "poly(center(a), 2):h",
            "Intercept center(a):h[false] center(a)^2:h[false] center(a):h[true] center(a)^2:h[true]",
        ),
    ],
)
def test_terms_are_ordered_and_coded_as_in_r(data, right, expected):
    model = fitted("ols", f"amount ~ {right}", data.assign(h=data.w > 1))
    assert terms(model) == expected.split()


def test_transforms_equal_columns_computed_beforehand(data):
    written = 'log(a^2) + I(-w^2 / 2 + years) + hinge(a, 5) + ordinal(g, "top", "low", "mid") + sqrt(abs(shift))'
    model = fitted("ols", f"log1p(amount) ~ {written}", data)
    computed = {
        "y": np.log1p(data.amount),
        "p": np.log(data.a**2),
        "q": -(data.w**2) / 2 + data.years,
        "r": np.maximum(data.a - 5, 0),
        "s": data.g.map({"top": 1, "low": 2, "mid": 3}),
        "t": np.sqrt(data["shift"].abs()),
    }
    assert_allclose(figures(model), figures(fitted("ols", "y ~ .", data[[]].assign(**computed))))
    assert terms(model)[2:4] == ["I(-w^2 / 2 + years)", "hinge(a, 5)"]
    assert model.prediction_scale == "log1p(amount)"
