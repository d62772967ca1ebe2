"""Find the rows that a model cannot use, and say why."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from heapq import merge

import numpy as np

from betaline.engine.data.frame import Frame, Label
from betaline.engine.formula.design import Design
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.row_problems import MissingRows, RowProblem, undefined_rows, unknown_labels
from betaline.engine.formula.syntax import Variable
from betaline.engine.formula.transforms import Transform
from betaline.engine.models.recipe import Roles
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.errors import Notice, RowCountNotice, invalid_cells, quoted

_MOST_WARNINGS = 20


def refuse(problems: Sequence[RowProblem], among: Bools | bool = True, advice: str = "") -> None:
    """Raise if any of the rows `among` has a problem."""
    found = [problem for problem in problems if (problem.rows & among).any()]
    if found:
        first = min(found, key=lambda problem: int((problem.rows & among).argmax()))
        faults = merge(*(problem.faults(among) for problem in found), key=lambda fault: fault.row or 0)
        count = sum(int((problem.rows & among).sum()) for problem in found)
        raise invalid_cells(first.code, faults, count, f"{first.advice} {advice}".strip())


def warnings_of(problems: Sequence[RowProblem], among: Bools, rows_before: int = 0) -> list[Notice]:
    """The warnings about rows that are scored despite a problem."""
    notices: list[Notice] = []
    for problem in problems:
        if count := np.count_nonzero(rows := problem.rows & among):
            first = int(rows.argmax())
            place = f"In {count} row(s), the first being row {rows_before + first + 1}"
            message = f"{place}, column {quoted(problem.column)}: {problem.describe(first)}."
            notices.append(RowCountNotice(problem.code, message))
    return list(dict.fromkeys(notices))[:_MOST_WARNINGS]


def occurring(problems: Iterable[RowProblem]) -> list[RowProblem]:
    """Those that some row has."""
    return [problem for problem in problems if np.count_nonzero(problem.rows)]


def problem_rows(problems: Sequence[RowProblem], rows: int) -> Bools:
    """Marks the rows that have any of the problems: shape (rows,)."""
    affected = np.zeros(rows, dtype=bool)
    for problem in problems:
        affected |= problem.rows
    return affected


def missing_values(frame: Frame, transforms: Iterable[Transform] = (), columns: Iterable[str] = ()) -> list[RowProblem]:
    """Where one of the transforms, or of these plain columns, lacks a value: a problem for each column and lag."""
    absences = [absent for transform in transforms for absent in transform.missing_rows(frame)]
    absences += [MissingRows(name, frame.missing(name)) for name in columns if frame.has_missing(name)]
    merged: dict[tuple[str, int], Bools] = {}
    for absent in absences:
        merged[absent.column, absent.lag] = absent.rows | merged.get((absent.column, absent.lag), False)

    def problem(column: str, lag: int, rows: Bools) -> RowProblem:
        message = f"the value {lag} row(s) earlier is missing" if lag else "the value is missing"
        return RowProblem("missing_value", column, rows, lambda _: message)

    return [problem(column, lag, rows) for (column, lag), rows in merged.items()]


def unplaced_rows(frame: Frame) -> list[RowProblem]:
    """The rows that lack their time or their series."""
    missing = {} if frame.timeline is None else frame.timeline.missing
    return [RowProblem("missing_value", name, rows, lambda _: "the value is missing") for name, rows in missing.items()]


def term_problems(transforms: Iterable[Transform], frame: Frame) -> tuple[list[RowProblem], list[RowProblem]]:
    """The problems for which the terms refuse rows, each cell named once; and those that they only warn of."""
    found = occurring(problem for each in transforms for problem in (*each.problems(frame), *each.unplaced(frame)))
    errors = []
    named: dict[tuple[str, str], Bools] = {}
    for problem in found:
        if not problem.is_warning:
            earlier = named.get((problem.code, problem.column), np.zeros(frame.rows, dtype=bool))
            errors.append(replace(problem, rows=problem.rows & ~earlier))
            named[problem.code, problem.column] = earlier | problem.rows
    return errors, [problem for problem in found if problem.is_warning]


def unreadable_cells(frame: Frame, column: str) -> RowProblem:
    cells = frame.unreadable[column]
    return RowProblem(
        "not_a_number",
        column,
        cells.codes >= 0,
        lambda row: f"{quoted(cells.labels[cells.codes[row]])} is not a number",
    )


def unknown_levels(frame: Frame, column: str, levels: Sequence[Label]) -> RowProblem:
    return unknown_labels(column, frame.categories[column], levels)


def undefined_values(variable: Variable, values: Floats, frame: Frame) -> RowProblem:
    return undefined_rows(variable, ~np.isfinite(values), frame)


def undefined_terms(design: Design) -> list[RowProblem]:
    return [
        undefined_values(variable, values, design.frame)
        for variable, values in design.computed()
        if np.count_nonzero(np.isfinite(values)) < len(values)
    ]


def out_of_bounds(frame: Frame, column: str, wrong: Bools, rule: str) -> RowProblem:
    return RowProblem("invalid_value", column, wrong, lambda row: f"{rule}, not {frame.numbers[column][row]:g}")


def invalid_exposures(frame: Frame, roles: Roles) -> list[RowProblem]:
    if roles.exposure is None:
        return []
    return [out_of_bounds(frame, roles.exposure, frame.numbers[roles.exposure] <= 0, "an exposure must be above 0")]


def total_offset(frame: Frame, roles: Roles, encoding: Encoding) -> Floats | None:
    """The formula's offsets, the column `offset` and the logarithm of the exposure, added in that order."""
    numbers = frame.numbers
    parts = [offset.evaluate(frame) for offset in encoding.offsets]
    if roles.offset is not None:
        parts.append(numbers[roles.offset])
    if roles.exposure is not None:
        parts.append(np.log(numbers[roles.exposure]))
    return reduce(np.add, parts) if parts else None
