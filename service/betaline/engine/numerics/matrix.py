"""A block of the design matrix, with the few products that solvers need."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints, SparseRows
from betaline.engine.numerics.products import gram_matrix, inner_products, sums_of_squares


@dataclass(frozen=True)
class SparsePart:
    """The sparse columns' `values`, and where those columns stand among all of them."""

    values: SparseRows
    at: Ints  # where its columns stand among all columns
    dense_at: Ints  # and where the dense ones do


@dataclass(frozen=True)
class SplitGram:
    """XᵀWX in parts: among the dense columns, among the sparse ones, and between them, (sparse, dense)."""

    dense: Floats
    sparse: SparseRows
    cross: Floats
    at: Ints  # as in `SparsePart`
    dense_at: Ints

    def __add__(self, other: "SplitGram") -> "SplitGram":
        sums = self.dense + other.dense, self.sparse + other.sparse, self.cross + other.cross
        return SplitGram(*sums, self.at, self.dense_at)


@dataclass(frozen=True)
class Matrix:
    """`dense` has shape (columns, rows), so that each column is contiguous."""

    dense: Floats
    sparse: SparsePart | None = None

    @property
    def rows(self) -> int:
        return int(self.dense.shape[1])

    @property
    def width(self) -> int:
        return len(self.dense) + (len(self.sparse.at) if self.sparse else 0)

    def __abs__(self) -> "Matrix":
        sparse = self.sparse and SparsePart(abs(self.sparse.values), self.sparse.at, self.sparse.dense_at)
        return Matrix(np.abs(self.dense), sparse)

    def times(self, coefficients: Floats) -> Floats:
        """Xb for each row b of the (k, width) coefficients: (k, rows)."""
        if self.sparse is None:
            return coefficients @ self.dense
        return coefficients[:, self.sparse.dense_at] @ self.dense + self._sparse_times(self.sparse, coefficients)

    def times_in_order(self, coefficients: Floats) -> Floats:
        """As `times`, but adding column after column, so that a row's result does not depend on its batch."""
        factors = coefficients if self.sparse is None else coefficients[:, self.sparse.dense_at]
        result = _added_in_order(factors, self.dense)
        return result if self.sparse is None else result + self._sparse_times(self.sparse, coefficients)

    @staticmethod
    def _sparse_times(sparse: SparsePart, coefficients: Floats) -> Floats:
        return np.asarray(sparse.values @ coefficients[:, sparse.at].T).T

    def project(self, values: Floats) -> Floats:
        """Xᵀv for each row v of the (k, rows) values: (k, width)."""
        if len(values) in (1, 2):  # for so few, BLAS's matrix product spends longer on packing than on multiplying
            of_dense = np.array([inner_products(self.dense, row) for row in values])
        else:
            of_dense = values @ self.dense.T
        if self.sparse is None:
            return of_dense
        result = np.empty((len(values), self.width))
        result[:, self.sparse.dense_at] = of_dense
        result[:, self.sparse.at] = (self.sparse.values.T @ values.T).T
        return result

    def squares(self, weights: Floats | None) -> Floats:
        """Σwx² for each column, (width,): the diagonal of `gram`."""
        if weights is None and self.sparse is None:
            return sums_of_squares(self.dense)
        weights = np.ones(self.rows) if weights is None else weights
        sparse = self.sparse and SparsePart(self.sparse.values.power(2), self.sparse.at, self.sparse.dense_at)
        return np.asarray(Matrix(np.square(self.dense), sparse).project(weights[None])[0])

    def sums_and_squares(self, weights: Floats | None) -> tuple[Floats, Floats]:
        """Σwx and Σwx² for each column, both (width,)."""
        return self.project(np.ones((1, self.rows)) if weights is None else weights[None])[0], self.squares(weights)

    def gram(self, weights: Floats | None) -> Floats:
        """XᵀWX, (width, width), for (rows,) weights that are not negative."""
        if self.sparse is None:
            return self._dense_gram(weights)
        parts = self.split_gram(weights)
        result = np.empty((self.width, self.width))
        result[np.ix_(parts.dense_at, parts.dense_at)] = parts.dense
        result[np.ix_(parts.at, parts.at)] = parts.sparse.toarray()
        result[np.ix_(parts.at, parts.dense_at)] = parts.cross
        result[np.ix_(parts.dense_at, parts.at)] = parts.cross.T
        return result

    def split_gram(self, weights: Floats | None) -> SplitGram:
        """As `gram`, of a block that has sparse columns."""
        assert self.sparse is not None
        weighted = self.sparse.values.T.tocsr()
        if weights is not None:
            weighted.data *= weights[weighted.indices]
        parts = self._dense_gram(weights), weighted @ self.sparse.values, weighted @ self.dense.T
        return SplitGram(*parts, self.sparse.at, self.sparse.dense_at)

    def _dense_gram(self, weights: Floats | None) -> Floats:
        return gram_matrix(self.dense if weights is None else self.dense * np.sqrt(weights))

    def to_dense(self) -> Floats:
        """Xᵀ, (width, rows)."""
        if self.sparse is None:
            return self.dense
        result = np.empty((self.width, self.rows))
        result[self.sparse.dense_at] = self.dense
        result[self.sparse.at] = self.sparse.values.toarray().T
        return result


@dataclass(frozen=True, kw_only=True)
class FilledMatrix(Matrix):
    """A few rows with their sparse columns written out among the dense ones, which costs less than a sparse array."""

    dense_at: Ints | slice
    sparse_at: Ints | slice

    def times_in_order(self, coefficients: Floats) -> Floats:
        """The two kinds of column are added up apart, as they are in a longer block."""
        dense = _added_in_order(coefficients[:, self.dense_at], self.dense[self.dense_at])
        return dense + _added_in_order(coefficients[:, self.sparse_at], self.dense[self.sparse_at])


def _added_in_order(factors: Floats, columns: Floats) -> Floats:
    """Σⱼ bⱼxⱼ from the first j to the last, for (k, width) factors b and (width, rows) columns x: (k, rows)."""
    width, rows = columns.shape
    if rows <= 256 and width:
        return np.add.accumulate(factors[:, :, None] * columns, axis=1)[:, -1]
    result = np.zeros((len(factors), rows))
    for factor, column in zip(factors.T, columns, strict=True):
        result += factor[:, None] * column
    return result
