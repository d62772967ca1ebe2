"""Newton's method with a line search. It tells a true minimum from one that lies at infinity."""

from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.objective import Objective, Sums

MAX_ITERATIONS = 100

# Thresholds on the Newton decrement, relative to the size of the loss and its curvature.
_FLAT = 1e-10
CONVERGED = 1e-19  # the last Hessian gives the standard errors, and is then right to about nine digits
_FAR_STEPS = 40


@dataclass(frozen=True)
class Minimum:
    """`far_point` is set where the loss falls for ever along some direction: it lies far along that direction."""

    point: Floats
    sums: Sums
    converged: bool
    far_point: Floats | None = None


def solve_positive(hessian: Floats, right: Floats) -> Floats:
    """H⁻¹ × `right`, (size,), for an H that is positive definite but for rounding, damped as little as will do."""
    scales = np.sqrt(np.maximum(hessian.diagonal(), 1e-300))
    scaled = hessian / np.outer(scales, scales)
    for damping in (0, 1e-14, 1e-12, 1e-9, 1e-6, 1):
        try:
            root = np.linalg.cholesky(scaled + damping * np.eye(len(scaled)) if damping else scaled)
        except np.linalg.LinAlgError:
            continue
        return np.asarray(scipy.linalg.cho_solve((root.T, False), right / scales, check_finite=False) / scales)
    return np.zeros_like(right)


def magnitude(sums: Sums, hessian: Floats) -> float:
    """The size that a change in the loss is small or large beside: |loss| + the mean curvature + 1."""
    if sums.sets_own_scale:
        return abs(sums.loss)
    return abs(sums.loss) + float(hessian.diagonal().mean()) + 1


def newton(
    objective: Objective, start: Floats, iterations: int = MAX_ITERATIONS, near_enough: float = -np.inf
) -> Minimum:
    """Step by −H⁻¹g until the decrement gᵀH⁻¹g vanishes (Boyd and Vandenberghe, Convex Optimization, section 9.5).

    A rough answer may stop at a decrement that is `near_enough`, if its steps have become short.
    """
    point = start
    sums = objective.evaluate(start, hessian=True)
    if not len(start):
        return Minimum(point, sums, converged=True)
    previous_decrement = np.inf
    for _ in range(iterations):
        assert sums.hessian is not None
        if not np.isfinite(sums.loss):
            break
        step = -solve_positive(sums.hessian, sums.gradient)
        decrement = -float(sums.gradient @ step)
        size = magnitude(sums, sums.hessian)
        if decrement < near_enough and np.abs(step).max() < 0.02:
            return Minimum(point + step, sums, converged=True)
        if decrement <= _FLAT * size:
            if may_diverge(objective.rows, step, decrement):
                far_point = point + _FAR_STEPS * step
                far = objective.evaluate(far_point, hessian=False)
                slope = float(far.gradient @ step)
                if abs(slope) <= 1e-6 * decrement and not _resumes(objective, far_point, size):
                    return Minimum(point + _further(decrement) * step, sums, converged=False, far_point=far_point)
                if slope <= 1e-6 * decrement:  # one extreme row had hidden the way on
                    point = far_point
                    sums = objective.evaluate(far_point, hessian=True)
                    previous_decrement = np.inf
                    continue
            if decrement <= CONVERGED * size or decrement > 0.9 * previous_decrement:
                return Minimum(point + step, sums, converged=True)
        moved = search_line(objective, point, step, sums.loss + 1e-13 * size, decrement)
        if moved is None:
            break
        point, sums = moved
        previous_decrement = decrement
    return Minimum(point, sums, converged=False)


def may_diverge(rows: int, step: Floats, decrement: float) -> bool:
    """Near a true minimum the steps shrink with the decrement.

    Towards infinity they stay long or, under a link with thin tails, long for the little that they gain.
    """
    return rows * float(step @ step) > min(1e-2, 1e8 * decrement)


def _further(decrement: float) -> float:
    """Each step shrinks what the separated rows still miss by a factor of e. This many leave next to nothing."""
    return float(np.clip(np.log(max(decrement, 1e-300) / 1e-9), 0, _FAR_STEPS))


def _resumes(objective: Objective, far_point: Floats, size: float) -> bool:
    """Whether, once the separated rows weigh nothing, the others turn out to pull along a coordinate after all."""
    sums = objective.evaluate(far_point, hessian=True)
    assert sums.hessian is not None
    curvatures = sums.hessian.diagonal()
    flat = curvatures < 1e-14 * size
    pulled = sums.gradient**2 > 1e-6 * curvatures + 1e-30 * size
    return bool((flat & pulled).any())


def search_line(
    objective: Objective, point: Floats, step: Floats, ceiling: float, decrement: float
) -> tuple[Floats, Sums] | None:
    """Armijo's rule: shorten the step until the loss falls by a share of what the decrement promises."""
    # A step from a point of almost no curvature can be astronomically long, hence the ever faster shortening.
    length = 1.0
    for attempt in range(40):
        trial = point + length * step
        sums = objective.evaluate(trial, hessian=attempt == 0)
        if sums.loss <= ceiling - 1e-4 * length * decrement:
            return trial, sums if sums.hessian is not None else objective.evaluate(trial, hessian=True)
        length /= 2 if attempt < 8 else 10
    return None
