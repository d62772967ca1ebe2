"""Seeded folds for cross-validation."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.arrays import Floats, Ints
from betaline.errors import invalid


@dataclass(frozen=True)
class Folds:
    """`groups` partition the rows. Each split names the groups to train on and the group to test on."""

    groups: list[Ints]
    splits: list[tuple[list[int], int]]

    def rows_of(self, groups: list[int]) -> Ints:
        return np.sort(np.concatenate([self.groups[group] for group in groups]))


def make_folds(rows: int, count: int, seed: int, strata: Floats | None = None, *, in_time: bool = False) -> Folds:
    """Shuffled and stratified; or, `in_time`, consecutive stretches, each predicted from those before it."""
    if rows < count + in_time:
        detail = f"Cross-validation with {count} folds needs more than {rows} rows. Lower `folds`, or give `penalty`."
        raise invalid("too_few_rows", detail, field="folds")
    if in_time:
        groups: list[Ints] = list(np.array_split(np.arange(rows), count + 1))
        return Folds(groups, [(list(range(test)), test) for test in range(1, count + 1)])
    order = np.random.default_rng(seed).permutation(rows)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    groups = [np.sort(order[fold::count]) for fold in range(count)]
    return Folds(groups, [([group for group in range(count) if group != test], test) for test in range(count)])
