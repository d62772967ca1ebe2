"""The normal equations of absorbed effects, DᵀWD a = s, in the notation of `data.within`.

The effect with the most levels has a diagonal block, and is eliminated exactly. Conjugate gradients solve for the
other levels, in the Schur complement S = A₂₂ − A₂₁ A₁₁⁻¹ A₁₂, which is never formed (Gaure 2013; Correia 2017).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import scipy

from betaline.engine.data.within import total_at
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.runtime.threads import each, thread_count

_TOLERANCE = 1e-24  # of a column's squares, which what is left to explain of them must fall below
_MOST_STEPS = 10_000
_MOST_INVERTED = 1500


@dataclass(frozen=True)
class LevelVariances:
    """dᵀ(DᵀWD)⁻d = dᵀ`own` + ‖dᵀ`shared`‖² for a row d of D: the variance of its effects, at a dispersion of 1.

    `own` is (levels,), and `shared` is (levels, rank).
    """

    own: Floats
    shared: Floats | None = None

    def at(self, codes: Ints) -> Floats:
        """Of shape (rows,), for (effects, rows) codes."""
        variances = total_at(self.own, codes)
        if self.shared is None:
            return variances
        parts = np.array_split(codes, codes.shape[1] * self.shared.shape[1] // 1_000_000 + 1, axis=1)
        variances += np.concatenate([np.square(total_at(self.shared, part)).sum(axis=1) for part in parts])
        return variances

    def of_sum(self, codes: Ints, multiples: Floats) -> float:
        """The variance of a sum of these (rows,) multiples of the rows' effects."""
        totals = sum(np.bincount(row, multiples, len(self.own)) for row in codes)
        return float(
            np.square(totals) @ self.own + (0 if self.shared is None else np.square(totals @ self.shared).sum())
        )


class LevelEquations:
    """Of rows with these `codes` (effects, rows) and `weights` (rows,). `sizes` counts each effect's levels."""

    def __init__(self, codes: Ints, sizes: Sequence[int], weights: Floats | None) -> None:
        count = sum(sizes)
        largest = int(np.argmax(sizes))
        start, size = sum(sizes[:largest]), sizes[largest]
        self.converged = True
        self.totals: Floats = np.maximum(sum(np.bincount(row, weights, count) for row in codes), 1e-300)
        self._effects = len(codes)
        self._first = slice(start, start + size)
        self._rest = np.delete(np.arange(count), self._first)
        rest = len(self._rest)
        others = [row - size * (at > largest) for at, row in enumerate(codes) if at != largest]
        self._across = _table([(codes[largest] - start, row) for row in others], weights, (size, rest))
        self._among = _table(list(combinations(others, 2)), weights, (rest, rest))

    def solve(self, sums: Floats, squares: Floats) -> Floats:
        """A solution (levels, k) for the `sums` DᵀWV (levels, k) of k columns V, whose `squares` VᵀWV are (k,)."""
        solution = sums / self.totals[:, None]
        if not len(self._rest):
            return solution
        reduced = sums[self._rest] - self._across.T @ solution[self._first]
        shares = np.array_split(np.arange(len(squares)), min(thread_count(), len(squares)))
        of_rest = np.hstack(list(each(lambda at: self._iterate(reduced[:, at], squares[at]), shares)))
        solution[self._rest] = of_rest
        solution[self._first] -= self._across @ of_rest / self.totals[self._first, None]
        return solution

    def _complement_times(self, values: Floats) -> Floats:
        product: Floats = self.totals[self._rest, None] * values
        if self._effects > 2:
            product += self._among @ values + self._among.T @ values
        product -= self._across.T @ (self._across @ values / self.totals[self._first, None])
        return product

    def _iterate(self, sums: Floats, squares: Floats) -> Floats:
        """S is singular, so a column that has converged is left alone: further steps would follow rounding error."""
        scales = 1 / self.totals[self._rest, None]
        solution = np.zeros(sums.shape)
        residuals = np.ascontiguousarray(sums)
        direction = scales * residuals
        sizes = (residuals * direction).sum(axis=0)
        for _ in range(_MOST_STEPS):
            goes_on = sizes > _TOLERANCE * squares
            if not goes_on.any():
                return solution
            product = self._complement_times(direction)
            curvatures = (direction * product).sum(axis=0)
            goes_on &= curvatures > 0
            lengths = np.divide(sizes, curvatures, out=np.zeros_like(sizes), where=goes_on)
            solution += lengths * direction
            residuals -= lengths * product
            scaled = scales * residuals
            previous, sizes = sizes, (residuals * scaled).sum(axis=0) * goes_on
            direction = scaled + np.divide(sizes, previous, out=np.zeros_like(sizes), where=goes_on) * direction
        self.converged = False
        return solution

    def free_direction(self) -> Floats:
        """A random v (levels,) with D v = 0. The rows determine the effects of levels d only if dᵀv = 0."""
        free = np.zeros(len(self.totals))
        if len(self._rest):
            start = np.random.default_rng(0).normal(size=(len(self._rest), 1))
            of_rest = start - self._iterate(self._complement_times(start), self.totals[self._rest] @ start**2)
            free[self._rest] = of_rest[:, 0]
            free[self._first] = -(self._across @ of_rest)[:, 0] / self.totals[self._first]
        return free

    def can_invert(self, most_cells: int) -> bool:
        """Whether exact `variances` take no more than so many numbers."""
        return len(self._rest) <= _MOST_INVERTED and len(self._rest) * len(self.totals) <= most_cells

    def variances(self, most_cells: int) -> LevelVariances:
        """Exact if they fit in so many numbers. Otherwise those of a balanced panel with the same totals."""
        own = 1 / self.totals
        if not len(self._rest):
            return LevelVariances(own)
        if not self.can_invert(most_cells):
            own[self._rest] = np.maximum(own[self._rest] - 1 / self.totals[self._first].sum(), 0)
            return LevelVariances(own)
        scales = np.sqrt(own[self._rest])[:, None]
        values, vectors = np.linalg.eigh(scales * self._complement_times(np.diag(scales[:, 0])))
        root = scales * vectors[:, values > 1e-11] / np.sqrt(values[values > 1e-11])
        shared = np.empty((len(own), root.shape[1]))
        shared[self._rest] = root
        shared[self._first] = -(self._across @ root) / self.totals[self._first, None]
        own[self._rest] = 0
        return LevelVariances(own, shared if root.size else None)


def _table(pairs: Sequence[tuple[Ints, Ints]], weights: Floats | None, shape: tuple[int, int]) -> Any:
    """The weight of each pair of levels. It is dense only if it has few more cells than there are rows."""
    if not pairs:
        return None
    rows = len(pairs[0][0])
    if (cells := shape[0] * shape[1]) <= 2 * rows + 100_000:
        counts = sum(np.bincount(down.astype(np.intp) * shape[1] + across, weights, cells) for down, across in pairs)
        return np.asarray(counts, dtype=float).reshape(shape)
    values = np.tile(np.ones(rows) if weights is None else weights, len(pairs))
    return scipy.sparse.coo_array((values, tuple(np.concatenate(side) for side in zip(*pairs, strict=True))), shape)
