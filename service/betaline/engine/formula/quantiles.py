"""Exact quantiles of rows that come a partition at a time, in bounded memory.

A pass counts the values in an interval of the number line, in cells that widen until there are few enough of them. The
next pass looks only inside the cells that hold the wanted ranks. Two passes serve for about a hundred million rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import ceil, floor

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints

_MOST_CELLS = 2**15
_FEW_VALUES = 256
_MAGNITUDE = np.int64(2**63 - 1)


def _in_order(bits: Ints) -> Ints:
    """Between a float's bits and an integer that sorts as the float does. It is its own inverse."""
    return np.asarray(bits ^ ((bits >> 63) & _MAGNITUDE))


@dataclass(frozen=True)
class _Histogram:
    """A value's cell is its integer without the last `shift` bits. `cells` rise, and none is empty."""

    cells: Ints
    counts: Ints
    shift: int = 0

    @classmethod
    def of(cls, rising: Ints, counts: Ints | None = None, shift: int = 0) -> "_Histogram":
        if not len(rising):
            return cls(rising, np.zeros(0, np.int64), shift)
        starts = np.flatnonzero(np.concatenate([[True], rising[1:] != rising[:-1]]))
        totals = np.diff(starts, append=len(rising)) if counts is None else np.add.reduceat(counts, starts)
        return cls(rising[starts], totals, shift)

    def bounded(self) -> "_Histogram":
        """Neighbouring cells merge once the highest bit in which they differ is shifted out."""
        excess = len(self.cells) - _MOST_CELLS
        if excess <= 0:
            return self
        differences = (self.cells[1:] ^ self.cells[:-1]).view(np.uint64)
        bits = int(np.partition(differences, excess - 1)[excess - 1]).bit_length()
        return self.of(self.cells >> bits, self.counts, self.shift + bits)

    def __add__(self, other: "_Histogram") -> "_Histogram":
        shift = max(self.shift, other.shift)
        cells = np.concatenate([each.cells >> (shift - each.shift) for each in (self, other)])
        order = np.argsort(cells, kind="stable")
        return self.of(cells[order], np.concatenate([self.counts, other.counts])[order], shift).bounded()


@dataclass(frozen=True)
class _Interval:
    """The integers from `low` to `high`, which have `below` values under them and hold `inside` values."""

    low: int = -(2**63)
    high: int = 2**63 - 1
    below: int = 0
    inside: int = 0


@dataclass(frozen=True)
class Counts:
    """What a pass has found, in each interval that is still open. `absent` counts the values that are NaN."""

    histograms: Mapping[_Interval, _Histogram]
    absent: int

    def __add__(self, other: "Counts") -> "Counts":
        histograms = {interval: mine + other.histograms[interval] for interval, mine in self.histograms.items()}
        return Counts(histograms, self.absent + other.absent)


@dataclass(frozen=True)
class QuantileSearch:
    """A search in passes. Each pass adds up `count_in` over the partitions, and gives the sum to `narrowed`.

    `size` counts the values, and `distinct` the different ones, though past a few thousand it may count too few.
    `ranks` says where each wanted order statistic lies, from rank 0. `few_values` lists the distinct values in order,
    if there are at most 256.
    """

    probabilities: Sequence[Fraction]
    size: int | None = None
    distinct: int = 0
    absent: int = 0
    ranks: Mapping[int, _Interval] = field(default_factory=dict)
    few_values: Sequence[float] = ()

    @property
    def _open(self) -> set[_Interval]:
        return {_Interval()} if self.size is None else {each for each in self.ranks.values() if each.low < each.high}

    @property
    def is_done(self) -> bool:
        return not self._open

    def count_in(self, values: Floats, *, is_whole: bool) -> Counts:
        """Only finite values count. If they are the whole of them, they are in memory, and one pass is enough."""
        ordered = values + 0.0  # a copy, with 0 for −0
        ordered.sort()
        start = np.searchsorted(ordered, -np.inf, "right")
        stop, first_nan = np.searchsorted(ordered, [np.inf, np.nan])
        rising = _in_order(ordered[start:stop].view(np.int64))
        histograms = {}
        for interval in self._open:
            inside = rising[np.searchsorted(rising, interval.low) : np.searchsorted(rising, interval.high, "right")]
            histogram = _Histogram.of(inside)
            histograms[interval] = histogram if is_whole else histogram.bounded()
        return Counts(histograms, len(values) - int(first_nan))

    def narrowed(self, counts: Counts) -> "QuantileSearch":
        if self.size is None:
            everything = counts.histograms[_Interval()]
            size = int(everything.counts.sum())
            places = [probability * (size - 1) for probability in self.probabilities] if size else []
            wanted = {rank: _Interval() for place in places for rank in (floor(place), ceil(place))}
            distinct = len(everything.cells)
            are_few = distinct <= _FEW_VALUES and not everything.shift
            few = _in_order(everything.cells).view(np.float64).tolist() if are_few else ()
            return QuantileSearch(self.probabilities, size, distinct, counts.absent, wanted, few).narrowed(counts)
        ends = {interval: interval.below + np.cumsum(each.counts) for interval, each in counts.histograms.items()}
        ranks = dict(self.ranks)
        for rank, interval in self.ranks.items():
            if interval in ends:
                histogram = counts.histograms[interval]
                at = int(np.searchsorted(ends[interval], rank, "right"))
                low = int(histogram.cells[at]) << histogram.shift
                below = int(ends[interval][at] - histogram.counts[at])
                ranks[rank] = _Interval(low, low + 2**histogram.shift - 1, below, int(histogram.counts[at]))
        return replace(self, ranks=ranks)

    def value_at_or_below(self, probability: Fraction) -> float:
        """The greatest of the values that does not exceed the quantile."""
        return self._order_statistic(int(self._place(probability)))

    def count_between(self, low: Fraction | None, high: Fraction) -> int:
        """How many values lie strictly between the `value_at_or_below` of each. A `low` of None sets no lower end."""
        lower = _Interval() if low is None else self.ranks[int(self._place(low))]
        return self.ranks[int(self._place(high))].below - lower.below - lower.inside

    def quantile(self, probability: Fraction) -> float:
        """R's default, type 7: (1 − h) x₍ⱼ₎ + h x₍ⱼ₊₁₎, where j + h = (n − 1) p and ranks count from 0.

        j and h come from exact fractions, so a quantile that falls on a value is that very value.
        """
        rank, fraction = divmod(self._place(probability), 1)
        low = self._order_statistic(rank)
        if not fraction:
            return low
        high = self._order_statistic(rank + 1)
        between = (1 - float(fraction)) * low + float(fraction) * high
        return between if low <= between < high else low

    def _place(self, probability: Fraction) -> Fraction:
        assert self.size
        return probability * (self.size - 1)

    def _order_statistic(self, rank: int) -> float:
        return float(_in_order(np.array([self.ranks[rank].low], np.int64)).view(np.float64)[0])


def evenly_spaced(parts: int) -> list[Fraction]:
    """The probabilities from 0 to 1 that cut the values into so many equal parts."""
    return [Fraction(step, parts) for step in range(parts + 1)]
