"""Centring tells a small spread from rounding."""

import pytest

from tests.engine.support import figures, fitted


def test_a_small_spread_far_from_zero_is_no_rounding():
    model = fitted("ols", "y ~ center(x)", {"x": [1.7e9 + x for x in (1, 2, 3, 4)], "y": [2, 4, 6, 9]})
    assert figures(model)[1] == pytest.approx(2.3)
