"""A shortcut to a quantile fit of many rows, with the same answer (Portnoy and Koenker 1997, section 5).

Of a row that is not on the fitted plane, only its side matters. So a sample shows roughly where the plane is, and
the rows that lie clearly above it are added up into one row, as are those below. If all of them turn out to keep their
sides, the fit of the few rows that are left is the fit of all.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from betaline.engine.data.memory import MemorySource
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.solvers.interior_point import minimize_check_loss
from betaline.engine.solvers.newton import solve_positive

_FEWEST_ROWS = 5000
_MOST_CELLS = 4_000_000
_ATTEMPTS = 5


@dataclass(frozen=True)
class _DenseColumns:
    values: Floats  # (width, rows)

    @property
    def width(self) -> int:
        return len(self.values)

    def times(self, coefficients: Floats) -> Floats:
        return coefficients @ self.values

    def solver(self, weights: Floats) -> Callable[[Floats], Floats]:
        rooted = self.values * np.sqrt(weights)
        gram = rooted @ rooted.T
        return lambda response: solve_positive(gram, self.values @ (weights * response))


@dataclass(frozen=True)
class Shortcut:
    """Vectors are (rows in use,). `variances` are xᵀ(XᵀWX)⁻¹x, to which a fitted value's variance is proportional."""

    source: MemorySource
    whitener: Floats
    weights: Floats
    variances: Floats
    sample_size: int

    @classmethod
    def of(cls, source: MemorySource, whitener: Floats, weights: Floats) -> "Shortcut | None":
        """None where it would not pay."""
        rank = whitener.shape[1]
        size = int(0.7 * source.rows ** (2 / 3) * rank**0.5)
        if not rank or source.rows < max(_FEWEST_ROWS, 5 * size) or size * source.width > _MOST_CELLS:
            return None
        variances = source.sweep(lambda block: [np.square(block.x.times(whitener.T)).sum(axis=0)])
        return cls(source, whitener, weights, np.concatenate(variances), size)

    def minimize(self, y: Floats, quantile: float) -> Floats | None:
        """The coefficients of `minimize_check_loss`; None if rows go on changing sides, as many tied ones do."""
        rough = self._fit_sample(y, quantile)
        residuals = y - self._fitted(rough)
        distances = np.abs(residuals) / np.sqrt(self.variances)
        near = ~(distances > np.partition(distances, 2 * self.sample_size)[2 * self.sample_size])
        for _ in range(_ATTEMPTS):
            if near.mean() > 0.5:
                break
            step, converged = self._fit_near(near, residuals, quantile)
            crossed = ~near & (np.sign(residuals - self._fitted(step)) != np.sign(residuals))
            if not crossed.any():
                return self.whitener @ (rough + step) if converged else None
            if crossed.sum() > 0.1 * near.sum():
                near |= distances <= 4 * np.median(distances[near])  # about twice as wide a band
            else:
                near |= crossed
        return None

    def _fit_sample(self, y: Floats, quantile: float) -> Floats:
        """Rows are sampled by their leverage, so that a rare level is never missed."""
        leverages = self.weights * self.variances
        chances = np.minimum(self.sample_size * leverages / leverages.sum(), 1)
        sampled = np.flatnonzero(np.random.default_rng(0).random(len(y)) < chances)
        weights = self.weights[sampled] / chances[sampled]
        return minimize_check_loss(_DenseColumns(self._columns(sampled)), y[sampled], weights, quantile, 1e-4)[0]

    def _fit_near(self, near: Bools, y: Floats, quantile: float) -> tuple[Floats, bool]:
        """The `near` rows, with the weighted mean of the others above 0, and that of those below."""
        sides = np.array([side * self.weights for side in (~near & (y > 0), ~near & (y < 0)) if side.any()])
        totals = sides.sum(axis=1)
        shares = sides / totals[:, None]
        spread = np.array([self.source.spread(side) for side in shares])
        means = self.source.sweep(lambda block: block.x.project(spread[:, block.rows])) @ self.whitener
        columns = _DenseColumns(np.hstack([self._columns(np.flatnonzero(near)), means.T]))
        targets = np.append(y[near], shares @ y)
        return minimize_check_loss(columns, targets, np.append(self.weights[near], totals), quantile)

    def _columns(self, positions: Ints) -> Floats:
        """Orthonormal columns at some rows: (rank, positions)."""
        return np.hstack(self.source.subset(positions).sweep(lambda block: [block.x.times(self.whitener.T)]))

    def _fitted(self, whitened: Floats) -> Floats:
        coefficients = (self.whitener @ whitened)[None]
        return np.concatenate(self.source.sweep(lambda block: [block.x.times(coefficients)[0]]))
