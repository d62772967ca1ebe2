"""Least absolute deviations, the fit under Laplace noise, by a primal-dual interior-point method.

Each residual is split as above − below, both positive. Its dual `up` lies between 0 and the row's weight, with
`down` the rest. At the optimum up × below and down × above vanish, and the method drives them there together.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.linear import gaussian, information_criteria
from betaline.engine.fitting.reweighting import Reweighting, linear_estimate
from betaline.engine.numerics.arrays import Floats


class _Point(NamedTuple):
    coefficients: Floats
    up: Floats
    down: Floats
    above: Floats
    below: Floats

    @property
    def gap(self) -> float:
        return float(self.up @ self.below + self.down @ self.above)

    def advanced(self, step: "_Point") -> "_Point":
        """As far along the step as keeps everything positive."""

        def reach(*pairs: tuple[Floats, Floats]) -> float:
            return 1 / max(1, *(float((-change / value).max()) / 0.9995 for value, change in pairs))

        dual, primal = (
            reach((self.up, step.up), (self.down, step.down)),
            reach((self.above, step.above), (self.below, step.below)),
        )
        lengths = primal, dual, dual, primal, primal
        return _Point(*(value + length * change for value, change, length in zip(self, step, lengths, strict=True)))


def _newton_step(rows: Reweighting, point: _Point) -> Callable[[Floats, Floats], _Point]:
    """A function from the wanted changes in up × below and down × above to the step that makes them."""
    weights = 1 / (point.below / point.up + point.above / point.down)
    solve = rows.solver(weights)

    def step(first: Floats, second: Floats) -> _Point:
        response = first / point.up - second / point.down
        coefficients = solve(response)
        up = weights * (response - rows.times(coefficients))
        return _Point(
            coefficients, up, -up, (second + point.above * up) / point.down, (first - point.below * up) / point.up
        )

    return step


def fit(training: Training) -> Estimate:
    columns = Decomposition.of(training)
    rows = Reweighting(columns)
    start = rows.least_squares()
    residuals = rows.residuals(start)
    margin, half = np.abs(residuals).mean(), rows.weights / 2
    point = _Point(start, half, half, np.maximum(residuals, 0) + margin, np.maximum(-residuals, 0) + margin)
    rounding = 1e-15 * float(rows.weights @ np.abs(training.in_memory.used(training.in_memory.y)))
    for _ in range(200):
        if converged := point.gap <= 1e-13 * float(rows.weights @ (point.above + point.below)) + rounding:
            break
        # Mehrotra's rule: how far a bold step gets says how much to hold back.
        step_for, first, second = _newton_step(rows, point), point.up * point.below, point.down * point.above
        bold = step_for(-first, -second)
        aim = (point.advanced(bold).gap / point.gap) ** 3 * point.gap / (2 * len(residuals))
        point = point.advanced(step_for(aim - first - bold.up * bold.below, aim - second - bold.down * bold.above))
    count, rank = len(residuals), columns.basis.rank
    scale = float(rows.weights @ np.abs(rows.residuals(point.coefficients))) / count
    log_likelihood = (
        np.log(rows.weights).sum() - count * (np.log(2 * scale) + 1) if scale * count > rounding else np.nan
    )
    estimate = linear_estimate(
        columns, point.coefficients, df_residual=count - rank, **information_criteria(log_likelihood, rank, count)
    )
    return replace(estimate, converged=converged)


FAMILY = Family(fit, "number", gaussian, roles=("weights", "offset"))
