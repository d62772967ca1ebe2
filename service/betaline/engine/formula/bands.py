"""What `cut` and `bins` share: the names of bands, and each value's band."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from betaline.engine.formula.quantiles import QuantileSearch
from betaline.engine.numerics.arrays import Floats, Ints

_FEW_VALUES = 200
_FEW_BREAKS = 24


def band_names(breaks: Sequence[float], *, right: bool) -> list[str]:
    """Names such as `(12, 30]`, or `[12, 30)` if the bands are not closed on the `right`."""
    ends = [_written(value, digits=12) for value in breaks]
    if len(set(ends)) < len(ends):
        ends = [_written(value, digits=17) for value in breaks]
    return [f"({low}, {high}]" if right else f"[{low}, {high})" for low, high in pairwise(ends)]


def _written(value: float, digits: int) -> str:
    return f"{value + 0.0:.{digits}g}" if math.isfinite(value) else "Inf" if value > 0 else "-Inf"


def quantile_breaks(search: QuantileSearch) -> list[float]:
    """The breaks at the inner quantiles of a finished search. One is kept only if it has values on both sides."""
    *inner, last = search.probabilities[1:]
    breaks: dict[float, float] = {}
    for probability in inner:
        breaks.setdefault(search.value_at_or_below(probability), search.quantile(probability))
    breaks.pop(search.quantile(last), None)
    return list(breaks.values())


def crowded_maximum(search: QuantileSearch) -> float | None:
    """The largest value, if it is so common that the highest quantile of a search for 0, …, 1 falls on it."""
    *_, highest, last = search.probabilities
    return search.quantile(last) if search.quantile(highest) == search.quantile(last) else None


def maximum_shares_its_band(search: QuantileSearch) -> bool:
    """Whether smaller values lie with the largest one above the last of `quantile_breaks`."""
    *inner, last = search.probabilities[1:]
    below = [probability for probability in inner if search.value_at_or_below(probability) < search.quantile(last)]
    return search.count_between(max(below, default=None), last) > 0


def breaks_passed(breaks: Sequence[float], values: Floats, *, right: bool) -> Ints:
    """How many breaks lie below each value, or also at it if bands are not closed on the `right`. NaN gives any."""
    if len(breaks) > _FEW_BREAKS or len(values) <= _FEW_VALUES:
        return np.asarray(breaks, dtype=float).searchsorted(values, "left" if right else "right")
    # A few comparisons of whole arrays are several times as fast as a search for each value.
    passed = np.zeros(len(values), np.int8)
    for point in breaks:
        passed += values > point if right else values >= point
    return passed.astype(np.intp)
