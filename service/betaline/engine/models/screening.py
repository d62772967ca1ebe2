"""Find the rows that a model cannot use, and say why."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from heapq import merge

import numpy as np

from betaline.engine.data.frame import Frame, Label
from betaline.engine.formula.design import Design
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.flaws import Flaw, Gap, undefined_rows, unknown_labels
from betaline.engine.formula.syntax import Variable
from betaline.engine.formula.transforms import Transform
from betaline.engine.models.recipe import Roles
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.errors import Notice, RowCountNotice, invalid_cells, quoted

_MOST_WARNINGS = 20


def refuse(flaws: Sequence[Flaw], among: Bools | bool = True, advice: str = "") -> None:
    """Raise if any of the rows `among` has a flaw."""
    found = [flaw for flaw in flaws if (flaw.rows & among).any()]
    if found:
        first = min(found, key=lambda flaw: int((flaw.rows & among).argmax()))
        faults = merge(*(flaw.faults(among) for flaw in found), key=lambda fault: fault.row or 0)
        count = sum(int((flaw.rows & among).sum()) for flaw in found)
        raise invalid_cells(first.code, faults, count, f"{first.advice} {advice}".strip())


def warnings_of(flaws: Sequence[Flaw], among: Bools, rows_before: int = 0) -> list[Notice]:
    """About rows that are scored despite a flaw."""
    notices: list[Notice] = []
    for flaw in flaws:
        if (rows := flaw.rows & among).any():
            first = int(rows.argmax())
            place = f"In {rows.sum()} row(s), the first being row {rows_before + first + 1}"
            message = f"{place}, column {quoted(flaw.column)}: {flaw.describe(first)}."
            notices.append(RowCountNotice(flaw.code, message))
    return notices[:_MOST_WARNINGS]


def flawed_rows(flaws: Sequence[Flaw], rows: int) -> Bools:
    flawed = np.zeros(rows, dtype=bool)
    for flaw in flaws:
        flawed |= flaw.rows
    return flawed


def missing_values(frame: Frame, transforms: Iterable[Transform] = (), columns: Iterable[str] = ()) -> list[Flaw]:
    """Where one of the transforms, or of these plain columns, lacks a value: a flaw for each column and lag."""
    gaps = [gap for transform in transforms for gap in transform.gaps(frame)]
    gaps += [Gap(name, frame.missing(name)) for name in columns if frame.has_missing(name)]
    merged: dict[tuple[str, int], Bools] = {}
    for gap in gaps:
        merged[gap.column, gap.lag] = gap.rows | merged.get((gap.column, gap.lag), False)

    def flaw(column: str, lag: int, rows: Bools) -> Flaw:
        message = f"the value {lag} row(s) earlier is missing" if lag else "the value is missing"
        return Flaw("missing_value", column, rows, lambda _: message)

    return [flaw(column, lag, rows) for (column, lag), rows in merged.items()]


def unplaced_rows(frame: Frame) -> list[Flaw]:
    """Where a row lacks its time or its series."""
    missing = {} if frame.timeline is None else frame.timeline.missing
    return [Flaw("missing_value", name, rows, lambda _: "the value is missing") for name, rows in missing.items()]


def term_flaws(encoding: Encoding, frame: Frame) -> tuple[list[Flaw], list[Flaw]]:
    """What the terms refuse, with each cell's fault named once; and what they only warn of."""
    found = [flaw for each in encoding.transforms.values() for flaw in (*each.flaws(frame), *each.unplaced(frame))]
    errors = []
    named: dict[tuple[str, str], Bools] = {}
    for flaw in found:
        if not flaw.is_warning and flaw.rows.any():
            earlier = named.get((flaw.code, flaw.column), np.zeros(frame.rows, dtype=bool))
            errors.append(replace(flaw, rows=flaw.rows & ~earlier))
            named[flaw.code, flaw.column] = earlier | flaw.rows
    return errors, [flaw for flaw in found if flaw.is_warning]


def unreadable_cells(frame: Frame, column: str) -> Flaw:
    cells = frame.unreadable[column]
    return Flaw(
        "not_a_number",
        column,
        cells.codes >= 0,
        lambda row: f"{quoted(cells.labels[cells.codes[row]])} is not a number",
    )


def unknown_levels(frame: Frame, column: str, levels: Sequence[Label]) -> Flaw:
    return unknown_labels(column, frame.categories[column], levels)


def undefined_values(variable: Variable, values: Floats, frame: Frame) -> Flaw:
    return undefined_rows(variable, ~np.isfinite(values), frame)


def undefined_terms(design: Design) -> list[Flaw]:
    return [undefined_values(variable, values, design.frame) for variable, values in design.computed()]


def out_of_bounds(frame: Frame, column: str, wrong: Bools, rule: str) -> Flaw:
    return Flaw("invalid_value", column, wrong, lambda row: f"{rule}, not {frame.numbers[column][row]:g}")


def invalid_exposures(frame: Frame, roles: Roles) -> list[Flaw]:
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
