"""Actual against expected: by tenths of the prediction, along the ordered Lorenz curve, and by a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from betaline.engine.data.frame import Categorical, level_name, levels_in_order
from betaline.engine.diagnostics.ranking import Ranking, area_under, outline, steps_reaching
from betaline.engine.numerics.arrays import Floats, Ints, ratio
from betaline.errors import invalid, quoted

MAX_GROUPS = 1000
_CURVE_POINTS = 400


@dataclass(frozen=True)
class Totals:
    """For each group: its rows, and the sums Σ w e, Σ w y and Σ w μ, with weights w and exposures e (or 1)."""

    n: Ints
    weight: Floats
    actual: Floats
    expected: Floats

    @property
    def ratio(self) -> Floats:
        """Actual ÷ expected."""
        return self.actual / np.where(self.expected == 0, np.nan, self.expected)


@dataclass(frozen=True)
class Lift:
    """`tenths` run from the highest prediction down.

    `curve`, (2, points), is the share of the actual total against the share of the weight, in the same order. With A
    the area under all of it, `gini` = 2A − 1 is the ordered Lorenz index of Frees, Meyers and Cummings. Shares need a
    target that is a count or an amount: without one, `curve` is None and the others are NaN.
    """

    tenths: Totals
    share_captured: Floats
    curve: Floats | None
    gini: float


def lift_of_rows(rates: Floats, weights: Floats, actual: Floats, *, are_amounts: bool) -> Lift:
    """From each row's predicted rate, and its terms w e and w y: all (rows,)."""
    ranking = Ranking.of(rates)
    rates = ranking.at_steps(rates)  # which frees the rows' own
    return lift(ranking, rates, ranking.running(weights), ranking.running(actual), are_amounts=are_amounts)


def lift(
    ranking: Ranking, rates: Floats, weight: Floats, actual: Floats, *, are_amounts: bool, copies: int = 1
) -> Lift:
    """`rates` are the ranking's predictions for a unit of weight, and the others its running sums: (steps + 1,).

    The kth tenth ends with the step at which the weight reaches k / 10 of the total. So tied rows stay together, and
    large ties leave fewer than ten groups. Each of the caller's rows is ranked as so many `copies`.
    """
    ends = np.unique(np.append(steps_reaching(weight, np.arange(1, 10) / 10), len(weight) - 1))
    edges = np.append(0, ends)
    expected = [np.diff(weight[start : end + 1]) @ rates[start + 1 : end + 1] for start, end in pairwise(edges)]
    tenths = Totals(
        np.diff(ranking.rows_down_to(ends), prepend=0) // copies,
        np.diff(weight[edges]),
        np.diff(actual[edges]),
        np.array(expected),
    )
    if not (are_amounts and actual[-1] > 0):
        return Lift(tenths, np.full(len(ends), np.nan), None, np.nan)
    shown = outline(weight, actual, _CURVE_POINTS)
    curve = np.stack([weight[shown] / weight[-1], actual[shown] / actual[-1]])
    gini = 2 * ratio(area_under(actual, weight), actual[-1] * weight[-1]) - 1
    return Lift(tenths, actual[ends] / actual[-1], curve, gini)


@dataclass(frozen=True)
class Grouping:
    """A column to group by, with its label in each row of a frame."""

    column: str
    labels: Categorical


@dataclass(frozen=True)
class Groups:
    """The sums of `Totals` for each value of a column, where None is a missing value. Those of partitions add up."""

    column: str
    sums: Mapping[str | None, Floats] = field(default_factory=dict)
    order: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._check_count(self.column, len(self.sums.keys() - {None}))

    @staticmethod
    def _check_count(column: str, values: int) -> None:
        if values > MAX_GROUPS:
            detail = f"{quoted(column)} has more than {MAX_GROUPS:,} values. Give `by` a column that bands them."
            raise invalid("too_many_groups", detail, field="by", column=column)

    @classmethod
    def of(cls, column: str, labels: Categorical, weight: Floats, actual: Floats, expected: Floats) -> "Groups":
        """From each row's label and its terms of the three sums."""
        codes = labels.codes + 1
        sums = np.stack([np.bincount(codes, terms) for terms in (None, weight, actual, expected)], axis=1)
        by_name: dict[str | None, Floats] = {}
        for code in np.flatnonzero(sums[:, 0]).tolist():
            name = level_name(labels.labels[code - 1]) if code else None
            by_name[name] = by_name.get(name, 0) + sums[code]
            cls._check_count(column, len(by_name) - (None in by_name))
        return cls(column, by_name, labels.order)

    def __add__(self, other: "Groups") -> "Groups":
        more = {name: self.sums.get(name, 0) + sums for name, sums in other.sums.items()}
        return Groups(self.column, {**self.sums, **more}, other.order)

    @property
    def names(self) -> list[str | None]:
        """In the order of levels, with missing values last."""
        present = map(str, levels_in_order((name for name in self.sums if name is not None), self.order))
        return [*present, *[None] * (None in self.sums)]

    @property
    def totals(self) -> Totals:
        n, weight, actual, expected = np.array([self.sums[name] for name in self.names]).T
        return Totals(n.astype(int), weight, actual, expected)
