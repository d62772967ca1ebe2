"""A source whose rows are in memory."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.folds import Folds
from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.data.sampling import one_in_each
from betaline.engine.data.source import Block, RowBuilder, Source, Sum, Targets
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Floats, Ints, RowIndex
from betaline.engine.numerics.matrix import Matrix
from betaline.engine.numerics.shifted_view import ShiftedView
from betaline.runtime.threads import each

_BLOCK_CELLS = 800_000
_TASKS = 32
_KEEP_CELLS = 4_000_000
_SMALL_SHIFT = 10  # times the distance within which nine rows in ten lie


def block_rows(dense_columns: int) -> int:
    return min(max(_BLOCK_CELLS // max(dense_columns, 1), 1024), 16384)


@dataclass(frozen=True)
class MemorySource(Source):
    """`index` picks the rows in use (None: all). The `frame` that they came from knows their groups and times."""

    builder: RowBuilder
    width: int
    dense_at: Ints
    intercept: bool
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    index: Ints | None = None
    shift: Floats | None = None
    keep_blocks: bool | None = None  # None: where that is cheap
    in_place: Floats | None = None  # the unshifted columns after the intercept, where they need no building
    groups: Mapping[str, Categorical] = field(default_factory=dict)
    defers_shift: bool = False
    frame: Frame = field(default_factory=lambda: Frame(0))
    least_block_rows: int = 0  # for a measure whose sums are large

    @classmethod
    def of_targets(cls, y: Floats, weights: Floats | None, *, intercept: bool) -> "MemorySource":
        """A source with targets alone, whose only column is the intercept, if it has one."""
        width = int(intercept)
        return cls(_Ones(width), width, np.arange(width), intercept, y, weights)

    @property
    def rows(self) -> int:
        return len(self.y if self.index is None else self.index)

    @property
    def has_offset(self) -> bool:
        return self.offset is not None

    @property
    def positions(self) -> RowIndex:
        """Where the rows in use stand in the frame."""
        return self._rows_at(slice(None))

    def used(self, values: Floats) -> Floats:
        """Takes the values of the rows in use from values for every row."""
        return values if self.index is None else values[self.index]

    def spread(self, values: Floats) -> Floats:
        """The inverse of `used`: values for the rows in use, placed where blocks index them."""
        if self.index is None:
            return values
        result = np.zeros(len(self.y))
        result[self.index] = values
        return result

    def subset(self, positions: Ints) -> "MemorySource":
        return replace(self, index=positions if self.index is None else self.index[positions])

    def split(self, folds: Folds) -> Callable[[list[int]], "MemorySource"]:
        groups = folds.assign(self.used(self.y), self.frame, self.positions)
        return lambda chosen: self.subset(np.flatnonzero(np.isin(groups, chosen)))

    def sample(self, count: int) -> "MemorySource":
        return self.subset(one_in_each(max(self.rows // count, 1), self.rows))

    def typical_row(self) -> Floats:
        """A shift for the columns, (width,): the medians of a few evenly spaced rows."""
        shift = np.zeros(self.width)
        shift[self.dense_at] = np.median(self._few_rows(), axis=1)
        shift[0] = 0
        return shift

    def _few_rows(self) -> Floats:
        positions = np.linspace(0, self.rows - 1, min(self.rows, 255)).astype(int)
        return self.builder.matrix(self._rows_at(positions)).dense

    def typical_target(self) -> float:
        rows = self._rows_at(slice(None, None, self.rows // 255 + 1))
        return float(np.median(self._targets(rows).net_y)) if self.intercept else 0.0

    def shifted(self) -> "MemorySource":
        return replace(self, shift=self.typical_row()) if self.intercept else self

    def with_target(self, change: Callable[[Floats], Floats]) -> "MemorySource":
        return replace(self, y=change(self.y))

    def changed(self, change: Callable[["MemorySource"], "MemorySource"], **outcome: Any) -> "MemorySource":
        return change(self)

    def each_part(self, measure: Callable[["MemorySource"], Sum]) -> Iterator[Sum]:
        yield measure(self)

    def keeping_blocks(self) -> "MemorySource":
        return replace(self, keep_blocks=True)

    def deferring_shift(self, *, roughly: bool = False) -> "MemorySource":
        is_built_each_time = self._cached_blocks is None and len(self.dense_at) == self.width
        if self.shift is not None and is_built_each_time and (roughly or self._has_small_shift):
            return replace(self, defers_shift=True)
        return self

    @cached_property
    def _has_small_shift(self) -> bool:
        spreads = np.quantile(np.abs(self._few_rows() - self.center[:, None]), 0.9, axis=1)
        return bool((np.abs(self.center) <= _SMALL_SHIFT * spreads).all())

    def constant(self) -> "MemorySource":
        width = int(self.intercept)
        return self._with(_Ones(width), width, intercept=self.intercept)

    def whitened(self, transform: Floats) -> "MemorySource":
        return self._with(_Transformed(self, transform), transform.shape[1], intercept=False)

    def _with(self, builder: RowBuilder, width: int, *, intercept: bool) -> "MemorySource":
        rows = self.y, self.weights, self.offset, self.index
        return MemorySource(builder, width, np.arange(width), intercept, *rows, frame=self.frame)

    def blocks(self) -> Iterator[Block]:
        return map(self._block, range(len(self._spans)))

    def sweep(self, measure: Callable[[Block], Sum], combine: Callable[[Sum, Sum], Sum] = operator.add) -> Sum:
        numbers = range(len(self._spans))
        size = len(numbers) // _TASKS + 1
        tasks = [numbers[start : start + size] for start in numbers[::size]]

        def measure_task(task: range) -> Sum:
            return reduce(combine, (measure(self._block(number)) for number in task))

        return reduce(combine, each(measure_task, tasks))

    def sweep_targets(
        self, measure: Callable[[Targets], Sum], combine: Callable[[Sum, Sum], Sum] = operator.add
    ) -> Sum:
        return measure(self._targets(self._rows_at(slice(None))))

    @cached_property
    def _spans(self) -> list[slice]:
        size = max(block_rows(len(self.dense_at)), self.least_block_rows)
        return [slice(start, min(start + size, self.rows)) for start in range(0, self.rows, size)]

    @cached_property
    def _cached_blocks(self) -> dict[int, Block] | None:
        # Sparse columns are small to keep and slow to build; dense ones are the opposite.
        cheap = self.rows * len(self.dense_at) <= _KEEP_CELLS or len(self.dense_at) < self.width
        return {} if (cheap if self.keep_blocks is None else self.keep_blocks) else None

    def _rows_at(self, positions: RowIndex) -> RowIndex:
        return positions if self.index is None else self.index[positions]

    def _targets(self, rows: RowIndex) -> Targets:
        weights = None if self.weights is None else self.weights[rows]
        offset = None if self.offset is None else self.offset[rows]
        return Targets(self.y[rows], weights, offset)

    def _block(self, number: int) -> Block:
        cached = self._cached_blocks
        if cached is not None and number in cached:
            return cached[number]
        rows = self._rows_at(self._spans[number])
        x = ShiftedView(self._unshifted(rows), self.center) if self.defers_shift else self._shifted(rows)
        block = Block(**vars(self._targets(rows)), rows=rows, x=x, builder=self.builder, groups=self.groups)
        if cached is not None:
            cached[number] = block
        return block

    def _shifted(self, rows: RowIndex) -> Matrix:
        return self.builder.matrix(rows, self.shift)

    def _unshifted(self, rows: RowIndex) -> Floats:
        """The columns after the intercept."""
        return self.builder.matrix(rows).dense[1:] if self.in_place is None else self.in_place[:, rows]


class _DenseRows:
    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        raise NotImplementedError

    def exact_matrix(self, rows: RowIndex) -> compensated.Pair:
        return compensated.pair(self.matrix(rows).dense)


@dataclass(frozen=True)
class _Ones(_DenseRows):
    width: int

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        return Matrix(np.ones((self.width, rows.stop - rows.start if isinstance(rows, slice) else len(rows))))


@dataclass(frozen=True)
class _Transformed(_DenseRows):
    source: MemorySource
    transform: Floats

    def matrix(self, rows: RowIndex, shift: Floats | None = None) -> Matrix:
        return Matrix(self.source.builder.matrix(rows, self.source.shift).times(self.transform.T))
