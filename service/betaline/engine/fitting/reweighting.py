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
    """Vectors are (rows in use,). Coefficients are (width,), and belong to the shifted columns."""

    def __init__(self, decomposition: Decomposition) -> None:
        source = decomposition.training.in_memory
        basis = decomposition.basis
        self._decomposition = decomposition
        self._source = source
        # The Gram matrix of nearly dependent columns would be lost to rounding, so those are made orthonormal.
        self._working = source.whitened(basis.whitener) if basis.ill_conditioned else source
        self._kept = np.arange(basis.rank) if basis.ill_conditioned else basis.kept
        self.to_columns = basis.whitener if basis.ill_conditioned else np.eye(source.width)[:, basis.kept]
        self.width = source.width
        self.y = source.used(source.y)
        self.weights = np.ones(source.rows) if source.weights is None else source.used(source.weights)

    def least_squares(self) -> Floats:
        """The coefficients under the rows' own `weights`."""
        found = self._decomposition
        solution = solve_least_squares(self._source, found.products, found.basis, found.target_shift)
        return np.asarray(self._source.reshift(solution.coefficients[None])[0])

    def times(self, coefficients: Floats) -> Floats:
        """Xb."""
        return np.concatenate(self._source.sweep(lambda block: [block.x.times(coefficients[None])[0]]))

    def residuals(self, coefficients: Floats) -> Floats:
        """y − offset − Xb."""
        return np.concatenate(self._source.sweep(lambda block: [block.y - block.predictor(coefficients[None])[0]]))

    def gram(self, weights: Floats) -> Floats:
        """TᵀXᵀWXT, (rank, rank), where T = `to_columns` (width, rank) makes columns that are independent."""
        spread = self._source.spread(weights)
        gram = self._working.sweep(lambda block: block.x.gram(spread[block.rows]))
        return np.asarray(gram[np.ix_(self._kept, self._kept)])

    def solver(self, weights: Floats) -> Callable[[Floats], Floats]:
        """The function from a response z to its coefficients (XᵀWX)⁻¹XᵀWz under these weights."""
        gram = self.gram(weights)

        def solve(response: Floats) -> Floats:
            if not len(gram):
                return np.zeros(self.width)
            weighted = self._source.spread(weights * response)
            sums = self._working.sweep(lambda block: block.x.project(weighted[None, block.rows])[0])
            return self.to_columns @ solve_positive(gram, sums[self._kept])

        return solve


def linear_estimate(decomposition: Decomposition, shifted: Floats, **statistics: float) -> Estimate:
    """For a linear model that was not fitted by least squares."""
    source = decomposition.training.source
    estimate = replace(decomposition.estimate(source.unshift(shifted[None]), linear_model), statistics=statistics)
    return with_fit_statistics(estimate, source, residual_squares(source, shifted[None]))
