"""Seeded folds for cross-validation. A row's fold can be worked out without the other rows at hand."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.errors import invalid


@dataclass(frozen=True)
class Folds:
    """Rows are divided into groups: shuffled and stratified by class or, `in_time`, as consecutive stretches.

    `classes` is 0 for a numeric target.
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
        return y.astype(np.intp) if self.classes and not self.in_time else np.zeros(len(y), np.intp)

    def sizes(self, y: Floats) -> Ints:
        """The number of rows in each stratum."""
        return np.bincount(self.strata(y), minlength=max(self.classes, 1))

    def check(self, rows: int) -> None:
        if rows < self.groups:
            detail = f"Cross-validation with {self.count} folds needs more than {rows} rows."
            raise invalid("too_few_rows", f"{detail} Lower `folds`, or give `penalty`.", field="folds")

    def assign(self, y: Floats) -> Ints:
        """Each row's group."""
        self.check(len(y))
        if self.in_time:
            return np.repeat(np.arange(self.groups), [len(rows) for rows in np.array_split(y, self.groups)])
        sizes = self.sizes(y)
        return self.assign_stretch(y, np.zeros_like(sizes), sizes)

    def assign_stretch(self, y: Floats, before: Ints, totals: Ints) -> Ints:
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


def _shuffled(ranks: Ints, size: int, keys: Ints) -> Ints:
    """Where a random permutation of range(size) sends these: a Feistel network, rerun for any past the end."""
    half = max((size - 1).bit_length() + 1, 4) // 2
    places = ranks.astype(np.uint64)
    outside = np.arange(len(ranks))
    while len(outside):
        left = places[outside] >> half
        right = places[outside] & (2**half - 1)
        for key in keys:
            mixed = (right + key) * 0x9E3779B97F4A7C15
            mixed = ((mixed ^ (mixed >> 29)) * 0xBF58476D1CE4E5B9) >> (64 - half)
            left, right = right, left ^ mixed
        places[outside] = left << half | right
        outside = outside[places[outside] >= size]
    return places.astype(np.intp)
