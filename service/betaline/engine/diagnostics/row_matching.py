"""Tell copies of training rows by their values, where that cannot be chance.

Rows of a few categories recur in any sample, so equal values prove nothing by themselves. The evidence is in the
training rows that occur once. By Good and Turing, m fresh rows hit about 2 m N₂ / n of those, where N₂ of the n
training rows' values occur twice.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.data.frame import Frame
from betaline.engine.numerics.arrays import Bools, Ints

_BY_CHANCE = 1e-6
_MARGIN = 2  # on the hits that chance would give
_NEARLY_ALL = 0.99
_FEW_CORRECTIONS = 0.05
_LEAST_CHANGES = 30
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class RowHashes:
    """64 bits for each row's target, and 64 for its other columns: both (rows,)."""

    inputs: Ints
    targets: Ints

    @classmethod
    def of(cls, frame: Frame, inputs: Iterable[str], targets: Iterable[str], rows: Bools) -> "RowHashes":
        return cls(_hashed(frame, inputs)[rows], _hashed(frame, targets)[rows])

    @classmethod
    def joined(cls, parts: Iterable["RowHashes"]) -> "RowHashes":
        inputs, targets = zip(*((part.inputs, part.targets) for part in parts), strict=True)
        return cls(np.concatenate(inputs), np.concatenate(targets))

    @property
    def whole(self) -> Ints:
        return np.asarray(self.inputs * _MIXER + self.targets)


def _hashed(frame: Frame, names: Iterable[str]) -> Ints:
    numbers = {**frame.numbers, **frame.times}
    hashes = np.zeros(frame.rows, np.uint64)
    for name in names:
        if name in numbers:
            hashes ^= np.where(np.isnan(numbers[name]), np.nan, numbers[name] + 0.0).view(np.uint64)
        elif name in frame.categories:
            column = frame.categories[name]
            hashes ^= np.append(column.fingerprints, np.uint64(0))[column.codes]
        for _ in range(2):  # whole numbers differ only in their high bits, which one round would not spread
            hashes ^= hashes >> np.uint64(32)
            hashes *= _MIXER
    return hashes


def copies_of(training: RowHashes, rows: RowHashes) -> Bools | None:
    """Which of the `rows` are training rows, each of which is matched once. None unless the values prove it."""
    if not (len(training.inputs) and len(rows.inputs)):
        return None
    if (in_order := _in_the_same_order(training, rows)) is not None:
        return in_order
    values, counts = np.unique(training.whole, return_counts=True)
    matched, found = _matches(values, counts, rows.whole)
    has_every_one = bool((found >= counts).all())
    if has_every_one and matched.all():
        return matched
    singles = np.count_nonzero(counts == 1)
    hits = np.count_nonzero(found[counts == 1])
    if not hits:
        return None
    chance_hits = _MARGIN * 2 * len(matched) * (np.count_nonzero(counts == 2) + 1) / counts.sum()
    if has_every_one:
        chance = (-np.expm1(-chance_hits / singles)) ** singles
    elif matched.all() or singles >= _NEARLY_ALL * counts.sum():
        chance = scipy.special.pdtrc(hits - 1, chance_hits)
    else:
        return None
    if chance >= _BY_CHANCE:
        return None
    return matched if has_every_one or matched.all() else _with_corrections(training, rows, matched)


def _in_the_same_order(training: RowHashes, rows: RowHashes) -> Bools | None:
    """The first rows, if they follow the training rows one by one but for a few that have been corrected.

    Unrelated rows would differ about as often as neighbouring training rows do, which is seldom if they are sorted.
    """
    shared = min(len(training.targets), len(rows.targets))
    same = training.whole[:shared] == rows.whole[:shared]
    if_unrelated = int(np.count_nonzero(np.diff(training.targets[:shared])))
    if if_unrelated < _LEAST_CHANGES or shared - np.count_nonzero(same) > _FEW_CORRECTIONS * if_unrelated:
        return None
    end = shared if len(training.targets) == len(rows.targets) else np.flatnonzero(same)[-1] + 1
    return np.asarray(np.arange(len(rows.targets)) < end)


def _matches(values: Ints, counts: Ints, rows: Ints) -> tuple[Bools, Ints]:
    """The first rows with each of the sorted `values`, up to its count; and how many rows have each."""
    order = np.argsort(rows, kind="stable")
    rising = rows[order]
    at = np.minimum(np.searchsorted(values, rising), len(values) - 1)
    is_known = values[at] == rising
    earlier_copies = np.arange(len(rising)) - np.searchsorted(rising, rising)
    matched = np.empty(len(rows), dtype=bool)
    matched[order] = is_known & (earlier_copies < counts[at])
    return matched, np.bincount(at[is_known], minlength=len(values))


def _with_corrections(training: RowHashes, rows: RowHashes, matched: Bools) -> Bools | None:
    """A few training rows with another target have been corrected. Many are the same subjects, observed afresh."""
    inputs, counts = np.unique(training.inputs, return_counts=True)
    if np.count_nonzero(counts == 1) < _NEARLY_ALL * counts.sum():  # so inputs alone do not tell a row
        return matched
    changed = ~matched & np.isin(rows.inputs, inputs) & ~np.isin(rows.inputs, rows.inputs[matched])
    shares = np.unique(training.targets, return_counts=True)[1] / len(training.targets)
    agreement = float(shares @ shares)  # the chance that two unrelated targets are equal
    known = int(np.count_nonzero(matched | changed))
    if np.count_nonzero(changed) <= max(_FEW_CORRECTIONS * known * (1 - agreement), 1):
        return np.asarray(matched | changed)
    return matched if np.count_nonzero(matched) * _FEW_CORRECTIONS > known * agreement else None
