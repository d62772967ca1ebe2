"""An ill-conditioned fit against rational arithmetic."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.engine.support import (
    figures,
    fitted,
    predicted,
)


def exact_polynomial(x, y, degree):
    """Least squares in rational arithmetic."""
    rows = [
        [Fraction(value) ** power for power in range(degree + 1)] + [Fraction(target)]
        for value, target in zip(x, y, strict=True)
    ]
    system = [[sum(row[i] * row[j] for row in rows) for j in range(degree + 2)] for i in range(degree + 1)]
    for i, pivot in enumerate(system):
        pivot[:] = [value / pivot[i] for value in pivot]
        for other in system:
            if other is not pivot:
                other[:] = [a - other[i] * b for a, b in zip(other, pivot, strict=True)]
    return [row[-1] for row in system]


@pytest.mark.parametrize("written_out", [False, True])
def test_a_tenth_degree_polynomial_keeps_every_term_and_digit(written_out):
    random = np.random.default_rng(3)
    x = random.uniform(-9, -3, 80)
    y = np.sin(x) + random.normal(0, 0.01, 80)
    formula = "y ~ x + " + " + ".join(f"I(x^{power})" for power in range(2, 11)) if written_out else "y ~ poly(x, 10)"
    model = fitted("ols", formula, pd.DataFrame({"x": x, "y": y}))
    exact = exact_polynomial(x, y, 10)
    assert_allclose(figures(model), [float(value) for value in exact], rtol=1e-14)
    answer = predicted(model, {"x": [-5.5]}, interval="confidence")
    expected = float(sum(value * Fraction(-5.5) ** power for power, value in enumerate(exact)))
    assert answer.values[0] == pytest.approx(expected, rel=1e-14)
    centred = fitted("ols", "y ~ poly(center(x), 10)", pd.DataFrame({"x": x, "y": y}))
    assert answer.upper == pytest.approx(predicted(centred, {"x": [-5.5]}, interval="confidence").upper, rel=1e-9)
