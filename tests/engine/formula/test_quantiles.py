"""Quantiles of rows that come in partitions are exactly those of all the rows."""

import operator
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest

from betaline.engine.formula import quantiles
from betaline.engine.formula.quantiles import QuantileSearch, evenly_spaced

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "normal": RANDOM.normal(size=5000),
    "sorted": np.sort(RANDOM.lognormal(size=5000)),
    "ties": RANDOM.integers(-3, 4, 5000) * 1.0,
    "neighbouring floats": 1e9 + RANDOM.integers(0, 3000, 5000) * np.spacing(1e9),
    "every size": RANDOM.choice([-1, 1], 5000) * 10 ** RANDOM.uniform(-300, 300, 5000),
    "zeros of both signs": RANDOM.choice([-0.0, 0.0, 1.0], 5000),
    "one value": np.array([7.0]),
}


def search_in(partitions, probabilities):
    """The finished search, and the most cells that any of its sums held."""
    search, most = QuantileSearch(probabilities), 0
    while not search.is_done:
        counts = reduce(operator.add, (search.count_in(part, is_whole=len(partitions) == 1) for part in partitions))
        most = max(most, *(len(histogram.cells) for histogram in counts.histograms.values()))
        search = search.narrowed(counts)
    return search, most


@pytest.mark.parametrize("name", COLUMNS)
def test_partitions_give_the_bits_of_the_whole_in_bounded_memory(name, monkeypatch):
    monkeypatch.setattr(quantiles, "_MOST_CELLS", 32)
    values, probabilities = COLUMNS[name], evenly_spaced(7)
    whole, _ = search_in([values], probabilities)
    streamed, most = search_in([*np.array_split(values, 9), np.array([np.nan, np.inf, -np.inf])], probabilities)
    found = list(map(streamed.quantile, probabilities))
    assert found == list(map(whole.quantile, probabilities))
    np.testing.assert_allclose(found, np.quantile(values, np.arange(8) / 7), rtol=1e-11)
    assert (streamed.size, streamed.absent) == (len(values), 1)
    assert most <= 32


def test_a_quantile_that_falls_on_a_value_is_that_value():
    """In floating point, 0.7 × 90 is just under 63."""
    search, _ = search_in([np.arange(91.0)], [Fraction(7, 10)])
    assert search.quantile(Fraction(7, 10)) == 63
