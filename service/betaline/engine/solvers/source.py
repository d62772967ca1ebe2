"""Training rows as a source of blocks. A fit is a sweep over them that adds up small sums."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Protocol, TypeVar

import numpy as np

from betaline.engine import exact
from betaline.engine.arrays import Floats, Ints, RowIndex
from betaline.engine.design.matrix import Matrix
from betaline.engine.parallel import each

Sum = TypeVar("Sum")

_BLOCK_CELLS = 400_000
_TASKS = 32
_KEEP_CELLS = 4_000_000


class RowBuilder(Protocol):
    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix: ...

    def exact_matrix(self, rows: RowIndex) -> exact.Pair: ...


@dataclass(frozen=True)
class Block:
    rows: RowIndex
    x: Matrix
    y: Floats
    weights: Floats | None
    offset: Floats | None

    def weigh(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def predictor(self, coefficients: Floats) -> Floats:
        scores = self.x.times(coefficients)
        return scores if self.offset is None else scores + self.offset

    @property
    def net_y(self) -> Floats:
        return self.y if self.offset is None else self.y - self.offset


@dataclass(frozen=True)
class Source:
    """`index` picks the rows in use (None: all). Blocks hold each column less its `shift`.

    Shifting columns to near their centres keeps sums of products from cancelling. It needs an intercept to absorb it.
    """

    builder: RowBuilder
    width: int
    dense_at: Ints
    intercept: bool
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    index: Ints | None = None
    shift: Floats | None = None
    keep_blocks: bool = False
    in_place: Floats | None = None  # the unshifted columns after the intercept, where they need no building

    @property
    def rows(self) -> int:
        return len(self.y if self.index is None else self.index)

    @property
    def center(self) -> Floats:
        return np.zeros(self.width) if self.shift is None else self.shift

    @cached_property
    def total_weight(self) -> float:
        return float(self.rows if self.weights is None else self.used(self.weights).sum())

    def used(self, values: Floats) -> Floats:
        return values if self.index is None else values[self.index]

    def spread(self, values: Floats) -> Floats:
        """The inverse of `used`: values for the rows in use, placed where blocks index them."""
        if self.index is None:
            return values
        result = np.zeros(len(self.y))
        result[self.index] = values
        return result

    def subset(self, positions: Ints) -> "Source":
        return replace(self, index=positions if self.index is None else self.index[positions])

    def shifted(self) -> "Source":
        if not self.intercept:
            return self
        sample = np.linspace(0, self.rows - 1, min(self.rows, 255)).astype(int)
        shift = np.zeros(self.width)
        shift[self.dense_at] = np.median(self.builder.matrix(self._rows_at(sample)).dense, axis=1)
        shift[0] = 0
        return replace(self, shift=shift)

    @cached_property
    def slopes_only(self) -> "Source | None":
        """The same rows without the intercept's column and unshifted, if those cost nothing to get."""
        if self.in_place is None:
            return None
        return self._with(_InPlace(self.in_place), self.width - 1, intercept=False)

    def _with(self, builder: RowBuilder, width: int, *, intercept: bool) -> "Source":
        return Source(builder, width, np.arange(width), intercept, self.y, self.weights, self.offset, self.index)

    def sample(self, count: int) -> Ints:
        """One random position from each stretch of rows, so that neither sorted nor periodic rows bias it."""
        stretch = max(self.rows // count, 1)
        positions = np.arange(0, self.rows - stretch + 1, stretch)
        return positions + np.random.default_rng(0).integers(stretch, size=len(positions))

    def unshift(self, coefficients: Floats) -> Floats:
        """From coefficients of the shifted columns to those of the caller's."""
        if self.shift is None:
            return coefficients
        result = coefficients.copy()
        result[:, 0] -= coefficients @ self.shift
        return result

    def reshift(self, coefficients: Floats) -> Floats:
        """The inverse of `unshift`."""
        return replace(self, shift=-self.center).unshift(coefficients)

    def constant(self) -> "Source":
        """The same rows under the null model: the intercept alone, if there is one."""
        width = int(self.intercept)
        return self._with(_Ones(width), width, intercept=self.intercept)

    def whitened(self, transform: Floats) -> "Source":
        """The same rows with columns X × transform."""
        return self._with(_Transformed(self, transform), transform.shape[1], intercept=False)

    def blocks(self) -> Iterator[Block]:
        return map(self._block, range(len(self._spans)))

    def sweep(self, measure: Callable[[Block], Sum], combine: Callable[[Sum, Sum], Sum] = operator.add) -> Sum:
        """Measure every block and combine the results, in row order."""
        numbers = range(len(self._spans))
        size = len(numbers) // _TASKS + 1
        tasks = [numbers[start : start + size] for start in numbers[::size]]
        return reduce(combine, each(lambda task: reduce(combine, map(measure, map(self._block, task))), tasks))

    @cached_property
    def _spans(self) -> list[slice]:
        size = int(np.clip(_BLOCK_CELLS // max(len(self.dense_at), 1), 1024, 16384))
        return [slice(start, min(start + size, self.rows)) for start in range(0, self.rows, size)]

    @cached_property
    def _kept(self) -> dict[int, Block] | None:
        # Sparse columns are small to keep and slow to build; dense ones are the opposite.
        small = self.rows * len(self.dense_at) <= _KEEP_CELLS
        return {} if self.keep_blocks or small or len(self.dense_at) < self.width else None

    def _rows_at(self, positions: RowIndex) -> RowIndex:
        return positions if self.index is None else self.index[positions]

    def _block(self, number: int) -> Block:
        kept = self._kept
        if kept is not None and number in kept:
            return kept[number]
        rows = self._rows_at(self._spans[number])
        weights = None if self.weights is None else self.weights[rows]
        offset = None if self.offset is None else self.offset[rows]
        block = Block(rows, self.builder.matrix(rows, self.shift), self.y[rows], weights, offset)
        if kept is not None:
            kept[number] = block
        return block


class _DenseRows:
    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        raise NotImplementedError

    def exact_matrix(self, rows: RowIndex) -> exact.Pair:
        return exact.pair(self.matrix(rows).dense)


@dataclass(frozen=True)
class _Ones(_DenseRows):
    width: int

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        return Matrix(np.ones((self.width, rows.stop - rows.start if isinstance(rows, slice) else len(rows))))


@dataclass(frozen=True)
class _InPlace(_DenseRows):
    columns: Floats

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        return Matrix(self.columns[:, rows])


@dataclass(frozen=True)
class _Transformed(_DenseRows):
    source: Source
    transform: Floats

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        return Matrix(self.source.builder.matrix(rows, self.source.shift).times(self.transform.T))
