"""Join narrow bands of a number into wider ones, over which the target's rate only rises or only falls."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints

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

    def size_of(self, share: float) -> float:
        """The least size that counts as this share of the whole."""
        return float(share * self.sizes.sum() * (1 - _ROUNDING))

    def joined(self, starts: list[int]) -> "BandTotals":
        """The totals of wider bands, of which the second and later begin at these narrow ones."""
        edges = [0, *starts, len(self.sizes) - 1]
        return BandTotals(np.add.reduceat(self.amounts, edges), np.add.reduceat(self.sizes, edges), self.are_events)


def monotone_starts(totals: BandTotals, direction: Direction | None) -> tuple[list[int], Direction]:
    """The narrow bands at which the second and later wide bands start, and the direction of their rates.

    They maximise the sum of the bands' `_gains` exactly. Neighbours are then joined while that loses under 1% of it.
    A band without events, or without others, has an infinite coefficient, so it is chosen only as a last resort.
    """
    starts, way = _search(totals, direction, allow_pure=False)
    has_pure_band = (totals.amounts[:-1] == 0).any() or (totals.amounts == totals.sizes)[:-1].any()
    return _search(totals, direction, allow_pure=True) if has_pure_band and not starts else (starts, way)


def _search(totals: BandTotals, direction: Direction | None, *, allow_pure: bool) -> tuple[list[int], Direction]:
    gains, rates = _gains(totals, allow_pure=allow_pure)
    rising = np.argsort(rates, axis=1)
    ways: list[Direction] = [direction] if direction else ["up", "down"]
    found = {way: _best_edges(gains, rising if way == "up" else rising[:, ::-1]) for way in ways}
    scores = {way: _score(gains, edges) for way, edges in found.items()}
    way = next(way for way in ways if not scores[way] < max(scores.values()) * (1 - _ROUNDING))
    edges = found[way]
    while len(edges) > 2:
        fewer = max((edges[:at] + edges[at + 1 :] for at in range(1, len(edges) - 1)), key=lambda e: _score(gains, e))
        if _score(gains, fewer) < (1 - _SPARE_GAIN) * scores[way]:
            break
        edges = fewer
    return edges[1:-1], way


def even_starts(totals: BandTotals, share: float = LEAST_SHARE) -> list[int]:
    """As `monotone_starts`, for the smallest bands that each hold this share of the weight. The target has no say."""
    starts = []
    held = 0.0
    left = float(totals.sizes[:-1].sum())
    least = totals.size_of(share)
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
def _gains(totals: BandTotals, *, allow_pure: bool) -> tuple[Floats, Floats]:
    """The gain and the rate of the band between any two edges, each (edges, edges). One that is not allowed gains −∞.

    For two classes the gain is the information value (p − q) ln(p / q), for the band's shares p of the events and q of
    the others. For other targets it is the band's size × (its rate − the overall rate)², as in Pearson's χ².
    As in woe(), a count of 0 is taken as 0.5.
    """
    amounts, sizes = _between_edges(totals.amounts), _between_edges(totals.sizes)
    rates = amounts / np.where(sizes, sizes, 1)
    if totals.are_events:
        is_pure = (rates < _ROUNDING) | (rates > 1 - _ROUNDING)
        p = (amounts + is_pure / 2) / totals.amounts.sum()
        q = (sizes - amounts + is_pure / 2) / (totals.sizes - totals.amounts).sum()
        gains = (p - q) * np.log(np.abs(p / q))
    else:
        gains = sizes * np.square(rates - totals.amounts.sum() / totals.sizes.sum())
        is_pure = (amounts == 0) & (totals.amounts >= 0).all()
    is_allowed = (sizes >= totals.size_of(LEAST_SHARE)) & (allow_pure | ~is_pure)
    return np.where(is_allowed & np.isfinite(gains), gains, -np.inf), rates


def _best_edges(gains: Floats, order: Ints) -> list[int]:
    """The edges of the best bands whose rates go one way, by dynamic programming over the last band.

    best[i, j] = gains[i, j] + the greatest best[k, i] among the bands (k, i) whose rate comes before that of (i, j).
    Row i of `order` lists the other ends of all the bands that meet edge i, by rate, so that is a running maximum.
    """
    best = gains.copy()
    for edge in np.flatnonzero(np.isfinite(gains[1:]).any(axis=1)) + 1:
        best[edge, order[edge]] += np.maximum.accumulate(best[order[edge], edge])
    edges = [len(gains) - 1, int(best[:, -1].argmax())]
    while edges[-1]:
        end, start = edges[-2:]
        earlier = order[start, : int((order[start] == end).argmax())]
        edges.append(int(earlier[best[earlier, start].argmax()]))
    return edges[::-1]


def _score(gains: Floats, edges: list[int]) -> float:
    return float(sum(gains[band] for band in pairwise(edges)))
