"""A shortcut for many rows: get near the minimum cheaply. Newton's method then has the last word."""

from collections.abc import Callable

import numpy as np

from betaline.engine.arrays import Floats, Ints
from betaline.engine.solvers.newton import magnitude, newton, solve_positive
from betaline.engine.solvers.objective import Objective

_SAMPLE_SHARE = 20
_ROWS_PER_COEFFICIENT = 15


def warm_start(objective: Objective, on_rows: Callable[[Ints], Objective], start: Floats) -> Floats:
    """Fit a sample of the rows, then reuse its Hessian in sweeps that need only gradients."""
    count = max(objective.rows // _SAMPLE_SHARE, _ROWS_PER_COEFFICIENT * len(start), 4000)
    if objective.rows < 4 * count or len(start) < 4:
        return start
    # One random row from each stretch, so that neither sorted nor periodic rows bias the sample.
    stretch = objective.rows // count
    rows = np.arange(0, objective.rows - stretch + 1, stretch)
    rows += np.random.default_rng(0).integers(stretch, size=len(rows))
    rough = newton(on_rows(rows), start, iterations=10)
    if not rough.converged or rough.sums.hessian is None:
        return start
    return _quasi_newton(objective, rough.point, rough.sums.hessian * (objective.rows / len(rows)), start)


def _quasi_newton(objective: Objective, point: Floats, hessian: Floats, fallback: Floats) -> Floats:
    sums = objective.evaluate(point, hessian=False)
    previous = np.inf
    for _ in range(25):
        step = -solve_positive(hessian, sums.gradient)
        decrement = -float(sums.gradient @ step)
        size = magnitude(sums, hessian)
        if not decrement < min(previous, size):
            return point if decrement < size else fallback
        # The rate so far says whether this step already lands within Newton's tolerance.
        if previous < np.inf and decrement * decrement / previous < 3e-16 * size:
            return point + step
        moved = objective.evaluate(point + step, hessian=False)
        if not moved.loss <= sums.loss + 1e-13 * size:
            break
        change = moved.gradient - sums.gradient
        if change @ step > 0:  # BFGS's update
            hessian = hessian + np.outer(change, change) / (change @ step)
            hessian -= np.outer(sums.gradient, sums.gradient) / decrement
        point, sums, previous = point + step, moved, decrement
    return point
