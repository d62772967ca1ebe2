"""A shortcut for many rows: get near the minimum cheaply. Newton's method then has the last word."""

from collections.abc import Callable
from dataclasses import replace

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
    share = sample.rows / objective.rows
    strengths = np.zeros_like(start) if ridge is None else ridge.strengths
    pinned = None if ridge is None else ridge.pinned
    on_sample = RidgedObjective(replace(objective, source=sample), strengths * share, pinned)
    rough = newton(on_sample, start, iterations=10, near_enough=1.0)
    if not rough.converged:
        return start
    return _quasi_newton(lambda point: objective.rough_gradient(point) + strengths * point, rough, share, start)


def _quasi_newton(gradient_at: Callable[[Floats], Floats], rough: Minimum, share: float, fallback: Floats) -> Floats:
    """BFGS from the sample's minimum: after a step s that changes the gradient g by y, H gains yyᵀ/yᵀs + ggᵀ/gᵀs.

    A point counts only once its decrement has proved smaller than the one before.
    """
    assert rough.sums.hessian is not None
    hessian = rough.sums.hessian / share
    size = magnitude(rough.sums, rough.sums.hessian) / share
    point = rough.point
    gradient = gradient_at(rough.point)
    previous_decrement = size
    for iteration in range(25):
        step = -solve_positive(hessian, gradient)
        decrement = -float(gradient @ step)
        if not decrement < previous_decrement:
            break
        next_decrement = decrement * decrement / previous_decrement  # if the rate holds
        if iteration and next_decrement < CONVERGED * size:
            return point + step
        next_gradient = gradient_at(point + step)
        change = next_gradient - gradient
        if change @ step > 0:
            hessian = hessian + np.outer(change, change) / (change @ step) - np.outer(gradient, gradient) / decrement
        fallback = point
        point = point + step
        gradient = next_gradient
        previous_decrement = decrement
    return fallback
