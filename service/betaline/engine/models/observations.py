"""Rows with a known target, ready for a fit or for evaluating one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.data.memory import MemorySource
from betaline.engine.formula.design import ColumnPlan, Design
from betaline.engine.formula.syntax import Symbol, source_of
from betaline.engine.formula.variables import bind_to_frame, column_uses, lags_in
from betaline.engine.models.model import Classes, Model, RowCounts
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.row_checks import (
    invalid_exposures,
    missing_values,
    out_of_bounds,
    problem_rows,
    refuse,
    term_problems,
    total_offset,
    undefined_terms,
    unknown_levels,
    unplaced_rows,
    warnings_of,
)
from betaline.engine.models.targets import encode_target, trials_of
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.errors import Notice, invalid, quoted


@dataclass(frozen=True)
class Completeness:
    """`incomplete` rows lack a value; `missing` counts them by column. `filtered` is None without a filter.

    `in_terms` says of each column that the terms read whether it holds numbers.
    """

    rows: int
    used: int
    incomplete: int
    missing: Counter[str]
    in_terms: Mapping[str, bool]
    filtered: int | None = None
    after_gaps: int = 0  # rows that have no lag, because their series lacks a period
    unfitted: int = 0  # rows at a level of an absorbed effect that the fit left out
    unexposed: int = 0  # rows with an exposure of 0 and a target of 0

    def __add__(self, other: "Completeness") -> "Completeness":
        return Completeness(
            self.rows + other.rows,
            self.used + other.used,
            self.incomplete + other.incomplete,
            self.missing + other.missing,
            self.in_terms,
            None if self.filtered is None else self.filtered + (other.filtered or 0),
            self.after_gaps + other.after_gaps,
            self.unfitted + other.unfitted,
            self.unexposed + other.unexposed,
        )

    @property
    def counts(self) -> RowCounts:
        return RowCounts(self.used, self._chosen - self.used, self.filtered)

    @property
    def _chosen(self) -> int:
        return self.rows - (self.filtered or 0)

    def check(self) -> None:
        if not self._chosen:
            raise invalid("no_rows", f"`where` is true of none of the {self.rows} rows.", field="where")
        if not self.used and self.unfitted:
            raise invalid("no_rows", "The fit has no estimate of any of these rows' levels.", field="data")
        if not self.used:
            reason = (
                f"Values are missing: {self._by_column}."
                if self._by_column
                else "Each has a weight or an exposure of 0, or its series lacks the earlier periods that lag() reads."
            )
            raise invalid("no_rows", f"None of the {self._chosen} rows can be used. {reason}", field="data")

    def notices(self) -> tuple[Notice, ...]:
        message = f"{self.incomplete} of {self._chosen} rows were left out for missing values: {self._by_column}."
        if imputable := [name for name in self._commonest if name in self.in_terms]:
            name = source_of(Symbol(imputable[0]))
            filled = f"impute({name})" if self.in_terms[imputable[0]] else f'impute({name}, "unknown")'
            message += f" A formula with {filled} keeps such rows."
        gaps = f"{self.after_gaps} row(s) were left out, as their series lacks an earlier period that lag() reads."
        counts = {Notice("rows_dropped", message): self.incomplete, Notice("series_gaps", gaps): self.after_gaps}
        unfitted = f"{self.unfitted} row(s) were left out, as the fit has no estimate for their level or group."
        counts[Notice("levels_not_fitted", unfitted)] = self.unfitted
        unexposed = f"{self.unexposed} row(s) were left out, as their exposure and their target are both 0."
        counts[Notice("no_exposure", unexposed)] = self.unexposed
        return tuple(notice for notice, count in counts.items() if count)

    @property
    def _commonest(self) -> list[str]:
        return sorted(+self.missing, key=lambda column: (-self.missing[column], column))[:20]

    @property
    def _by_column(self) -> str:
        return ", ".join(f"{self.missing[column]} in {quoted(column)}" for column in self._commonest)


@dataclass(frozen=True)
class Selection:
    """`weights` are of every row: those of the column `weights`, or a target's trials."""

    used: Bools
    completeness: Completeness
    weights: Floats | None = None


@dataclass(frozen=True)
class Observations:
    design: Design
    source: MemorySource
    selection: Selection
    notices: tuple[Notice, ...] = ()

    @property
    def positions(self) -> Ints:
        """Where the rows in use stand in the caller's table, from 0."""
        return np.flatnonzero(self.selection.used)


def select_rows(recipe: Recipe, frame: Frame, learnt: Mapping[str, Any] | None = None) -> Selection:
    """Leave out rows that are not eligible, lack a value, have no weight or exposure, or only serve as history.

    What a fitted model has `learnt` may make it take fewer missing values than its formula could.
    """
    roles = recipe.roles
    specification = recipe.specification
    variables = [specification.target, *specification.right_side]
    uses = column_uses(variables)
    transforms = bind_to_frame(variables, frame, learnt)
    unplaced = unplaced_rows(frame)
    missing = [*missing_values(frame, transforms, roles.columns), *unplaced]
    candidates = np.ones(frame.rows, dtype=bool) if frame.eligible is None else frame.eligible.copy()
    after_gaps = 0
    if lags := lags_in(variables):
        if frame.timeline is not None:
            after_gaps = int(np.count_nonzero(candidates & frame.timeline.follow_a_gap(lags)))
        candidates &= frame.has_history(lags) | problem_rows(unplaced, frame.rows)
    if recipe.missing == "error":
        refuse(missing, candidates, "Fill it in, use impute() in the formula, or set missing=drop.")
    problems = []
    incomplete = problem_rows(missing, frame.rows) & candidates
    used = candidates & ~incomplete
    weights = trials_of(transforms[0], frame, used)
    if roles.weights is not None:
        weights = frame.numbers[roles.weights]
        problems.append(out_of_bounds(frame, roles.weights, weights < 0, "a weight must be 0 or more"))
        weights = weights if recipe.weight_unit == 1 else weights / recipe.weight_unit
    if weights is not None:
        used &= weights != 0
    refuse(problems, True if frame.eligible is None else frame.eligible)
    refuse([unknown_levels(frame, use.name, use.levels) for use in uses if use.levels is not None], used)
    by_column: Counter[str] = Counter()
    for column in {problem.column: None for problem in missing}:
        in_column = [problem for problem in missing if problem.column == column]
        by_column[column] = int((problem_rows(in_column, frame.rows) & candidates).sum())
    completeness = Completeness(
        frame.rows,
        int(np.count_nonzero(used)),
        int(np.count_nonzero(incomplete)),
        by_column,
        {name: name in frame.numbers for name in specification.columns},
        None if frame.eligible is None else frame.rows - int(np.count_nonzero(frame.eligible)),
        after_gaps,
    )
    selection = without_unexposed(Selection(used, completeness, weights), recipe, frame)
    advice = "A row with an exposure of 0 is left out only if its target is 0 too."
    refuse(invalid_exposures(frame, roles), selection.used, advice)
    return selection


def without_unexposed(selection: Selection, recipe: Recipe, frame: Frame) -> Selection:
    """Without the rows whose exposure and target are both 0, which every model fits exactly."""
    name = recipe.roles.exposure
    if name is None or name not in frame.numbers or not (is_zero := frame.numbers[name] == 0).any():
        return selection
    target = bind_to_frame([recipe.specification.target], frame)[0]
    if target.learns:
        return selection
    unexposed = selection.used & is_zero & (target.evaluate(frame) == 0)
    count = int(np.count_nonzero(unexposed))
    completeness = replace(selection.completeness, used=selection.completeness.used - count, unexposed=count)
    return replace(selection, used=selection.used & ~unexposed, completeness=completeness)


def at_fitted_levels(model: Model, frame: Frame, selection: Selection) -> Selection:
    """Without the rows at levels of absorbed effects that the fit left out, such as those of one row.

    Under `by`, those are the rows of the groups that have no fit.
    """
    if model.segments is not None:
        groups = model.segments.of(frame)
        unfitted = selection.used & (groups >= 0) & ~model.segments.is_fitted[groups]
    elif model.estimate.absorbed is not None:
        unfitted = selection.used & model.estimate.absorbed.left_out(Design(model.plan, frame, ()))
    else:
        return selection
    count = int(np.count_nonzero(unfitted))
    completeness = replace(selection.completeness, used=selection.completeness.used - count, unfitted=count)
    return replace(selection, used=selection.used & ~unfitted, completeness=completeness)


def observe(
    recipe: Recipe, plan: ColumnPlan, classes: Classes | None, frame: Frame, selection: Selection
) -> Observations:
    """The selected rows as a source of blocks: design, target, weights, offset and clusters. Refuses invalid rows."""
    encoding = plan.encoding
    used = selection.used
    refused, doubtful = term_problems(encoding.transforms.values(), frame)
    refuse(refused, used)
    design = Design(plan, frame)
    refuse(undefined_terms(design), used)
    groups = [name for name in recipe.clusters if name in frame.categories]  # rows for an evaluation need none
    refuse(missing_values(frame, columns=groups), used)
    source = MemorySource(
        design,
        encoding.width,
        plan.dense_at,
        encoding.intercept,
        encode_target(recipe, encoding, frame, used, classes),
        selection.weights,
        total_offset(frame, recipe.roles, encoding),
        None if used.all() else np.flatnonzero(used),
        in_place=design.in_place,
        groups={name: frame.categories[name] for name in groups},
        frame=frame,
    )
    return Observations(design, source, selection, tuple(warnings_of(doubtful, used)))
