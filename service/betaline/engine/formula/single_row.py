"""One row of the design, built without arrays, whose overhead would be nearly all of the work."""

import math
from collections.abc import Callable

from betaline.engine.formula.design import ColumnPlan, is_one_number
from betaline.engine.formula.encoding import CodedTerm, CodedVariable
from betaline.engine.formula.transforms import CategoryTransform, Cells, NumberTransform, Row, UnusualRowError


class RowDesign:
    """Compiled from the transforms that `Design` evaluates. Products are taken in its order, so the bits agree."""

    def __init__(self, plan: ColumnPlan) -> None:
        self._intercept = [(0, 1.0)] * plan.encoding.intercept
        self._dense = [(term.start, *_compiled(term)) for term in plan.dense_terms]
        self._sparse = [_term_cells(term) for term in plan.sparse_terms]
        # A term of no columns, such as a category of one level, still checks its inputs.
        self._sparse += [_term_cells(term) for term in plan.encoding.terms if not term.width]

    def dense_cells(self, row: Row) -> Cells:
        cells = self._intercept.copy()
        for start, number, term_cells in self._dense:
            if number is None:
                cells += term_cells(row)
            else:
                cells.append((start, number(row)))
        return cells

    def sparse_cells(self, row: Row) -> Cells:
        return [cell for term_cells in self._sparse for cell in term_cells(row)]


def _compiled(term: CodedTerm) -> tuple[Callable[[Row], float] | None, Callable[[Row], Cells]]:
    """A term that is one number is the commonest, and needs no list."""
    return term.parts[0].transform.for_row() if is_one_number(term) else None, _term_cells(term)


def _term_cells(term: CodedTerm) -> Callable[[Row], Cells]:
    first = _part_cells(term.parts[0], term.start)
    if len(term.parts) == 1:
        return first
    others = [_part_cells(part, 0) for part in term.parts[1:]]
    strides = [math.prod(len(part.names) for part in term.parts[:count]) for count in range(1, len(term.parts))]

    def interaction(row: Row) -> Cells:
        cells = first(row)
        for other, stride in zip(others, strides, strict=True):
            cells = [(at + stride * index, left * right) for index, right in other(row) for at, left in cells]
        return cells

    return interaction


def _part_cells(part: CodedVariable, start: int) -> Callable[[Row], Cells]:
    value_of = part.transform.for_row()
    if isinstance(part.transform, CategoryTransform):
        column_of = {level: start + index for index, level in enumerate(part.coded_levels)}
        by_name = {
            name: [(column_of[at], 1.0)] if at in column_of else [] for name, at in part.transform.levels.items()
        }
        return lambda row: by_name[value_of(row)]
    if isinstance(part.transform, NumberTransform):
        return lambda row: [(start, _finite(value_of(row)))]
    return lambda row: [(start + index, _finite(value)) for index, value in value_of(row)]


def _finite(value: float) -> float:
    """A reference level would otherwise hide an undefined value beside it."""
    if not math.isfinite(value):
        raise UnusualRowError
    return value
