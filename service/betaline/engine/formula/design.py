"""Build any rows of the design matrix on demand. The whole matrix never has to exist."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np
import scipy

from betaline.engine.data.frame import Frame
from betaline.engine.formula.encoding import CodedTerm, CodedVariable, Encoding
from betaline.engine.formula.syntax import FunctionCall, Variable
from betaline.engine.formula.transforms import (
    BasisTransform,
    CategoryTransform,
    NumberTransform,
    SparseTransform,
    TargetLearner,
    Transform,
)
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Floats, Ints, RowIndex, SparseRows, as_one_matrix
from betaline.engine.numerics.matrix import Matrix, SparsePart

_SPARSE_FROM_CELLS = 16


class ColumnPlan:
    """Which terms are stored densely and which sparsely. It depends on the encoding alone.

    Variables are numbered by slots, since hashing their trees for every block would be slow.
    """

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        terms = [term for term in encoding.terms if term.width]
        self.sparse_terms = [term for term in terms if _is_sparse(term)]
        self.dense_terms = [term for term in terms if not _is_sparse(term)]
        is_sparse = np.zeros(encoding.width, dtype=bool)
        for term in self.sparse_terms:
            is_sparse[term.columns] = True
        self.sparse_at = np.flatnonzero(is_sparse)
        self.dense_at = np.flatnonzero(~is_sparse)
        self.parts = list({part.variable: part for term in terms for part in term.parts}.values())
        slot_of = {part.variable: slot for slot, part in enumerate(self.parts)}
        self.slots = {term.start: [slot_of[part.variable] for part in term.parts] for term in terms}
        # A term that is one number needs no building, only its slot.
        self.ready_slots = [self.slots[term.start][0] if is_one_number(term) else None for term in self.dense_terms]
        self.evaluators = [_evaluator(part.transform) for part in self.parts]
        self.computed_slots = [slot for slot, part in enumerate(self.parts) if _is_computed(part)]


def _evaluator(transform: Transform) -> Callable[[Frame], Any]:
    return transform.positions if isinstance(transform, CategoryTransform) else transform.evaluate


def _is_computed(part: CodedVariable) -> bool:
    is_function = isinstance(part.transform, NumberTransform) and isinstance(part.variable, FunctionCall)
    return is_function or isinstance(part.transform, BasisTransform)


def is_one_number(term: CodedTerm) -> bool:
    return len(term.parts) == 1 and isinstance(term.parts[0].transform, NumberTransform)


def _is_sparse(term: CodedTerm) -> bool:
    cells = prod(len(part.names) for part in term.parts if part.is_category)
    return cells >= _SPARSE_FROM_CELLS or isinstance(term.parts[0].transform, SparseTransform)


class _Values(dict[int, Any]):
    """Each part's values on a frame, by its slot. They are worked out when they are first asked for."""

    evaluators: list[Callable[[Frame], Any]]
    frame: Frame

    def __missing__(self, slot: int) -> Any:
        values = self[slot] = self.evaluators[slot](self.frame)
        return values


class Design:
    """The design matrix of a frame."""

    def __init__(self, plan: ColumnPlan, frame: Frame, slots: Iterable[int] | None = None) -> None:
        """The parts in `slots`, or else all of them, are evaluated at once, and not by each thread of a sweep."""
        self.plan = plan
        self.frame = frame
        self.values = _Values()
        self.values.evaluators, self.values.frame = plan.evaluators, frame
        for slot in range(len(plan.parts)) if slots is None else slots:
            self.values[slot]
        self._pooled: dict[str, Ints] = {}
        # Every column after the intercept, where they are at hand as they stand.
        self.in_place = self._in_place() if frame.rows > 10_000 and plan.encoding.intercept else None

    def _in_place(self) -> Floats | None:
        slots = [slot for slot in self.plan.ready_slots if slot is not None]
        is_plain = len(slots) == self.plan.encoding.width - 1
        return as_one_matrix([self.values[slot] for slot in slots]) if is_plain else None

    def computed(self) -> Iterator[tuple[Variable, Floats]]:
        """The transformed variables, which may be undefined where their inputs are not."""
        for slot in self.plan.computed_slots:
            part, values = self.plan.parts[slot], self.values[slot]
            yield (
                part.variable,
                part.transform.extreme(values) if isinstance(part.transform, BasisTransform) else values,
            )
        for offset in self.plan.encoding.offsets:
            yield offset.call, offset.evaluate(self.frame)

    def pooled_rows(self, transform: TargetLearner, rows: RowIndex) -> Ints:
        """These rows' groups, under a transform that has them."""
        text = transform.call.text
        if text not in self._pooled:
            self._pooled[text] = transform.pooled_rows(self.frame)
        return self._pooled[text][rows]

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        """`shift` (width,) is subtracted from each dense column."""
        plan = self.plan
        count = len(range(*rows.indices(self.frame.rows))) if isinstance(rows, slice) else len(rows)
        if self.in_place is not None and isinstance(rows, slice):
            dense = np.empty((plan.encoding.width, count))
            dense[0] = 1
            np.subtract(self.in_place[:, rows], 0 if shift is None else shift[1:, None], out=dense[1:])
            return Matrix(dense)
        columns = [np.ones(count)] * plan.encoding.intercept
        for term, slot in zip(plan.dense_terms, plan.ready_slots, strict=True):
            columns.extend(self.dense_columns(term, rows) if slot is None else [self.values[slot][rows]])
        # One call, as threads contend for the interpreter between calls.
        dense = np.concatenate(columns or [np.empty(0)], dtype=float).reshape(len(columns), count)
        if shift is not None:
            dense -= shift[plan.dense_at, None]
        if not plan.sparse_terms:
            return Matrix(dense)
        values = scipy.sparse.hstack([self._sparse_columns(term, rows) for term in plan.sparse_terms], format="csr")
        return Matrix(dense, SparsePart(values, plan.sparse_at, plan.dense_at))

    def exact_matrix(self, rows: RowIndex) -> compensated.Pair:
        """The dense matrix, and the rounding errors of its powers and products: each (width, rows)."""
        high = self.matrix(rows).to_dense()
        low = np.zeros_like(high)
        for term in self.plan.dense_terms:
            parts = [self._exact_columns(part, values, rows) for part, values in self._parts(term, rows)]
            for index, pairs in enumerate(product(*reversed(parts)), term.start):
                value = reduce(compensated.multiply, pairs)
                low[index] = np.nan_to_num((value[0] - high[index]) + value[1])
        return high, low

    def _parts(self, term: CodedTerm, rows: RowIndex) -> list[tuple[CodedVariable, Any]]:
        """Each part of a term, with its values on these rows."""
        slots = self.plan.slots[term.start]
        return [(part, self.values[slot][rows]) for part, slot in zip(term.parts, slots, strict=True)]

    def _exact_columns(self, part: CodedVariable, values: Any, rows: RowIndex) -> list[compensated.Pair]:
        transform = part.transform
        if isinstance(transform, BasisTransform):
            return transform.exact_columns(values)
        if isinstance(transform, NumberTransform) and (exact := transform.exact(self.frame, rows)):
            return [exact]
        return [compensated.pair(column.astype(float)) for column in _columns(part, values)]

    def dense_columns(self, term: CodedTerm, rows: RowIndex) -> Sequence[Any]:
        columns, *others = [_columns(part, values) for part, values in self._parts(term, rows)]
        for other in others:
            columns = [left * right for right in other for left in columns]
        return columns

    def _sparse_columns(self, term: CodedTerm, rows: RowIndex) -> SparseRows:
        """A row has one entry for each combination of its numeric columns, in the cell that its levels select."""
        parts = self._parts(term, rows)
        if isinstance(term.parts[0].transform, SparseTransform):
            return parts[0][1]
        count = len(parts[0][1])
        cell = np.zeros(count, dtype=np.int32)
        present = np.ones(count, dtype=bool)
        entries: list[tuple[int, Floats | float]] = [(0, 1.0)]
        stride = 1
        for part, values in parts:
            if part.is_category:
                coded = _coded_positions(part)[values]
                cell += stride * coded
                present &= coded >= 0
            else:
                columns = enumerate(_columns(part, values))
                entries = [(at + stride * index, value * column) for index, column in columns for at, value in entries]
            stride *= len(part.names)
        indices = np.stack([(cell + at)[present] for at, _ in entries], axis=1).ravel()
        data = np.stack([np.broadcast_to(value, count)[present] for _, value in entries], axis=1).ravel()
        ends = np.concatenate([[0], np.cumsum(present) * len(entries)]).astype(np.int32)
        return scipy.sparse.csr_array((data, indices, ends), shape=(count, term.width))


def _columns(part: CodedVariable, values: Any) -> Sequence[Any]:
    if part.is_category:
        return np.array(part.coded_levels, dtype=values.dtype)[:, None] == values  # type: ignore[no-any-return]
    return part.transform.columns(values) if isinstance(part.transform, BasisTransform) else [values]


def _coded_positions(part: CodedVariable) -> Ints:
    """From a level to its column within the part; -1 for the reference, and for code -1."""
    positions = np.full(len(part.coded_levels) + 2, -1, dtype=np.int32)
    positions[list(part.coded_levels)] = np.arange(len(part.coded_levels))
    return positions
