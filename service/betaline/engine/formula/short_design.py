"""The design matrix of a few rows, in which each call of numpy costs more than the arithmetic that it does."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from betaline.engine.data.frame import Frame, NumberBlock
from betaline.engine.formula.design import ColumnPlan, Design, is_one_number
from betaline.engine.formula.encoding import CodedTerm
from betaline.engine.formula.syntax import Symbol, Variable
from betaline.engine.formula.transforms import BasisTransform, SparseTransform
from betaline.engine.numerics.arrays import Floats, Ints, RowIndex
from betaline.engine.numerics.matrix import FilledMatrix, Matrix

_MOST_ROWS = 4096
_MOST_CELLS = 2**17
_MOST_SPARSE_CELLS = 2**14


class ShortPlan:
    """Where a block of the numeric inputs goes in the design, and which terms have to be built beside it."""

    def __init__(self, plan: ColumnPlan) -> None:
        encoding = plan.encoding
        self.columns = plan
        self.inputs = [column for column in encoding.inputs if column.type == "number"]
        self.places = {column.name: at for at, column in enumerate(self.inputs)}
        copied = {
            term.start: self.places[variable.name]
            for term in plan.dense_terms
            if is_one_number(term) and isinstance(variable := term.parts[0].variable, Symbol)
        }
        self.copied_to = _index(list(copied))
        self.copied_from = _index(list(copied.values()))
        built = [term for term in encoding.terms if term.width and term.start not in copied]
        self.built_slots = sorted({slot for term in built for slot in plan.slots[term.start]})
        self.builders = [(term.columns, _builder(plan, term)) for term in built]
        self.dense_at = _index(plan.dense_at.tolist())
        self.sparse_at = _index(plan.sparse_at.tolist())
        self.most_rows = min(
            _MOST_ROWS,
            _MOST_CELLS // max(encoding.width, len(self.inputs), 1),
            _MOST_SPARSE_CELLS // max(len(plan.sparse_at), 1),
        )

    def block_of(self, frame: Frame) -> NumberBlock | None:
        """The frame's numbers as a block. None if they are not one already, and are too many to be worth copying."""
        numbers = frame.numbers
        if type(numbers) is NumberBlock and numbers.places is self.places:
            return numbers
        if frame.rows > self.most_rows:
            return None
        cells = np.array([numbers[name] for name in self.places], dtype=float)
        return NumberBlock(self.places, cells.reshape(len(self.places), frame.rows), numbers)

    def design(self, frame: Frame, block: NumberBlock | None) -> Design:
        if block is None or frame.rows > self.most_rows:
            return Design(self.columns, frame)
        return ShortDesign(self, frame, block)


def _builder(plan: ColumnPlan, term: CodedTerm) -> Callable[[Design], Any]:
    """It gives the term's columns, (width, rows), with as few calls as its kind allows."""
    part, slot = term.parts[0], plan.slots[term.start][0]
    transform = part.transform
    if len(term.parts) > 1:
        return lambda design: design.dense_columns(term, slice(None))
    if part.is_category:
        levels = np.array(part.coded_levels, dtype=np.int32)[:, None]
        return lambda design: levels == design.values[slot]
    if isinstance(transform, BasisTransform):
        return lambda design: transform.columns(design.values[slot])
    if isinstance(transform, SparseTransform):
        return lambda design: design.values[slot].toarray().T
    return lambda design: design.values[slot]


def _index(positions: list[int]) -> slice | Ints:
    """A slice where one will do, since that copies nothing."""
    run = range(positions[0], positions[0] + len(positions)) if positions else range(0)
    return slice(run.start, run.stop) if positions == list(run) else np.array(positions)


class ShortDesign(Design):
    """It is built once, and whole. Its columns are those of `Design`, to the last bit."""

    def __init__(self, short: ShortPlan, frame: Frame, block: NumberBlock) -> None:
        plan = short.columns
        super().__init__(plan, frame, short.built_slots)
        cells = np.empty((plan.encoding.width, frame.rows))
        if plan.encoding.intercept:
            cells[0] = 1.0
        cells[short.copied_to] = block.cells[short.copied_from]
        for columns, build in short.builders:
            cells[columns] = build(self)
        self._whole = (
            FilledMatrix(cells, dense_at=short.dense_at, sparse_at=short.sparse_at)
            if plan.sparse_terms
            else Matrix(cells)
        )

    def computed(self) -> Iterator[tuple[Variable, Floats]]:
        """Where every cell is finite, so is every variable that went into one."""
        cells = self._whole.dense
        return iter(()) if isfinite(np.vdot(cells, cells)) and not self.plan.encoding.offsets else super().computed()

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        """It may share its cells with others, so they must not be changed."""
        if type(rows) is not slice or rows.indices(self.frame.rows) != (0, self.frame.rows, 1):
            return super().matrix(rows, shift)
        if shift is None:
            return self._whole
        if not self.plan.sparse_terms:
            return Matrix(self._whole.dense - shift[:, None])
        of_dense = shift.copy()
        of_dense[self.plan.sparse_at] = 0
        return replace(self._whole, dense=self._whole.dense - of_dense[:, None])
