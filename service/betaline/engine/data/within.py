"""The within transformation: columns less the part that the levels of some effects explain.

The levels of all the effects are numbered in one sequence. `codes` (effects, rows) hold each row's levels, and D is
the (rows, levels) matrix with a 1 at each of them.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from betaline.caching import cached_property
from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import RowBuilder
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Floats, Ints, RowIndex, SparseRows
from betaline.engine.numerics.matrix import Matrix


def incidence(codes: Ints, levels: int, weights: Floats | None = None) -> SparseRows:
    """W D, of shape (rows, levels). A row with an unknown level, which is −1, counts as one of the first."""
    effects, rows = codes.shape
    values = np.ones(codes.size) if weights is None else np.column_stack([weights] * effects).ravel()
    starts = np.arange(0, codes.size + 1, effects, dtype=np.int32)
    return scipy.sparse.csr_array(
        (values, np.column_stack(list(np.maximum(codes, 0))).ravel(), starts), shape=(rows, levels)
    )


def total_at(values: Floats, codes: Ints) -> Floats:
    """D v for (levels, …) values v: each row's sum over its levels, added in the order of the effects."""
    total: Floats = values.take(codes[0], axis=0)
    for of_effect in codes[1:]:
        total += values.take(of_effect, axis=0)
    return total


@dataclass(frozen=True)
class WithinRows:
    """X − center − D Γ, for the `column_means` Γ (levels, width). The columns `explained` by the effects are 0."""

    builder: RowBuilder
    codes: Ints
    center: Floats
    column_means: Floats | None
    explained: Ints

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        built = self.builder.matrix(rows, self.center)
        columns = built.to_dense()
        if self.column_means is not None:
            for codes in self.codes[:, rows].astype(np.intp):
                for column, means in zip(columns[1:], self._means_by_column[1:], strict=True):
                    column -= means.take(codes, mode="wrap")  # one column's means stay in the processor's cache
        columns[self.explained] = 0
        return Matrix(columns)

    @cached_property
    def _means_by_column(self) -> Floats:
        assert self.column_means is not None
        return np.ascontiguousarray(self.column_means.T)

    def exact_matrix(self, rows: RowIndex) -> compensated.Pair:
        return compensated.pair(self.matrix(rows).dense)

    def source(self, source: MemorySource, level_offsets: Floats) -> MemorySource:
        """The source's rows with these columns, and with D × `level_offsets` (levels,) added to their offset."""
        offset = total_at(level_offsets, self.codes)
        return replace(
            source,
            builder=self,
            dense_at=np.arange(source.width),
            intercept=False,
            shift=None,
            in_place=None,
            offset=offset if source.offset is None else offset + source.offset,
        )
