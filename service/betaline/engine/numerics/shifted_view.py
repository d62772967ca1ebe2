"""A block that leaves its columns where they lie, and shifts the few sums in place of every cell."""

import numpy as np

from betaline.caching import cached_property
from betaline.engine.numerics.arrays import Floats
from betaline.engine.numerics.matrix import Matrix
from betaline.engine.numerics.products import gram_matrix


class ShiftedView(Matrix):
    """A column of ones, and then the `columns` (width − 1, rows), less the `shift` (width,), whose first entry is 0.

    Where a shift is k times its column's spread, `times` and `project` lose log k digits, and sums of squares twice
    as many.
    """

    def __init__(self, columns: Floats, shift: Floats) -> None:
        self._columns = columns
        self._shift = shift

    @cached_property
    def dense(self) -> Floats:
        """(X − shift)ᵀ, of shape (width, rows)."""
        return np.vstack([np.ones(self.rows), self._columns]) - self._shift[:, None]

    @property
    def rows(self) -> int:
        return int(self._columns.shape[1])

    @property
    def width(self) -> int:
        return len(self._shift)

    def times(self, coefficients: Floats) -> Floats:
        """b Xᵀ − b · shift: from (outputs, width) coefficients b to (outputs, rows)."""
        scores = coefficients[:, 1:] @ self._columns
        scores += (coefficients[:, 0] - coefficients @ self._shift)[:, None]
        return scores

    def project(self, values: Floats) -> Floats:
        """v X − (Σv) shift: from (outputs, rows) values v to (outputs, width)."""
        totals = values.sum(axis=1, keepdims=True)
        unshifted = np.concatenate([totals, Matrix(self._columns).project(values)], axis=1)
        return np.asarray(unshifted - totals * self._shift)

    def sums_and_squares(self, weights: Floats | None) -> tuple[Floats, Floats]:
        """Σw(x − s)² = Σwx² − 2s Σw(x − s) − s² Σw."""
        sums = self.project(np.ones((1, self.rows)) if weights is None else weights[None])[0]
        unshifted = np.append(sums[0], Matrix(self._columns).squares(weights))
        return sums, unshifted - self._shift * (2 * sums + self._shift * sums[0])

    def gram(self, weights: Floats | None) -> Floats:
        """(X − shift)ᵀ W (X − shift), of shape (width, width)."""
        rooted = np.empty((self.width, self.rows))
        rooted[0] = 1 if weights is None else np.sqrt(weights)
        np.multiply(self._columns, rooted[0], out=rooted[1:])
        gram = gram_matrix(rooted)
        gram -= self._shift[:, None] * gram[0]
        gram -= gram[:, :1] * self._shift
        return gram
