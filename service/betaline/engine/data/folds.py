"""Seeded folds for cross-validation. A row's fold can be worked out without the other rows at hand."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.numerics.arrays import Floats, Ints, RowIndex
from betaline.errors import invalid


@dataclass(frozen=True)
class Folds:
    """Rows are divided into groups: shuffled, and stratified by class.

    `classes` is 0 for a numeric target. Groups that are `in_time` are consecutive spans, as `KeyedFolds` makes.
    """

    count: int
    seed: int
    classes: int = 0
    in_time: bool = False

    @property
    def groups(self) -> int:
        return self.count + self.in_time

    @property
    def splits(self) -> list[tuple[list[int], int]]:
        """The groups to train on, and the group to test on. In time, that is predicted from those before it."""
        if self.in_time:
            return [(list(range(test)), test) for test in range(1, self.groups)]
        return [([group for group in range(self.count) if group != test], test) for test in range(self.count)]

    def strata(self, y: Floats) -> Ints:
        """Each row's stratum, (rows,): its class, or 0 where folds are not stratified."""
        return y.astype(np.intp) if self.classes else np.zeros(len(y), np.intp)

    def sizes(self, y: Floats) -> Ints:
        """The number of rows in each stratum."""
        return np.bincount(self.strata(y), minlength=max(self.classes, 1))

    def check(self, rows: int) -> None:
        if rows < self.groups:
            detail = f"Cross-validation with {self.count} folds needs more than {rows} rows."
            raise invalid("too_few_rows", f"{detail} Lower `folds`, or give `penalty`.", field="folds")

    def rows_in(self, groups: Sequence[int], rows: int) -> int:
        """How many of all the `rows` these groups hold."""
        return sum(len(range(group, rows, self.count)) for group in groups)

    def assign(self, y: Floats, frame: Frame, positions: RowIndex) -> Ints:
        """The group of each of all the rows. They have the targets `y`, and stand at these `positions` of the frame."""
        self.check(len(y))
        sizes = self.sizes(y)
        return self.assign_partition(y, frame, positions, np.zeros_like(sizes), sizes)

    def assign_partition(self, y: Floats, frame: Frame, positions: RowIndex, before: Ints, totals: Ints) -> Ints:
        """The groups of some consecutive rows, given each stratum's size in the rows `before` them and in all."""
        strata = self.strata(y)
        starts = np.cumsum(totals) - totals
        groups = np.empty(len(y), np.intp)
        for stratum in np.unique(strata).tolist():
            members = np.flatnonzero(strata == stratum)
            keys = np.random.default_rng([self.seed, stratum]).integers(2**64, size=6, dtype=np.uint64)
            places = _shuffled(before[stratum] + np.arange(len(members)), int(totals[stratum]), keys)
            groups[members] = (starts[stratum] + places) % self.count
        return groups


@dataclass(frozen=True, kw_only=True, eq=False)
class KeyedFolds(Folds):
    """A row's group follows from its key: its time if `in_time`, and otherwise its labels in the `columns`.

    Keys from each of the sorted `starts` up to the next are in the group `of_key`. `rows` counts each group's rows.
    """

    starts: Floats | Ints
    of_key: Ints
    rows: Ints
    columns: tuple[str, ...] = ()

    @staticmethod
    def times_of(frame: Frame) -> Floats:
        """Without a column of times, a row's place in its series stands in."""
        timeline = frame.timeline
        if timeline is None:
            return np.arange(frame.rows, dtype=float)
        return timeline.periods.astype(float) if timeline.times is None else timeline.times

    def rows_in(self, groups: Sequence[int], rows: int) -> int:
        return int(self.rows[list(groups)].sum())

    def assign_partition(self, y: Floats, frame: Frame, positions: RowIndex, before: Ints, totals: Ints) -> Ints:
        keys = self.times_of(frame) if self.in_time else group_keys(frame, self.columns)
        return self.of_key[np.searchsorted(self.starts, keys[positions], side="right") - 1]


def group_keys(frame: Frame, columns: Sequence[str]) -> Ints:
    """64 bits for each row's labels in these columns, which are the same in any partition: (rows,)."""
    keys: Ints = np.zeros(frame.rows, dtype=np.uint64)
    for name in columns:
        column = frame.categories[name]
        keys = mixed(keys + np.append(column.fingerprints, np.uint64(0))[column.codes])
    return keys


def mixed(bits: Ints) -> Ints:
    """A one-to-one scramble of unsigned 64-bit numbers."""
    bits = bits * 0x9E3779B97F4A7C15
    return np.asarray((bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9)


def _shuffled(ranks: Ints, size: int, keys: Ints) -> Ints:
    """Where a random permutation of range(size) sends these: a Feistel network, rerun for any past the end."""
    half = max((size - 1).bit_length() + 1, 4) // 2
    places = ranks.astype(np.uint64)
    outside = np.arange(len(ranks))
    while len(outside):
        left = places[outside] >> half
        right = places[outside] & (2**half - 1)
        for key in keys:
            left, right = right, left ^ (mixed(right + key) >> (64 - half))
        places[outside] = left << half | right
        outside = outside[places[outside] >= size]
    return places.astype(np.intp)
