"""Build any rows of the design matrix on demand. The whole matrix never has to exist."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import scipy

from betaline.engine import exact
from betaline.engine.arrays import Floats, Ints, RowIndex, as_one_matrix
from betaline.engine.design.encoding import CodedTerm, Encoding, Part
from betaline.engine.design.expressions import evaluate
from betaline.engine.design.frame import Frame
from betaline.engine.design.matrix import Matrix, SparsePart
from betaline.engine.design.syntax import Call, Number, Variable, label_of
from betaline.engine.design.words import count_words

_SPARSE_FROM_CELLS = 16


class Layout:
    """Which terms are stored densely and which sparsely. It depends on the encoding alone."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        terms = [term for term in encoding.terms if term.width]
        self.sparse_terms = [term for term in terms if _is_sparse(term)]
        self.dense_terms = [term for term in terms if not _is_sparse(term)]
        is_sparse = np.zeros(encoding.width, dtype=bool)
        for term in self.sparse_terms:
            is_sparse[term.columns] = True
        self.sparse_at, self.dense_at = np.flatnonzero(is_sparse), np.flatnonzero(~is_sparse)
        self.parts = list({part.variable: part for term in terms for part in term.parts}.values())
        # Variables are numbered, since hashing their trees for every block would be slow.
        self.slot_of = {part.variable: slot for slot, part in enumerate(self.parts)}
        self.slots = {term.start: [self.slot_of[part.variable] for part in term.parts] for term in terms}
        # A term that is one number needs no building, only its slot.
        self.dense_plan = [
            (term, self.slots[term.start][0] if [part.kind for part in term.parts] == ["number"] else None)
            for term in self.dense_terms
        ]


def _is_sparse(term: CodedTerm) -> bool:
    cells = np.prod([len(part.names) for part in term.parts if part.kind == "category"], dtype=float)
    return bool(cells >= _SPARSE_FROM_CELLS) or term.parts[0].kind == "words"


class Design:
    def __init__(self, layout: Layout, frame: Frame) -> None:
        self.layout = layout
        self.frame = frame
        self._values = [self._evaluate(part) for part in layout.parts]
        slots = [slot for _, slot in layout.dense_plan if slot is not None]
        is_plain = frame.rows > 10_000 and layout.encoding.intercept and len(slots) == layout.encoding.width - 1
        # Every column after the intercept, where they are at hand as they stand.
        self.in_place = as_one_matrix([self._values[slot] for slot in slots]) if is_plain else None

    def _evaluate(self, part: Part) -> Any:
        encoding, variable = self.layout.encoding, part.variable
        if part.kind == "category":
            name = label_of(variable)
            return self.frame.categories[name].recode(encoding.input_named[name].positions)
        if isinstance(variable, Call) and part.kind == "words":
            return count_words(self.frame.categories[label_of(variable)], encoding.vocabularies[variable.text])
        operand = variable.operands[0] if isinstance(variable, Call) and part.kind == "poly" else variable
        return evaluate(operand, self.frame, encoding.scalings)

    def computed(self) -> Iterator[tuple[Variable, Floats]]:
        """The transformed variables, which may be undefined where their inputs are not."""
        for part, values in zip(self.layout.parts, self._values, strict=True):
            if isinstance(part.variable, Call) and part.kind in ("number", "poly"):
                with np.errstate(over="ignore"):
                    highest = values ** len(part.names) if part.kind == "poly" else values
                yield part.variable, highest

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        """`shift` is subtracted from each dense column."""
        layout = self.layout
        count = len(range(*rows.indices(self.frame.rows))) if isinstance(rows, slice) else len(rows)
        if self.in_place is not None:
            dense = np.empty((layout.encoding.width, count))
            dense[0] = 1
            np.subtract(self.in_place[:, rows], 0 if shift is None else shift[1:, None], out=dense[1:])
            return Matrix(dense)
        columns = [np.ones(count)] * layout.encoding.intercept
        for term, slot in layout.dense_plan:
            columns += self._columns(term, rows) if slot is None else [self._values[slot][rows]]
        # One call, as threads contend for the interpreter between calls.
        dense = np.concatenate(columns or [np.empty(0)], dtype=float).reshape(len(columns), count)
        if shift is not None:
            dense -= shift[layout.dense_at, None]
        if not layout.sparse_terms:
            return Matrix(dense)
        values = scipy.sparse.hstack([self._sparse(term, rows) for term in layout.sparse_terms], format="csr")
        return Matrix(dense, SparsePart(values, layout.sparse_at, layout.dense_at))

    def exact_matrix(self, rows: RowIndex) -> exact.Pair:
        """The dense matrix, and the rounding errors of its powers and products."""
        high = self.matrix(rows).to_dense()
        low = np.zeros_like(high)
        for term in self.layout.dense_terms:
            slots = self.layout.slots[term.start]
            factors = [self._exact_part(part, slot, rows) for part, slot in zip(term.parts, slots, strict=True)]
            for index, pairs in enumerate(product(*reversed(factors)), term.start):
                value = reduce(exact.multiply, pairs)
                low[index] = np.nan_to_num((value[0] - high[index]) + value[1])
        return high, low

    def _exact_part(self, part: Part, slot: int, rows: RowIndex) -> list[exact.Pair]:
        match part.variable:
            case Call("poly"):
                return _exact_powers(self._values[slot][rows], len(part.names))
            case Call("I", (Call("^", (base, Number(power))),)) if power in range(2, 21):
                values = evaluate(base, self.frame, self.layout.encoding.scalings)
                return _exact_powers(values[rows], int(power))[-1:]
        return [exact.pair(column.astype(float)) for column in self._part_columns(part, slot, rows)]

    def _part_columns(self, part: Part, slot: int, rows: RowIndex) -> list[Any]:
        values = self._values[slot][rows]
        if part.kind == "category":
            return [values == level for level in part.coded_levels]
        columns = [values]
        for _ in part.names[1:]:
            columns.append(columns[-1] * values)
        return columns

    def _columns(self, term: CodedTerm, rows: RowIndex) -> list[Any]:
        slots = self.layout.slots[term.start]
        columns = self._part_columns(term.parts[0], slots[0], rows)
        for part, slot in zip(term.parts[1:], slots[1:], strict=True):
            columns = [left * right for right in self._part_columns(part, slot, rows) for left in columns]
        return columns

    def _sparse(self, term: CodedTerm, rows: RowIndex) -> Any:
        slots = self.layout.slots[term.start]
        if term.parts[0].kind == "words":
            return self._values[slots[0]][rows]
        # A row has one entry for each combination of its numeric columns, in the cell that its levels select.
        cell: Any = 0
        present: Any = True
        entries: list[tuple[int, Any]] = [(0, 1.0)]
        stride = 1
        for part, slot in zip(term.parts, slots, strict=True):
            if part.kind == "category":
                coded = _coded_positions(part)[self._values[slot][rows]]
                cell, present = cell + stride * coded, present & (coded >= 0)
            else:
                columns = enumerate(self._part_columns(part, slot, rows))
                entries = [(at + stride * power, value * column) for power, column in columns for at, value in entries]
            stride *= len(part.names)
        indices = np.stack([(cell + at)[present] for at, _ in entries], axis=1).ravel()
        data = np.stack([np.broadcast_to(value, cell.shape)[present] for _, value in entries], axis=1).ravel()
        ends = np.concatenate([[0], np.cumsum(present) * len(entries)]).astype(np.int32)
        return scipy.sparse.csr_array((data, indices, ends), shape=(len(cell), term.width))


def _coded_positions(part: Part) -> Ints:
    """From a level to its column within the part; -1 for the reference, and for code -1."""
    positions = np.full(len(part.coded_levels) + 2, -1, dtype=np.int32)
    positions[list(part.coded_levels)] = np.arange(len(part.coded_levels))
    return positions


def _exact_powers(values: Floats, degree: int) -> list[exact.Pair]:
    powers = [exact.pair(values)]
    for _ in range(degree - 1):
        powers.append(exact.multiply(powers[-1], powers[0]))
    return powers
