"""Minimise a smooth loss plus Σ thresholds × |point|, with exact zeros."""

import numpy as np

from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.newton import MAX_ITERATIONS, Minimum, magnitude, solve_positive
from betaline.engine.solvers.objective import Objective
from betaline.runtime.progress import checkpoint


def proximal_newton(objective: Objective, thresholds: Floats, start: Floats) -> Minimum:
    """Each step solves the L1 problem exactly for the loss's quadratic model (Lee, Sun and Saunders 2014).

    `thresholds` and `start` are (size,). A step is halved until it gains a share of what that model promised.
    """
    point = start
    sums = objective.evaluate(start, hessian=True)
    for _ in range(MAX_ITERATIONS):
        assert sums.hessian is not None
        goal = _solve_quadratic(sums.hessian, sums.gradient - sums.hessian @ point, thresholds, point)
        value = sums.loss + thresholds @ np.abs(point)
        size = magnitude(sums, sums.hessian)
        promise = -float(sums.gradient @ (goal - point) + thresholds @ (np.abs(goal) - np.abs(point)))
        if promise <= 1e-13 * size:
            return Minimum(goal, sums, converged=True)
        for halvings in range(50):
            trial = goal if halvings == 0 else point + (goal - point) / 2**halvings
            moved = objective.evaluate(trial, hessian=True)
            if moved.loss + thresholds @ np.abs(trial) <= value - 1e-4 * promise / 2**halvings + 1e-14 * size:
                break
        else:
            break
        point = trial
        sums = moved
    return Minimum(point, sums, converged=False)


def _solve_quadratic(hessian: Floats, linear: Floats, thresholds: Floats, start: Floats) -> Floats:
    """Minimise bᵀHb / 2 + linearᵀb + Σ thresholds × |b|, by an active set.

    With the signs fixed the problem is linear, and each move keeps or clears a sign.
    """
    point = start.copy()
    signs = np.sign(start)
    unpenalised = thresholds == 0
    one_at_a_time = False
    for _ in range(20 * len(point) + 50):
        checkpoint()
        active = np.flatnonzero((signs != 0) | unpenalised)
        pull = (linear + hessian @ point + thresholds * signs)[active]
        step = -solve_positive(hessian[np.ix_(active, active)], pull) if len(active) else pull
        crossing = ~unpenalised[active] & (signs[active] * (point[active] + step) < 0)
        if crossing.any():
            lengths = np.where(crossing, -point[active] / np.where(crossing, step, 1), np.inf)
            length = lengths.min()
            point[active] += length * step
            cleared = active[lengths <= length]
            point[cleared] = signs[cleared] = 0
            continue
        point[active] += step
        stalled = not (np.abs(step) > 1e-13 * np.abs(point[active])).any()
        gradient = linear + hessian @ point
        excess = np.where(signs != 0, 0, np.abs(gradient) - thresholds * (1 + 1e-10)) * ~unpenalised
        if excess.max(initial=0) <= 0 or (stalled and one_at_a_time):
            break
        # Admitting every violator at once is fast. If that gets nowhere, admitting the worst alone must progress.
        one_at_a_time = stalled
        entering = [excess.argmax()] if one_at_a_time else np.flatnonzero(excess > 0)
        signs[entering] = -np.sign(gradient[entering])
    return point
