"""Rows with a known target, ready for a fit or for judging one."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.data.memory import MemorySource
from betaline.engine.formula.design import ColumnPlan, Design
from betaline.engine.formula.variables import column_uses
from betaline.engine.models.model import Classes, RowCounts
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.screening import (
    flawed_rows,
    invalid_exposures,
    missing_values,
    out_of_bounds,
    refuse,
    total_offset,
    undefined_terms,
    unknown_levels,
)
from betaline.engine.models.targets import encode_target
from betaline.engine.numerics.arrays import Bools, Ints
from betaline.errors import Notice, invalid, quoted


@dataclass(frozen=True)
class Completeness:
    """`incomplete` rows lack a value; `missing` counts them by column."""

    rows: int
    used: int
    incomplete: int
    missing: Counter[str]

    def __add__(self, other: "Completeness") -> "Completeness":
        return Completeness(
            self.rows + other.rows,
            self.used + other.used,
            self.incomplete + other.incomplete,
            self.missing + other.missing,
        )

    @property
    def counts(self) -> RowCounts:
        return RowCounts(self.used, self.rows - self.used)

    def check(self) -> None:
        if not self.used:
            reason = (
                f"Values are missing: {self._by_column}."
                if self._by_column
                else "Each has a weight of 0 or lacks earlier rows."
            )
            raise invalid("no_rows", f"None of the {self.rows} rows can be used. {reason}", field="data")

    def notices(self) -> tuple[Notice, ...]:
        message = f"{self.incomplete} of {self.rows} rows were left out for missing values: {self._by_column}."
        return (Notice("rows_dropped", message),) if self.incomplete else ()

    @property
    def _by_column(self) -> str:
        commonest = sorted((+self.missing).items(), key=lambda item: (-item[1], item[0]))[:20]
        return ", ".join(f"{count} in {quoted(column)}" for column, count in commonest)


@dataclass(frozen=True)
class Selection:
    used: Bools
    completeness: Completeness


@dataclass(frozen=True)
class Observations:
    design: Design
    source: MemorySource
    selection: Selection

    @property
    def positions(self) -> Ints:
        """Where the rows in use stand in the caller's table, from 0."""
        return np.flatnonzero(self.selection.used)


def select_rows(recipe: Recipe, frame: Frame) -> Selection:
    """Leave out rows with a missing value, rows of no weight, and those that only serve as history."""
    roles = recipe.roles
    uses = column_uses([recipe.specification.target, *recipe.specification.variables])
    needed = [*((use.name, use.lag) for use in uses), *((name, 0) for name in roles.columns)]
    missing = missing_values(frame, list(dict.fromkeys(needed)))
    candidates = np.ones(frame.rows, dtype=bool) if frame.eligible is None else frame.eligible.copy()
    candidates[: max(lag for _, lag in needed)] = False
    if recipe.missing == "error":
        refuse(missing, candidates, "Fill it in, or set missing=drop.")
    flaws = invalid_exposures(frame, roles)
    incomplete = flawed_rows(missing, frame.rows) & candidates
    used = candidates & ~incomplete
    if roles.weights is not None:
        weights = frame.numbers[roles.weights]
        flaws.append(out_of_bounds(frame, roles.weights, weights < 0, "a weight must be 0 or more"))
        used &= weights != 0
    refuse(flaws)
    refuse([unknown_levels(frame, use.name, use.levels) for use in uses if use.levels is not None], used)
    by_column: Counter[str] = Counter()
    for column in {flaw.column: None for flaw in missing}:
        in_column = [flaw for flaw in missing if flaw.column == column]
        by_column[column] = int((flawed_rows(in_column, frame.rows) & candidates).sum())
    completeness = Completeness(frame.rows, int(np.count_nonzero(used)), int(np.count_nonzero(incomplete)), by_column)
    return Selection(used, completeness)


def observe(
    recipe: Recipe, plan: ColumnPlan, classes: Classes | None, frame: Frame, selection: Selection
) -> Observations:
    encoding, used = plan.encoding, selection.used
    with_levels = [column for column in encoding.inputs if column.levels is not None]
    refuse([unknown_levels(frame, column.name, column.levels or ()) for column in with_levels], used)
    design = Design(plan, frame)
    refuse(undefined_terms(design), used)
    groups = [name for name in recipe.covariance.groups if name in frame.categories]  # rows to judge by need none
    refuse(missing_values(frame, [(name, 0) for name in groups]), used)
    source = MemorySource(
        design,
        encoding.width,
        plan.dense_at,
        encoding.intercept,
        encode_target(recipe, encoding, frame, used, classes),
        None if recipe.roles.weights is None else frame.numbers[recipe.roles.weights],
        total_offset(frame, recipe.roles),
        None if used.all() else np.flatnonzero(used),
        in_place=design.in_place,
        groups={name: frame.categories[name] for name in groups},
    )
    return Observations(design, source, selection)
