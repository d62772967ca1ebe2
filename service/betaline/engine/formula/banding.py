"""Join narrow bands of a number into wider ones, over which the target's rate only rises or only falls."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from betaline.engine.numerics.arrays import Floats

Direction: TypeAlias = Literal["up", "down"]

LEAST_SHARE = 0.05  # of the weight, in a band
_SPARE_GAIN = 0.01  # the share of the best score that is given up for fewer bands
_ROUNDING = 1e-9  # sums depend on the order of the rows by far less than this


@dataclass(frozen=True)
class BandTotals:
    """Σ w y and Σ w e in each narrow band, for weights w and exposures e (or 1). Those of partitions add up.

    Both have the shape (bands + 1,), and the last item is of the missing values. If they `are_events`, y is 1 or 0.
    """

    amounts: Floats
    sizes: Floats
    are_events: bool

    def __add__(self, other: "BandTotals") -> "BandTotals":
        return BandTotals(self.amounts + other.amounts, self.sizes + other.sizes, self.are_events)

    @property
    def least_size(self) -> float:
        return float(LEAST_SHARE * self.sizes.sum() * (1 - _ROUNDING))


def monotone_starts(totals: BandTotals, direction: Direction | None) -> tuple[list[int], Direction]:
    """The narrow bands at which the second and later wide bands start, and the direction of their rates.

    They maximise the sum of the bands' `_gains` exactly. Neighbours are then joined while that loses under 1% of it.
    """
    gains, rates = _gains(totals)
    ways: list[Direction] = [direction] if direction else ["up", "down"]
    found = {way: _best_edges(gains, rates if way == "up" else -rates) for way in ways}
    scores = {way: _score(gains, edges) for way, edges in found.items()}
    way = next(way for way in ways if not scores[way] < max(scores.values()) * (1 - _ROUNDING))
    edges = found[way]
    while len(edges) > 2:
        fewer = max((edges[:at] + edges[at + 1 :] for at in range(1, len(edges) - 1)), key=lambda e: _score(gains, e))
        if _score(gains, fewer) < (1 - _SPARE_GAIN) * scores[way]:
            break
        edges = fewer
    return edges[1:-1], way


def even_starts(totals: BandTotals) -> list[int]:
    """As `monotone_starts`, for the smallest bands that are allowed. These depend on the weights alone."""
    starts = []
    held = 0.0
    left = float(totals.sizes[:-1].sum())
    least = totals.least_size
    for at, size in enumerate(totals.sizes[:-1].tolist()):
        if held >= least and left >= least:
            starts.append(at)
            held = 0
        held += size
        left -= size
    return starts


def _between_edges(values: Floats) -> Floats:
    """At [i, j], the sum over the narrow bands from i to j − 1."""
    running = np.concatenate([[0], np.cumsum(values[:-1])])
    return np.asarray(running - running[:, None])


@np.errstate(all="ignore")
def _gains(totals: BandTotals) -> tuple[Floats, Floats]:
    """The gain and the rate of the band between any two edges, each (edges, edges). One that is not allowed gains −∞.

    For two classes the gain is the information value (p − q) ln(p / q), for the band's shares p of the events and q of
    the others. For other targets it is the band's size × (its rate − the overall rate)², as in Pearson's χ².
    A band without events, or without others, would have an infinite coefficient, and so is not allowed.
    """
    amounts, sizes = _between_edges(totals.amounts), _between_edges(totals.sizes)
    rates = amounts / sizes
    is_allowed = sizes >= totals.least_size
    if totals.are_events:
        p = amounts / totals.amounts.sum()
        q = (sizes - amounts) / (totals.sizes - totals.amounts).sum()
        gains = (p - q) * np.log(p / q)
        is_allowed &= (p > _ROUNDING) & (q > _ROUNDING)
    else:
        gains = sizes * np.square(rates - totals.amounts.sum() / totals.sizes.sum())
        is_allowed &= (amounts > 0) | (totals.amounts < 0).any()
    return np.where(is_allowed & np.isfinite(gains), gains, -np.inf), rates


def _best_edges(gains: Floats, rates: Floats) -> list[int]:
    """The edges of the best bands whose rates rise, by dynamic programming over the last band.

    best[i, j] = gains[i, j] + max over k of best[k, i], among the k with rates[k, i] < rates[i, j].
    """
    last = len(gains) - 1
    best = gains.copy()
    before = np.zeros(gains.shape, np.intp)
    for start in range(1, last):
        ends = slice(start + 1, None)
        earlier = np.where(rates[:start, start, None] < rates[start, ends], best[:start, start, None], -np.inf)
        before[start, ends] = earlier.argmax(axis=0)
        best[start, ends] += earlier.max(axis=0)
    edges = [last, int(best[:last, last].argmax())]
    while edges[-1]:
        edges.append(int(before[edges[-1], edges[-2]]))
    return edges[::-1]


def _score(gains: Floats, edges: list[int]) -> float:
    return float(sum(gains[band] for band in pairwise(edges)))
