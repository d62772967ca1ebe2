"""A shortcut for many rows: get near the minimum cheaply. Newton's method then has the last word."""

from collections.abc import Callable

import numpy as np

from betaline.engine.data.source import Source
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.newton import CONVERGED, Minimum, magnitude, newton, solve_positive
from betaline.engine.solvers.objective import RidgedObjective, SweptObjective

_SAMPLE_SHARE = 20


def sample_of(source: Source, coefficients: int) -> Source | None:
    """None where there are too few rows for a sample to pay."""
    count = max(source.rows // _SAMPLE_SHARE, 15 * coefficients, 4000)
    return source.sample(count) if source.rows >= 4 * count and coefficients >= 4 else None


def warm_start(
    objective: SweptObjective, start: Floats, sample: Source | None, ridge: RidgedObjective | None = None
) -> Floats:
    """Fit the sample, then reuse its Hessian in sweeps that need only gradients."""
    if sample is None:
        return start
    share, small = sample.rows / objective.rows, SweptObjective(sample, objective.loss, objective.coordinates)
    strengths, pinned = (np.zeros_like(start), None) if ridge is None else (ridge.strengths, ridge.pinned)
    rough = newton(RidgedObjective(small, strengths * share, pinned), start, iterations=10, near_enough=1.0)
    if not rough.converged:
        return start
    return _quasi_newton(lambda point: objective.rough_gradient(point) + strengths * point, rough, share, start)


def _quasi_newton(gradient_at: Callable[[Floats], Floats], rough: Minimum, share: float, fallback: Floats) -> Floats:
    """A point counts only once its decrement has proved smaller than the one before."""
    assert rough.sums.hessian is not None
    hessian, size = rough.sums.hessian / share, magnitude(rough.sums, rough.sums.hessian) / share
    point, gradient, previous = rough.point, gradient_at(rough.point), size
    for iteration in range(25):
        step = -solve_positive(hessian, gradient)
        decrement = -float(gradient @ step)
        if not decrement < previous:
            break
        if iteration and decrement * decrement / previous < CONVERGED * size:  # at this rate, the step lands there
            return point + step
        moved = gradient_at(point + step)
        if (change := moved - gradient) @ step > 0:  # BFGS's update
            hessian = hessian + np.outer(change, change) / (change @ step) - np.outer(gradient, gradient) / decrement
        fallback, point, gradient, previous = point, point + step, moved, decrement
    return fallback
