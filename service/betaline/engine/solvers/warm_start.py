"""A shortcut for many rows: get near the minimum cheaply. A Newton step on all the rows then has the last word."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.newton import CONVERGED, magnitude, newton, solve_positive
from betaline.engine.solvers.objective import RidgedObjective, SweptObjective

_SAMPLE_SHARE = 20
_ROWS_PER_COEFFICIENT = 15
_USUAL_REACH = 12  # an ordinary step changes no row's score by more than this many times √(decrement / size)


def sample_of(source: Source, coefficients: int) -> Source | None:
    """None where there are too few rows for a sample to pay."""
    least = _ROWS_PER_COEFFICIENT * coefficients
    count = max(source.rows // _SAMPLE_SHARE, least, 4000)
    if source.rows < 4 * count or coefficients < (1 if source.rereads else 4):
        return None
    sample = source.sample(count)
    return sample if sample is not None and sample.rows >= least else None


def remoteness(on_sample: SweptObjective, step: Floats, relative_decrement: float) -> float:
    """How far a Newton step says that the minimum is, squared.

    The decrement averages over the rows, and so overlooks a rare level. The largest change in a score does not.
    """
    reach = on_sample.source.sweep(partial(_largest_score, on_sample.coordinates.coefficients(step)), max)
    unusual = max(reach - _USUAL_REACH * abs(relative_decrement) ** 0.5, 0)
    return float(max(relative_decrement, unusual * unusual))


def _largest_score(coefficients: Floats, block: Block) -> float:
    return float(np.abs(block.x.times(coefficients)).max())


def warm_start(
    objective: SweptObjective,
    start: Floats,
    sample: Source | None,
    ridge: RidgedObjective | None = None,
    tolerance: float = CONVERGED,
) -> Floats:
    """Fit the sample, then close in until the `remoteness` should be within the `tolerance`.

    It gives back `start` itself where the sample is no guide.
    """
    if sample is None:
        return start
    share = sample.rows / objective.rows
    strengths = np.zeros_like(start) if ridge is None else ridge.strengths
    pinned = None if ridge is None else ridge.pinned
    swept_sample = replace(objective, source=sample)
    on_sample = RidgedObjective(swept_sample, strengths * share, pinned)
    rough = newton(on_sample, start, iterations=10, near_enough=1.0)
    hessian = rough.sums.hessian
    if not rough.converged or hessian is None or not _informs_every_direction(hessian):
        return start
    approach = _Approach(objective, swept_sample, strengths, magnitude(rough.sums, hessian) / share, tolerance)
    if objective.source.rereads:
        return approach.by_hessians(RidgedObjective(objective, strengths, pinned), on_sample, rough.point, start)
    return approach.by_gradients(hessian / share, rough.point, start)


def bfgs_update(hessian: Floats, step: Floats, gradient: Floats, next_gradient: Floats) -> Floats:
    """After the step s = −H⁻¹g has changed the gradient g by y, H gains yyᵀ/yᵀs + ggᵀ/gᵀs."""
    change = next_gradient - gradient
    if not change @ step > 0:
        return hessian
    gained = np.outer(change, change) / (change @ step)
    return np.asarray(hessian + gained + np.outer(gradient, gradient) / (gradient @ step))


def _informs_every_direction(hessian: Floats) -> bool:
    try:
        return bool((np.linalg.cholesky(hessian).diagonal() ** 2 > 1e-12 * hessian.diagonal()).all())
    except np.linalg.LinAlgError:
        return False


@dataclass(frozen=True)
class _Approach:
    """From a sample's minimum to that of all the rows. A point counts only once it has proved better than the last."""

    objective: SweptObjective
    on_sample: SweptObjective
    strengths: Floats
    size: float
    tolerance: float

    def by_gradients(self, hessian: Floats, point: Floats, fallback: Floats) -> Floats:
        """BFGS, for rows in memory."""
        gradient = self._gradient(point)
        previous_decrement = self.size
        for iteration in range(25):
            step = -solve_positive(hessian, gradient)
            decrement = -float(gradient @ step)
            if not decrement < previous_decrement:
                break
            if iteration and self._will_settle(step, decrement, rate=2 * decrement / previous_decrement):
                return point + step
            next_gradient = self._gradient(point + step)
            hessian = bfgs_update(hessian, step, gradient, next_gradient)
            fallback = point
            point = point + step
            gradient = next_gradient
            previous_decrement = decrement
        return fallback

    def by_hessians(self, whole: RidgedObjective, sample: RidgedObjective, point: Floats, fallback: Floats) -> Floats:
        """Chebyshev's method, for rows that are slow to read. The sample gives the third derivatives."""
        previous_decrement = self.size
        for _ in range(8):
            sums = whole.evaluate(point, hessian=True)
            assert sums.hessian is not None
            step = -solve_positive(sums.hessian, sums.gradient)
            decrement = -float(sums.gradient @ step)
            if not (np.isfinite(sums.loss) and decrement < previous_decrement):
                break
            bend = _bend(sample, point, step) * whole.rows / sample.rows
            correction = solve_positive(sums.hessian, bend)
            if bend @ correction < decrement / 16:
                step -= correction
            if self._will_settle(step, decrement, rate=decrement / self.size):
                return point + step
            fallback = point
            point = point + step
            previous_decrement = decrement
        return fallback

    def _gradient(self, point: Floats) -> Floats:
        return self.objective.rough_gradient(point) + self.strengths * point

    def _will_settle(self, step: Floats, decrement: float, rate: float) -> bool:
        """If the step multiplies the decrement by `rate`."""
        relative = decrement / self.size
        return rate * relative < self.tolerance and rate * remoteness(self.on_sample, step, relative) < self.tolerance


def _bend(objective: RidgedObjective, point: Floats, step: Floats) -> Floats:
    """What Newton's method overlooks in the gradient after a step: (g(b + s) + g(b − s)) / 2 − g(b)."""
    ahead, here, behind = (objective.evaluate(point + way * step, hessian=False).gradient for way in (1, 0, -1))
    return (ahead + behind) / 2 - here
