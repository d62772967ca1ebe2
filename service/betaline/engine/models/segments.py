"""The fits of a model that has one for each group, and which of them a row belongs to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Frame, Input, Label, level_name
from betaline.engine.fitting.batched import Batch
from betaline.engine.fitting.estimate import Estimate
from betaline.engine.formula.design import Design
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.errors import Notice, quoted

_SPAN = 4096


def group_keys(columns: Sequence[Input], frame: Frame) -> Ints:
    """Each row's place in the table that crosses the columns' levels; −1 where one is missing or unknown."""
    first, *others = columns
    keys = frame.categories[first.name].recode(first.positions).astype(np.int64)
    for column in others:
        codes = frame.categories[column.name].recode(column.positions)
        keys = np.where((keys < 0) | (codes < 0), -1, keys * len(column.positions) + codes)
    return keys


def rows_by_group(groups: Ints, rows: Ints) -> Iterator[tuple[int, Ints]]:
    """Each group that any of these `rows` has, with its own among them, in order."""
    rows = rows[np.argsort(groups[rows], kind="stable")]
    for own in np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1) if len(rows) else ():
        yield int(groups[own[0]]), own


def frame_of_rows(frame: Frame, rows: Ints, lags: Sequence[int]) -> tuple[Frame, Ints]:
    """A frame in which only these sorted rows count, with the history that they need; and their places in it."""
    taken, places = frame.with_history(rows, lags)
    eligible = np.zeros(taken.rows, dtype=bool)
    eligible[places] = True
    timeline = taken.timeline if lags or frame.timeline is None else frame.timeline.among(rows)
    return Frame(taken.rows, taken.numbers, taken.categories, eligible=eligible, timeline=timeline), places


@dataclass(frozen=True)
class Segments:
    """Groups are numbered in the order of their `keys`, and have so many `rows`.

    A group's fit is in the `batch`, or among the `singles` with its warnings, or else it has one of the `failures`.
    """

    columns: tuple[Input, ...]
    keys: Ints
    rows: Ints
    batch: Batch | None
    singles: Mapping[int, Estimate]
    failures: Mapping[int, Notice]

    @property
    def count(self) -> int:
        return len(self.keys)

    @cached_property
    def places(self) -> Ints:
        """Each group's place in the batch, or −1. A last entry answers for the group −1, here and in what follows."""
        places = np.full(self.count + 1, -1)
        if self.batch is not None:
            places[self.batch.groups] = np.arange(len(self.batch.groups))
        return places

    @cached_property
    def is_fitted(self) -> Bools:
        return ~self._marked([*self.failures, -1])

    @cached_property
    def has_dependencies(self) -> Bools:
        return self._marked(group for group, each in self.singles.items() if each.dependencies is not None)

    @cached_property
    def is_separated(self) -> Bools:
        return self._marked(group for group, each in self.singles.items() if each.separating_directions is not None)

    def _marked(self, groups: Iterable[int]) -> Bools:
        marks = np.zeros(self.count + 1, dtype=bool)
        marks[list(groups)] = True
        return marks

    @cached_property
    def smearing(self) -> Floats:
        return self.statistic("smearing")

    def statistic(self, name: str) -> Floats:
        """Of each group, and NaN where it has none."""
        values = np.full(self.count + 1, np.nan)
        if self.batch is not None and name in self.batch.statistics:
            values[self.batch.groups] = self.batch.statistics[name]
        for group, estimate in self.singles.items():
            values[group] = (
                (estimate.smearing or np.nan) if name == "smearing" else estimate.statistics.get(name, np.nan)
            )
        return values

    def labels(self, groups: Ints) -> list[list[Label]]:
        """For each column, its value in each of these groups."""
        codes = np.unravel_index(self.keys[groups], [len(column.positions) for column in self.columns])
        pairs = zip(self.columns, codes, strict=True)
        return [[(column.levels or ())[code] for code in its.tolist()] for column, its in pairs]

    def names(self, groups: Ints) -> list[Label]:
        """The value of the one column, or those of several joined by colons."""
        labels = self.labels(groups)
        return (
            labels[0] if len(labels) == 1 else [":".join(map(level_name, each)) for each in zip(*labels, strict=True)]
        )

    def name(self, group: int) -> str:
        return quoted(self.names(np.array([group]))[0])

    def of(self, frame: Frame) -> Ints:
        """Each row's group; −1 where the training rows had no such one."""
        keys = group_keys(self.columns, frame)
        if self.keys[-1] == self.count - 1 and len(self.columns) == 1 and self.count == len(self.columns[0].positions):
            return keys
        found = np.minimum(np.searchsorted(self.keys, keys), self.count - 1)
        return np.where(self.keys[found] == keys, found, -1)

    def scores(self, design: Design, outputs: int) -> Floats:
        """(outputs, rows), before any offset, and NaN in a row whose group has no fit."""
        groups = self.of(design.frame)
        scores = np.full((outputs, len(groups)), np.nan)
        places = self.places[groups]
        if self.batch is not None:
            for start in range(0, len(groups), _SPAN):
                span = slice(start, min(start + _SPAN, len(groups)))
                products = design.matrix(span).to_dense() * self.batch.coefficients[places[span]].T
                # Added in order, so that a row's score does not depend on the rows beside it.
                scores[0, span] = np.where(places[span] < 0, np.nan, np.add.accumulate(products)[-1])
        if self.singles:
            for group, rows in rows_by_group(groups, np.flatnonzero((places < 0) & self.is_fitted[groups])):
                for start in range(0, len(rows), _SPAN):
                    some = rows[start : start + _SPAN]
                    scores[:, some] = self.singles[group].predictor.scores(design, some)
        return scores

    def problems(self, groups: Ints) -> list[RowProblem]:
        """Of the rows whose group has no fit."""
        lacking = ~self.is_fitted[groups]
        if not np.count_nonzero(lacking):
            return []

        def unfitted(row: int) -> str:
            return f"the group {self.name(groups[row])} has no fit ({self.failures[int(groups[row])].code})"

        column = self.columns[-1].name
        unseen = "training never saw these values of the `by` columns together"
        return [
            RowProblem("unknown_level", column, groups < 0, lambda _: unseen),
            RowProblem("group_not_fitted", column, lacking & (groups >= 0), unfitted, "The model's `groups` say why."),
        ]

    def faults(self, width: int) -> Iterator[str]:
        """What keeps imported groups from holding together, their single estimates aside."""
        keys, batch = self.keys, self.batch
        cells = prod(len(column.positions) for column in self.columns)
        if (
            keys.ndim != 1
            or not len(keys)
            or keys[0] < 0
            or not keys[-1] < cells <= 2**53
            or (np.diff(keys) <= 0).any()
        ):
            yield "the groups' `levels` must rise, and lie within those of the inputs"
        elif self.rows.shape != keys.shape or (self.rows < 1).any():
            yield "each group needs its number of `rows`"
        elif batch is not None and (batch.groups.ndim != 1 or not len(batch.groups)):
            yield "the `batch` needs its groups"
        elif sorted([*self.singles, *self.failures, *(batch.groups.tolist() if batch else ())]) != [*range(len(keys))]:
            yield "each group needs exactly one fit or failure"
        elif len(self.failures) == len(keys):
            yield "no group has a fit"
        elif batch is not None:
            yield from batch.faults(width)
