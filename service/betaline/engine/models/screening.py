"""Find the rows that a model cannot use, and say why."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge

import numpy as np

from betaline.engine.data.frame import Frame, Label, level_positions
from betaline.engine.formula.design import Design
from betaline.engine.formula.syntax import Variable, columns_of, source_of
from betaline.engine.models.recipe import Roles
from betaline.engine.numerics.arrays import Bools, Floats, lagged
from betaline.errors import MAX_FAULTS, Fault, invalid_cells, listing, quoted


@dataclass(frozen=True)
class Flaw:
    """Rows that share a fault in one column."""

    code: str
    column: str
    rows: Bools
    describe: Callable[[int], str]

    def faults(self, among: Bools | bool) -> Iterator[Fault]:
        for row in np.flatnonzero(self.rows & among)[:MAX_FAULTS].tolist():
            yield Fault(self.describe(row), "data", self.column, row + 1)


def refuse(flaws: Sequence[Flaw], among: Bools | bool = True, advice: str = "") -> None:
    """Raise if any of the rows `among` has a flaw."""
    found = [flaw for flaw in flaws if (flaw.rows & among).any()]
    if found:
        first = min(found, key=lambda flaw: int((flaw.rows & among).argmax()))
        faults = merge(*(flaw.faults(among) for flaw in found), key=lambda fault: fault.row or 0)
        raise invalid_cells(first.code, faults, sum(int((flaw.rows & among).sum()) for flaw in found), advice)


def flawed_rows(flaws: Sequence[Flaw], rows: int) -> Bools:
    flawed = np.zeros(rows, dtype=bool)
    for flaw in flaws:
        flawed |= flaw.rows
    return flawed


def missing_values(frame: Frame, reads: Sequence[tuple[str, int]]) -> list[Flaw]:
    def flaw(column: str, lag: int) -> Flaw:
        message = f"the value {lag} row(s) earlier is missing" if lag else "the value is missing"
        return Flaw("missing_value", column, lagged(frame.missing(column), lag, False), lambda _: message)

    return [flaw(column, lag) for column, lag in reads if frame.has_missing(column)]


def unreadable_cells(frame: Frame, column: str) -> Flaw:
    cells = frame.unreadable[column]
    return Flaw(
        "not_a_number",
        column,
        cells.codes >= 0,
        lambda row: f"{quoted(cells.labels[cells.codes[row]])} is not a number",
    )


def unknown_levels(frame: Frame, column: str, levels: Sequence[Label], what: str = "level") -> Flaw:
    values = frame.categories[column]
    rows = (values.recode(level_positions(levels)) < 0) & (values.codes >= 0)

    def describe(row: int) -> str:
        return f"{quoted(values.labels[values.codes[row]])} is not a known {what} ({listing(levels)})"

    return Flaw("unknown_level", column, rows, describe)


def undefined_values(variable: Variable, values: Floats, frame: Frame) -> Flaw:
    column = columns_of(variable)[0].name

    def describe(row: int) -> str:
        at = f" at {frame.numbers[column][row]:g}" if column in frame.numbers else ""
        return f"{quoted(source_of(variable))} is not a finite number{at}"

    return Flaw("undefined_value", column, ~np.isfinite(values), describe)


def undefined_terms(design: Design) -> list[Flaw]:
    return [undefined_values(variable, values, design.frame) for variable, values in design.computed()]


def out_of_bounds(frame: Frame, column: str, wrong: Bools, rule: str) -> Flaw:
    return Flaw("invalid_value", column, wrong, lambda row: f"{rule}, not {frame.numbers[column][row]:g}")


def invalid_exposures(frame: Frame, roles: Roles) -> list[Flaw]:
    if roles.exposure is None:
        return []
    return [out_of_bounds(frame, roles.exposure, frame.numbers[roles.exposure] <= 0, "an exposure must be above 0")]


def total_offset(frame: Frame, roles: Roles) -> Floats | None:
    offset = None if roles.offset is None else frame.numbers[roles.offset]
    if roles.exposure is None:
        return offset
    exposure = np.log(frame.numbers[roles.exposure])
    return exposure if offset is None else offset + exposure
