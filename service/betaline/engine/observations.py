"""Rows with a known target, ready for a fit or for judging one."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from betaline.engine.arrays import Bools, Ints
from betaline.engine.design.builder import Design, Layout
from betaline.engine.design.expressions import reads
from betaline.engine.design.frame import Frame
from betaline.engine.design.learning import calls_in
from betaline.engine.design.syntax import columns_of
from betaline.engine.model import Classes, Recipe, RowCounts
from betaline.engine.screening import (
    flawed_rows,
    invalid_exposures,
    missing_values,
    out_of_bounds,
    refuse,
    total_offset,
    undefined_terms,
    unknown_levels,
)
from betaline.engine.solvers.held import HeldSource
from betaline.engine.targets import encode_target
from betaline.errors import Notice, invalid, quoted


@dataclass(frozen=True)
class RowTally:
    """`incomplete` rows lack a value; `missing` counts them by column."""

    rows: int
    used: int
    incomplete: int
    missing: Counter[str]

    def __add__(self, other: "RowTally") -> "RowTally":
        return RowTally(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def counts(self) -> RowCounts:
        return RowCounts(self.used, self.rows - self.used)

    def notices(self) -> tuple[Notice, ...]:
        """Raises if no row is left."""
        commonest = sorted((+self.missing).items(), key=lambda item: (-item[1], item[0]))[:20]
        counted = ", ".join(f"{count} in {quoted(column)}" for column, count in commonest)
        if not self.used:
            reason = f"Values are missing: {counted}." if counted else "Each has a weight of 0 or lacks earlier rows."
            raise invalid("no_rows", f"None of the {self.rows} rows can be used. {reason}", field="data")
        message = f"{self.incomplete} of {self.rows} rows were left out for missing values: {counted}."
        return (Notice("rows_dropped", message),) if self.incomplete else ()


@dataclass(frozen=True)
class Selection:
    used: Bools
    notices: tuple[Notice, ...]

    @property
    def counts(self) -> RowCounts:
        used = int(self.used.sum())
        return RowCounts(used, len(self.used) - used)


@dataclass(frozen=True)
class Observations:
    design: Design
    source: HeldSource
    selection: Selection

    @property
    def positions(self) -> Ints:
        """Where the rows in use stand in the caller's table, from 0."""
        return np.flatnonzero(self.selection.used)


def select_rows(recipe: Recipe, frame: Frame) -> Selection:
    used, tally = screen_rows(recipe, frame)
    return Selection(used, tally.notices())


def screen_rows(recipe: Recipe, frame: Frame) -> tuple[Bools, RowTally]:
    """Leave out rows with a missing value, rows of no weight, and those that only serve as history."""
    specification, roles = recipe.specification, recipe.roles
    variables = [specification.target, *specification.variables]
    needed = [*(read for variable in variables for read in reads(variable)), *((name, 0) for name in roles.columns)]
    missing = missing_values(frame, list(dict.fromkeys(needed)))
    candidates = np.arange(frame.rows) >= max(lag for _, lag in needed)
    if recipe.missing == "error":
        refuse(missing, candidates, "Fill it in, or set missing=drop.")
    flaws = invalid_exposures(frame, roles)
    used = candidates & ~flawed_rows(missing, frame.rows)
    if roles.weights is not None:
        weights = frame.numbers[roles.weights]
        flaws.append(out_of_bounds(frame, roles.weights, weights < 0, "a weight must be 0 or more"))
        used &= weights != 0
    refuse(flaws)
    ordinals = calls_in(variables, "ordinal")
    refuse([unknown_levels(frame, columns_of(call)[0].name, call.constants) for call in ordinals], used)
    by_column: Counter[str] = Counter()
    for column in {flaw.column: None for flaw in missing}:
        in_column = [flaw for flaw in missing if flaw.column == column]
        by_column[column] = int((flawed_rows(in_column, frame.rows) & candidates).sum())
    incomplete = int((flawed_rows(missing, frame.rows) & candidates).sum())
    return used, RowTally(frame.rows, int(used.sum()), incomplete, by_column)


def observe(
    recipe: Recipe, layout: Layout, classes: Classes | None, frame: Frame, selection: Selection
) -> Observations:
    encoding, used = layout.encoding, selection.used
    with_levels = [column for column in encoding.inputs if column.levels is not None]
    refuse([unknown_levels(frame, column.name, column.levels or ()) for column in with_levels], used)
    design = Design(layout, frame)
    refuse(undefined_terms(design), used)
    source = HeldSource(
        design,
        encoding.width,
        layout.dense_at,
        encoding.intercept,
        encode_target(recipe, frame, used, encoding.scalings, classes),
        None if recipe.roles.weights is None else frame.numbers[recipe.roles.weights],
        total_offset(frame, recipe.roles),
        None if used.all() else np.flatnonzero(used),
        in_place=design.in_place,
    )
    return Observations(design, source.shifted(), selection)
