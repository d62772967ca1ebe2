"""BFGS within bounds, for a few parameters whose every evaluation is costly."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from betaline.engine.numerics.arrays import Floats

_MOST_STEPS = 200
_LONGEST_STEP = 3.0
_HALVINGS = 12


def minimize_in_box(
    function: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    curvatures: Floats,
    low: Floats | float,
    high: Floats | float,
    tolerance: float,
) -> tuple[Floats, bool]:
    """The minimum of a function that gives its value and its gradient, and whether the search converged.

    `curvatures` are a guess at the Hessian's diagonal. The search ends when no coordinate would move by `tolerance`.
    Unlike scipy's, it goes on by the gradient where the values differ only by rounding, as those of long sums do.
    """
    place = start
    value, gradient = function(place)
    hessian = np.diag(curvatures)
    for _ in range(_MOST_STEPS):
        free = ~(((place <= low) & (gradient > 0)) | ((place >= high) & (gradient < 0)))
        step = np.zeros_like(place)
        step[free] = -np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        if not np.abs(step).max() > tolerance:
            return place, bool(np.isfinite(step).all())
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        for halvings in range(_HALVINGS):
            trial = np.clip(place + step / 2**halvings, low, high)
            with suppress(np.linalg.LinAlgError):  # the step went too far for the function's own arithmetic
                trial_value, trial_gradient = function(trial)
                if (
                    trial_value <= value + 1e-11 * abs(value) + 1e-8
                    and np.isfinite([trial_value, *trial_gradient]).all()
                ):
                    break
        else:
            return place, bool((np.square(gradient) / curvatures)[free].sum() < 1e-3)
        hessian = _updated(hessian, trial - place, np.where(free, trial_gradient - gradient, 0))
        place, value, gradient = trial, trial_value, trial_gradient
    return place, False


def _updated(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update, with Powell's damping, which keeps it positive definite where the function is not convex."""
    expected = hessian @ step
    bend = float(step @ expected)
    if not bend > 0:
        return hessian
    if step @ change < 0.2 * bend:
        share = 0.8 * bend / (bend - step @ change)
        change = share * change + (1 - share) * expected
    return np.asarray(hessian + np.outer(change, change) / (step @ change) - np.outer(expected, expected) / bend)
