"""Minimise mean loss + penalty × (l1_ratio × ‖b‖₁ + (1 − l1_ratio) / 2 × ‖b‖²), sparing the intercept."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.source import Block, Source
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.bounded import bounds_in, bounds_intercept
from betaline.engine.solvers.cross_products import CrossProducts
from betaline.engine.solvers.lbfgs import lbfgs
from betaline.engine.solvers.newton import Minimum, newton
from betaline.engine.solvers.objective import (
    Coordinates,
    Objective,
    QuadraticObjective,
    RidgedObjective,
    Sums,
    SweptObjective,
)
from betaline.engine.solvers.proximal_newton import proximal_newton
from betaline.engine.solvers.sparse_newton import is_mostly_zeros, sparse_newton
from betaline.engine.solvers.warm_start import sample_of, warm_start

LARGEST_HESSIAN = 1500


def hessian_fits(source: Source, loss: Loss) -> bool:
    """Whether the (outputs × width)² cells of a Hessian are few enough to form."""
    return source.width * loss.outputs <= LARGEST_HESSIAN


def quadratic_sums(products: CrossProducts) -> Sums:
    """Σw(y − xᵀb)² / 2 and its derivatives at b = 0: yᵀWy / 2, −XᵀWy and XᵀWX."""
    return Sums(products.yy / 2, -products.xy, products.gram)


@dataclass(frozen=True)
class ElasticNet:
    """A penalised loss on some rows, to be solved at any penalty (Friedman, Hastie and Tibshirani 2010, `glmnet`).

    The target of `source` is already shifted, where the loss is quadratic. `bounds` (2, width) are those of the
    coefficients of its columns.
    """

    source: Source
    loss: Loss
    products: CrossProducts
    l1_ratio: float
    standardize: bool
    bounds: Floats | None = None

    @cached_property
    def coordinates(self) -> Coordinates:
        """Constant columns are left out, unless one has to stand in for the intercept."""
        scales = self.products.deviations(self.source.center)
        if self.source.intercept:
            scales[0] = 1
        else:
            scales = np.where(scales > 0, scales, np.abs(self.products.means))
        kept = np.flatnonzero(scales)
        return Coordinates(self.source.width, kept, scales[kept], self.loss.outputs)

    @cached_property
    def penalty_factors(self) -> Floats:
        """From a coordinate to the coefficient that is penalised; 0 for an intercept."""
        factors = np.ones_like(self.coordinates.scales) if self.standardize else 1 / self.coordinates.scales
        factors[: int(self.source.intercept)] = 0
        return np.tile(factors, self.loss.outputs)

    @cached_property
    def swept(self) -> SweptObjective:
        """The loss without its penalty."""
        source = self.source if hessian_fits(self.source, self.loss) else self.source.keeping_blocks()
        return SweptObjective(source, self.loss, self.coordinates)

    @cached_property
    def objective(self) -> Objective:
        """The loss without its penalty, from the Gram matrix where that says everything."""
        if self.loss.quadratic and self.products.gram is not None:
            rows = self.source.rows
            at_zero = self.coordinates.restate(quadratic_sums(self.products), rows / self.products.weight)
            return QuadraticObjective(rows, at_zero)
        return self.swept

    @cached_property
    def null_point(self) -> Floats:
        """The null model in the coordinates, of shape (size,)."""
        return self.swept.start()

    @cached_property
    def box(self) -> Floats | None:
        """The bounds of a point, (2, size)."""
        return None if self.bounds is None else bounds_in(self.coordinates, self.bounds)

    def solve(self, penalty: float, start: Floats | None = None) -> Minimum:
        """By Newton's method, by proximal Newton under an L1 share or bounds, or by L-BFGS for too large a Hessian."""
        ridged = self._ridged(penalty, self.objective)
        thresholds = self.source.rows * penalty * self.l1_ratio * self.penalty_factors if self.l1_ratio else None
        point = self.null_point if start is None else start
        if not len(point):
            return newton(ridged, point)
        is_wide = not hessian_fits(self.source, self.loss)
        if self.box is not None:
            point = point.clip(*self.box)
            if is_wide:
                return self._solve_wide(ridged, thresholds, point)
            return proximal_newton(ridged, np.zeros(len(point)) if thresholds is None else thresholds, point, self.box)
        if start is None and thresholds is None and not (is_wide or self.loss.quadratic):
            point = warm_start(self.swept, point, sample_of(self.source, len(point)), ridged)
        if self._is_sparse_ridge and (minimum := sparse_newton(self.swept, ridged.strengths, point)):
            return minimum
        if is_wide:
            return self._solve_wide(ridged, thresholds, point)
        if thresholds is not None:
            return proximal_newton(ridged, thresholds, point)
        return newton(ridged, point)

    def polish(self, penalty: float, minimum: Minimum) -> Minimum:
        """Where a tiny ridge leaves the problem ill-conditioned, let the rows correct the Gram matrix's rounding."""
        hessian = minimum.sums.hessian
        if self.objective is self.swept or self.l1_ratio or self.box is not None or hessian is None or not len(hessian):
            return minimum
        if np.linalg.eigvalsh(hessian)[0] > 1e-6 * self.source.rows:
            return minimum
        return newton(self._ridged(penalty, self.swept), minimum.point)

    @cached_property
    def _is_sparse_ridge(self) -> bool:
        """Least squares on many rows is solved sooner from its Gram matrix, which needs no sweep."""
        source = self.source
        prefers_gram = self.objective is not self.swept and (source.rereads or source.rows > source.width**2 / 20)
        return not (self.l1_ratio or prefers_gram) and is_mostly_zeros(source, self.loss)

    @property
    def _weakest_factor(self) -> float:
        return float(self.penalty_factors[self.penalty_factors > 0].min(initial=np.inf))

    def _ridged(self, penalty: float, objective: Objective) -> RidgedObjective:
        pinned = None
        if self.loss.has_free_intercepts and self.source.intercept:
            pinned = (self.penalty_factors == 0) / np.sqrt(self.loss.outputs)  # adding one number to every intercept
        strengths = objective.rows * penalty * (1 - self.l1_ratio) * self.penalty_factors**2
        return RidgedObjective(objective, strengths, pinned)

    def _solve_wide(self, ridged: RidgedObjective, thresholds: Floats | None, point: Floats) -> Minimum:
        """L-BFGS needs even curvature, so centre every column and allow for the ridge's share of it."""
        kept = self.coordinates.kept
        means = self.products.means[kept] / self.coordinates.scales if self.source.intercept else np.zeros(len(kept))
        means[0] = 0
        if self.bounds is not None and bounds_intercept(self.source, self.bounds):
            means[:] = 0
        typical_curvature = 1.0 if self.loss.quadratic else 0.05
        scaling = 1 / np.sqrt(1 + ridged.strengths / (typical_curvature * self.source.rows))
        even = _Preconditioned(ridged, means, scaling, self.loss.outputs)
        box = None if self.box is None else self.box / scaling
        minimum = lbfgs(even, even.inward(point), None if thresholds is None else thresholds * scaling, bounds=box)
        return replace(minimum, point=even.outward(minimum.point))

    def grid(self) -> Floats:
        """Penalties to try, falling geometrically from one that leaves next to nothing to one that does next to
        nothing.

        With an L1 share α, the first is maxⱼ |gⱼ| / (nα) for the null model's gradient g, at which every slope is just
        0.
        """
        penalised = self.penalty_factors > 0
        if not penalised.any():
            return np.ones(1)
        if self.l1_ratio:
            gradient = self.objective.evaluate(self.null_point, hessian=False).gradient
            pulls = np.abs(gradient[penalised]) / self.penalty_factors[penalised]
            largest = pulls.max() / (self.source.rows * max(self.l1_ratio, 1e-3)) or 1.0
            depth = 1e-4 if self.source.rows > self.source.width else 1e-2
            return np.geomspace(largest, largest * depth, 100 if self.loss.quadratic else 30)
        null_model = self.coordinates.coefficients(self.null_point)
        curvature = self.source.constant().sweep(partial(_mean_curvature, self.loss, null_model)) / self.source.rows
        high = 1e3 / self._weakest_factor**2
        low = 1e-6 / self.penalty_factors.max() ** 2
        decades = np.log10(high / low)
        return curvature * np.geomspace(high, low, min(int(decades * (8 if self.loss.quadratic else 3)) + 1, 150))


def _mean_curvature(loss: Loss, null_model: Floats, block: Block) -> float:
    curvature = loss.terms(block.predictor(null_model[:, : block.x.width]), block.y).curvature
    return float(curvature.sum() if curvature.ndim == 1 else (curvature * (1 - curvature)).mean(axis=0).sum())


@dataclass(frozen=True)
class _Preconditioned:
    """The `inner` objective on centred and scaled coordinates. `inward` maps a point to them, and `outward` back."""

    inner: Objective
    means: Floats
    scaling: Floats
    outputs: int

    @property
    def rows(self) -> int:
        return self.inner.rows

    def outward(self, point: Floats) -> Floats:
        table = (point * self.scaling).reshape(self.outputs, -1)
        table[:, 0] -= table @ self.means
        return table.ravel()

    def inward(self, point: Floats) -> Floats:
        table = point.reshape(self.outputs, -1).copy()
        table[:, 0] += table @ self.means
        return table.ravel() / self.scaling

    def evaluate(self, point: Floats, *, hessian: bool) -> Sums:
        sums = self.inner.evaluate(self.outward(point), hessian=False)
        gradient = sums.gradient.reshape(self.outputs, -1)
        return Sums(sums.loss, (gradient - gradient[:, :1] * self.means).ravel() * self.scaling, None)
