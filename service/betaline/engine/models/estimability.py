"""Where columns depended on each other in training, a new row that breaks the dependency has no prediction.

Its prediction would rest on which term was left out, which the training rows had no say in.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from betaline.engine.fitting.separation import condensed
from betaline.engine.formula.design import Design
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.syntax import columns_of
from betaline.engine.models.model import Model, row_spans
from betaline.engine.models.segments import rows_by_group
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.numerics.matrix import Matrix
from betaline.errors import quoted

_TOLERANCE = 1e-6  # of the size of what cancels; single precision stays within it


@dataclass(frozen=True)
class Dependencies:
    """A row x of design columns holds to a pattern d, with its level c and slack s, if |dᵀx − c| ≤ aᵀ|x| + s.

    `patterns` and their `allowances` a are (patterns, width). A few mixtures stand for any number of dependencies.
    """

    patterns: Floats
    levels: Floats
    allowances: Floats
    slacks: Floats

    @classmethod
    def of(cls, model: Model) -> "Dependencies | None":
        estimate = model.estimate
        if estimate.dependencies is None or estimate.center is None or not len(estimate.dependencies):
            return None
        sizes = _sizes(model)
        shares = np.abs(estimate.dependencies) * np.where(sizes > 0, sizes, 1)
        totals = np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
        patterns = condensed(np.where(shares > 1e-12 * totals, estimate.dependencies, 0) / totals)
        allowances = _TOLERANCE * np.abs(patterns)
        return cls(patterns, patterns @ estimate.center, allowances, allowances @ sizes)

    def broken_by(self, x: Matrix, explained: Floats | None = None) -> Bools:
        """Marks the rows that do not hold to them. `explained` is the part of x that absorbed effects account for."""
        expected = self.levels[:, None] + (0 if explained is None else self.patterns @ explained)
        misses = np.abs(x.times(self.patterns) - expected)
        return np.asarray((misses > abs(x).times(self.allowances) + self.slacks[:, None]).any(axis=0))


def _sizes(model: Model) -> Floats:
    """About how large each column was in training."""
    estimate = model.estimate
    assert estimate.center is not None
    sizes: Floats = np.abs(estimate.center) + (0 if estimate.deviations is None else np.nan_to_num(estimate.deviations))
    sizes[: int(model.encoding.intercept)] = 1
    return sizes


def centered(model: Model, design: Design, rows: slice) -> Matrix:
    """The columns that the stored covariance and dependencies refer to."""
    estimate = model.estimate
    if estimate.absorbed is None:
        return design.matrix(rows, estimate.center)
    return estimate.absorbed.centered(design, rows, estimate.center)


def not_estimable(model: Model, design: Design, dependencies: Dependencies | None = None) -> list[RowProblem]:
    """The problems of the rows that the training rows say nothing of, if there are any."""
    if model.segments is not None:
        return _in_groups(model, design)
    effects = model.estimate.absorbed
    return [*(effects.problems(design) if effects else ()), *_broken_dependencies(model, design, dependencies)]


def _broken_dependencies(model: Model, design: Design, dependencies: Dependencies | None) -> list[RowProblem]:
    dependencies = dependencies or Dependencies.of(model)
    if dependencies is None or not model.encoding.inputs:
        return []
    parts = []
    for span in row_spans(design.frame.rows):
        explained = None if model.estimate.absorbed is None else model.estimate.absorbed.explained(design, span)
        parts.append(dependencies.broken_by(design.matrix(span), explained))
    return _problems(np.concatenate(parts), design, lambda _: model)


def _in_groups(model: Model, design: Design) -> list[RowProblem]:
    """Under `by`, a row needs its group to have a fit, and holds to that fit's dependencies."""
    segments = model.segments
    assert segments is not None
    groups = segments.of(design.frame)
    problems = segments.problems(groups)
    if not segments.singles:
        return problems
    broken = np.zeros(len(groups), dtype=bool)
    for group, rows in rows_by_group(groups, np.flatnonzero(segments.has_dependencies[groups])):
        if (dependencies := Dependencies.of(model.of_group(group))) is not None:
            for span in row_spans(len(rows)):
                broken[rows[span]] = dependencies.broken_by(design.matrix(rows[span]))
    return problems + _problems(broken, design, lambda row: model.of_group(int(groups[row])))


def _problems(rows: Bools, design: Design, model_of: Callable[[int], Model]) -> list[RowProblem]:
    if not rows.any():
        return []
    first = int(rows.argmax())
    column = _input_of(model_of(first), _broken_column(model_of(first), design, first))

    def describe(row: int) -> str:
        model = model_of(row)
        term = quoted(model.encoding.names[_broken_column(model, design, row)])
        return f"{term} was constant or followed from other terms in training, and has another value here"

    advice = "The training rows say nothing of such a row. Refit without the term that the `collinear` warning names."
    return [RowProblem("not_estimable", column, rows, describe, advice)]


def _broken_column(model: Model, design: Design, row: int) -> int:
    """Of the columns that were left out, the one whose dependency this row is furthest from."""
    estimate = model.estimate
    assert estimate.dependencies is not None
    x = centered(model, design, slice(row, row + 1)).to_dense()[:, 0]
    misses = np.abs(estimate.dependencies @ x) / (np.abs(estimate.dependencies) @ (np.abs(x) + _sizes(model)) + 1e-300)
    worst = np.abs(estimate.dependencies[np.nan_to_num(misses).argmax()])
    return int(np.where(np.isnan(estimate.coefficients[0]), worst, 0).argmax())


def _input_of(model: Model, column: int) -> str:
    terms = (term for term in model.encoding.terms if term.start <= column < term.columns.stop)
    names = (each.name for term in terms for part in term.parts for each in columns_of(part.variable))
    return next(names, model.encoding.inputs[0].name)
