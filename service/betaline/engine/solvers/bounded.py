"""Maximum likelihood with coefficients that must stay within bounds.

Bounds are an array (2, width) of the lowest and the highest value of each column's coefficient, in every output.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betaline.engine.data.source import Source
from betaline.engine.glm.covariances import unshifted
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.solvers.basis import Basis
from betaline.engine.solvers.cross_products import CrossProducts
from betaline.engine.solvers.likelihood import LikelihoodFit, described_minimum
from betaline.engine.solvers.newton import newton
from betaline.engine.solvers.objective import Coordinates, Sums, SweptObjective
from betaline.engine.solvers.proximal_newton import proximal_newton


def bounds_intercept(source: Source, bounds: Floats) -> bool:
    """Whether the intercept has a bound, which holds only for columns that are not shifted."""
    return source.intercept and bool(np.isfinite(bounds[:, 0]).any())


def without_shift(source: Source) -> Source:
    """The same rows, with the caller's own columns."""
    return source.changed(partial(replace, shift=None), shift=None)


def bounds_in(coordinates: Coordinates, bounds: Floats) -> Floats:
    """The bounds of a point, (2, size)."""
    return np.tile(bounds[:, coordinates.kept] * coordinates.scales, coordinates.outputs)


def is_within(coefficients: Floats, bounds: Floats) -> bool:
    """Whether all of the caller's (outputs, width) coefficients lie strictly between their bounds."""
    return not ((coefficients <= bounds[0]) | (coefficients >= bounds[1])).any()


@dataclass(frozen=True, kw_only=True)
class _PartlyHeld(Coordinates):
    """A point has only the coordinates that are `free` (size,). The others stay as in `whole` (size,)."""

    free: Bools
    whole: Floats

    def coefficients(self, point: Floats) -> Floats:
        whole = self.whole.copy()
        whole[self.free] = point
        return super().coefficients(whole)

    def restate(self, sums: Sums, factor: float) -> Sums:
        sums = super().restate(sums, factor)
        hessian = None if sums.hessian is None else sums.hessian[np.ix_(self.free, self.free)]
        return Sums(sums.loss, sums.gradient[self.free], hessian)


def maximize_within(
    source: Source, loss: Loss, products: CrossProducts, basis: Basis, bounds: Floats, near: Floats | None
) -> LikelihoodFit:
    """Minimise Σ w loss(y, Xb + offset) with low ≤ b ≤ high. `near` (outputs, width) is the answer without bounds.

    Proximal Newton finds which bounds hold the minimum. The other coefficients are then a plain maximum of the
    likelihood, so they have its covariance and its test for separation.
    """
    columns = without_shift(source) if bounds_intercept(source, bounds) else source
    scales = products.raw_norms(source.center - columns.center) / np.sqrt(products.weight)
    coordinates = Coordinates(source.width, basis.kept, scales[basis.kept], loss.outputs)
    objective = SweptObjective(columns, loss, coordinates)
    box = bounds_in(coordinates, bounds)
    start = objective.start().clip(*box)
    if near is not None:
        other = coordinates.point(columns.reshift(source.unshift(near))).clip(*box)
        of_start, of_other = (objective.evaluate(each, hessian=False).loss for each in (start, other))
        start = other if of_other < np.nan_to_num(of_start, nan=np.inf) else start
    found = proximal_newton(objective, np.zeros(len(start)), start, box)

    free = (box[0] < found.point) & (found.point < box[1])
    objective = replace(objective, coordinates=_PartlyHeld(**vars(coordinates), free=free, whole=found.point))
    minimum = newton(objective, found.point[free])
    to_columns = np.kron(np.eye(loss.outputs), np.eye(source.width)[:, basis.kept] / coordinates.scales)[:, free]
    coefficients = objective.coordinates.coefficients(minimum.point)
    fit = described_minimum(columns, objective, minimum, coefficients, partial(np.matmul, to_columns), scales)
    held = np.zeros(coefficients.size, dtype=bool)
    held[coordinates.positions] = ~free
    fit = replace(fit, held=held.reshape(coefficients.shape), converged=fit.converged and found.converged)
    if columns is source:
        return fit
    return replace(
        fit,
        coefficients=source.reshift(fit.coefficients),
        factor=unshifted(source, fit.factor, sign=-1),
        separating_directions=source.reshift(fit.separating_directions),
    )
