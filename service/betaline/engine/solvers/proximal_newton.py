"""Minimise a smooth loss plus Σ thresholds × |point|, with exact zeros, and within any bounds."""

import numpy as np

from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.newton import MAX_ITERATIONS, Minimum, magnitude, solve_positive
from betaline.engine.solvers.objective import Objective
from betaline.runtime.progress import checkpoint


def proximal_newton(objective: Objective, thresholds: Floats, start: Floats, bounds: Floats | None = None) -> Minimum:
    """Each step solves the L1 problem exactly for the loss's quadratic model (Lee, Sun and Saunders 2014).

    `thresholds` and `start` are (size,), and the start lies within the `bounds` (2, size). A step is halved until it
    gains a share of what that model promised.
    """
    bounds = np.outer([-1, 1], np.full(len(start), np.inf)) if bounds is None else bounds
    point = start
    sums = objective.evaluate(start, hessian=True)
    for _ in range(MAX_ITERATIONS):
        assert sums.hessian is not None
        goal = _solve_quadratic(sums.hessian, sums.gradient - sums.hessian @ point, thresholds, point, bounds)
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


def _solve_quadratic(hessian: Floats, linear: Floats, thresholds: Floats, start: Floats, bounds: Floats) -> Floats:
    """Minimise bᵀHb / 2 + linearᵀb + Σ thresholds × |b| within the bounds, by an active set.

    With the signs fixed the problem is linear. Each move ends at its minimum, or where a coordinate meets a bound or
    would change its sign, and that coordinate then rests.
    """
    low, high = bounds
    point = start.copy()
    signs = np.sign(start)
    penalised = thresholds > 0
    moving = (low < point) & (point < high) & ~(penalised & (point == 0))
    floors = np.where(penalised, np.maximum(low, 0), low)  # of a positive coordinate
    ceilings = np.where(penalised, np.minimum(high, 0), high)  # of a negative one
    one_at_a_time = False
    for _ in range(20 * len(point) + 50):
        checkpoint()
        active = np.flatnonzero(moving)
        pull = (linear + hessian @ point + thresholds * signs)[active]
        step = -solve_positive(hessian[np.ix_(active, active)], pull) if len(active) else pull
        stops = np.where(
            step < 0, np.where(signs > 0, floors, low)[active], np.where(signs < 0, ceilings, high)[active]
        )
        room = np.abs(stops - point[active])
        crossing = np.abs(step) > room
        if crossing.any():
            lengths = np.where(crossing, room / np.where(crossing, np.abs(step), 1), np.inf)
            length = lengths.min()
            point[active] += length * step
            stopped = lengths <= length
            point[active[stopped]] = stops[stopped]
            moving[active[stopped]] = False
            continue
        point[active] += step
        stalled = not (np.abs(step) > 1e-13 * np.abs(point[active])).any()
        gradient = linear + hessian @ point
        slopes = gradient + thresholds * np.sign(point)
        may_move = ~moving & np.where(slopes < 0, point < high, point > low)
        excess = np.where(may_move, np.abs(slopes) - thresholds * (point == 0) * (1 + 1e-10), 0)
        if excess.max(initial=0) <= 0 or (stalled and one_at_a_time):
            break
        # Admitting every violator at once is fast. If that gets nowhere, admitting the worst alone must progress.
        one_at_a_time = stalled
        entering = [excess.argmax()] if one_at_a_time else np.flatnonzero(excess > 0)
        moving[entering] = True
        signs[entering] = np.sign(np.where(point == 0, -slopes, point)[entering])
    return np.asarray(point.clip(low, high))
