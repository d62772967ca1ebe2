"""Least squares again and again on the same columns, each time under new weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate
from betaline.engine.fitting.linear import linear_model, residual_squares, with_fit_statistics
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.least_squares import solve_least_squares
from betaline.engine.solvers.newton import solve_positive


class Reweighting:
    """Vectors cover the rows in use. Coefficients belong to the shifted columns."""

    def __init__(self, columns: Decomposition) -> None:
        self._columns, self._source, basis = columns, columns.training.in_memory, columns.basis
        source = self._source
        self._to_columns = basis.whitener if basis.ill_conditioned else np.eye(source.width)[:, basis.kept]
        self._working = source.whitened(basis.whitener) if basis.ill_conditioned else source
        self._kept = np.arange(basis.rank) if basis.ill_conditioned else basis.kept
        self.weights = np.ones(source.rows) if source.weights is None else source.used(source.weights)

    def least_squares(self) -> Floats:
        columns = self._columns
        solution = solve_least_squares(self._source, columns.products, columns.basis, columns.target_shift)
        return np.asarray(self._source.reshift(solution.coefficients[None])[0])

    def times(self, coefficients: Floats) -> Floats:
        return np.concatenate(self._source.sweep(lambda block: [block.x.times(coefficients[None])[0]]))

    def residuals(self, coefficients: Floats) -> Floats:
        return np.concatenate(self._source.sweep(lambda block: [block.y - block.predictor(coefficients[None])[0]]))

    def solver(self, weights: Floats) -> Callable[[Floats], Floats]:
        """A function from a response to its coefficients under these weights."""
        spread = self._source.spread(weights)
        gram = self._working.sweep(lambda block: block.x.gram(spread[block.rows]))[np.ix_(self._kept, self._kept)]

        def solve(response: Floats) -> Floats:
            weighted = self._source.spread(weights * response)
            sums = self._working.sweep(lambda block: block.x.project(weighted[None, block.rows])[0])
            return (
                self._to_columns @ solve_positive(gram, sums[self._kept]) if len(gram) else np.zeros(self._source.width)
            )

        return solve


def linear_estimate(columns: Decomposition, shifted: Floats, **statistics: float) -> Estimate:
    """For a linear model that was not fitted by least squares."""
    source = columns.training.source
    estimate = replace(columns.estimate(source.unshift(shifted[None]), linear_model), statistics=statistics)
    return with_fit_statistics(estimate, source, residual_squares(source, shifted[None]))
