"""Partial correlations by one inverse equal those of each pair's residuals."""

from itertools import combinations

import numpy as np
import pytest

from betaline.engine.diagnostics.correlations import correlate, partial_correlations


def columns():
    random = np.random.default_rng(0)
    return (random.normal(size=(5, 60)) + random.normal(size=60) + 100) * np.geomspace(1e-6, 1e6, 5)[:, None]


def test_one_inverse_gives_every_pair():
    values = columns()
    values[1, 7] = np.nan
    for pair, found in zip(combinations(range(5), 2), partial_correlations(values), strict=True):
        expected = correlate(*values[list(pair)], np.delete(values, pair, axis=0), "partial")
        assert found.n == expected.n == 59
        assert (found.estimate, found.p_value) == pytest.approx((expected.estimate, expected.p_value), rel=1e-10)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_columns_with_no_inverse_are_left_to_each_pair():
    values = columns()
    assert partial_correlations(values[:, :5]) is None
    assert partial_correlations(np.vstack([values, 2 * values[0]])) is None
    assert partial_correlations(np.vstack([values, np.ones(60)])) is None
