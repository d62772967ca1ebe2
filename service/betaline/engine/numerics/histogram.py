"""A weighted histogram of floats that takes one pass, and does not depend on how the rows are ordered or split."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from betaline.engine.numerics.arrays import Floats

Bits: TypeAlias = NDArray[np.integer]  # unsigned, of 64 bits

_MOST_CELLS = 2048
_LONGEST_SHIFT = 51  # a longer one would put NaN in the cell of infinity


@dataclass(frozen=True)
class Histogram:
    """A value's cell is its bits without the last `shift`, which is the least that leaves at most 2,048 cells in use.

    `sums` has the shape (amounts, cells). Those of partitions add up. With a `shift` of 0, each cell is one value.
    """

    cells: Bits
    sums: Floats
    shift: int

    @classmethod
    def of(cls, values: Floats, amounts: Floats) -> "Histogram":
        """Adds up the (amounts, rows) `amounts` by the (rows,) `values`. The last amount must be above 0."""
        bits = (values + 0.0).view(np.uint64)  # with 0 for −0
        if not len(bits):
            return cls(bits, amounts, 0)
        # Some of the rows never need a longer shift than all of them, and bits that are always 0 can go too.
        shift = _needed_shift(np.unique(bits[:: len(bits) // (8 * _MOST_CELLS) + 1]))
        used = int(np.bitwise_or.reduce(bits)) | 1 << _LONGEST_SHIFT
        spare = max((used & -used).bit_length() - 1 - shift, 0)
        bits >>= shift + spare
        low, high = bits.min(), bits.max()
        if high - low < max(4 * len(bits), 2**16):
            bits -= low
            sums: Floats = np.array([np.bincount(bits.view(np.intp), each) for each in amounts])
            filled = np.flatnonzero(sums[-1])
            cells, sums = filled.view(np.uint64) + low, sums[:, filled]
        else:
            cells, sums = _added_by_cell(bits, amounts)
        return cls(cells << spare, sums, shift)._bounded()

    def __add__(self, other: "Histogram") -> "Histogram":
        shift = max(self.shift, other.shift)
        cells = np.concatenate([each.cells >> (shift - each.shift) for each in (self, other)])
        return Histogram(*_added_by_cell(cells, np.hstack([self.sums, other.sums])), shift)._bounded()

    def _bounded(self) -> "Histogram":
        more = min(_needed_shift(self.cells), _LONGEST_SHIFT - self.shift)
        return Histogram(*_added_by_cell(self.cells >> more, self.sums), self.shift + more) if more else self

    def in_order(self) -> tuple[Floats, Floats, Floats]:
        """The lowest value of each cell, rising; the cells' sums; and the sums of the rows that are NaN, (amounts,)."""
        first = self.cells << self.shift
        is_missing = np.isnan(first.view(np.float64))
        lows = np.fmin(first.view(np.float64), (first + (2**self.shift - 1)).view(np.float64))[~is_missing]
        order = np.argsort(lows)
        return lows[order], self.sums[:, ~is_missing][:, order], self.sums[:, is_missing].sum(axis=1)


def _needed_shift(cells: Bits) -> int:
    """For distinct, rising cells. Neighbours merge once the highest bit in which they differ is shifted out."""
    excess = len(cells) - _MOST_CELLS
    if excess <= 0:
        return 0
    return min(int(np.partition(cells[1:] ^ cells[:-1], excess - 1)[excess - 1]).bit_length(), _LONGEST_SHIFT)


def _added_by_cell(cells: Bits, amounts: Floats) -> tuple[Bits, Floats]:
    distinct = np.unique(cells)
    positions = np.searchsorted(distinct, cells)
    return distinct, np.array([np.bincount(positions, each, len(distinct)) for each in amounts], dtype=float)
