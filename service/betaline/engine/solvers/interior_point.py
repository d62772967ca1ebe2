"""Minimise Σ w ρ(y − xᵀb) for the check loss ρ(r) = r (τ − [r < 0]), by a primal-dual interior-point method.

This is the Frisch-Newton method of Portnoy and Koenker (1997), with Mehrotra's (1992) predictor and corrector. Each
residual is split as above − below, both positive. Its dual `up` lies between 0 and the row's weight, with `down` the
rest, and Xᵀup = (1 − τ) Xᵀw throughout. At the optimum up × below and down × above vanish, and the method drives them
there together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from betaline.engine.numerics.arrays import Floats
from betaline.runtime.progress import checkpoint

_MAX_ITERATIONS = 200
_SHARE_OF_THE_WAY = 0.9995  # to the nearest bound


class Columns(Protocol):
    """A design matrix X. Vectors are (rows,), and coefficients (width,)."""

    @property
    def width(self) -> int: ...

    def times(self, coefficients: Floats) -> Floats:
        """Xb."""

    def solver(self, weights: Floats) -> Callable[[Floats], Floats]:
        """The function from a response z to (XᵀWX)⁻¹XᵀWz."""


@dataclass(frozen=True)
class _Point:
    coefficients: Floats
    up: Floats
    down: Floats
    above: Floats
    below: Floats

    @property
    def gap(self) -> float:
        """The duality gap, which bounds how far the loss is above its minimum."""
        return float(self.up @ self.below + self.down @ self.above)

    def advanced(self, step: "_Point") -> "_Point":
        """As far along the step as keeps everything positive."""
        dual = min(_reach(self.up, step.up), _reach(self.down, step.down))
        primal = min(_reach(self.above, step.above), _reach(self.below, step.below))
        return _Point(
            self.coefficients + primal * step.coefficients,
            self.up + dual * step.up,
            self.down + dual * step.down,
            self.above + primal * step.above,
            self.below + primal * step.below,
        )


def _reach(values: Floats, changes: Floats) -> float:
    return 1 / max(1, -float((changes / values).min()) / _SHARE_OF_THE_WAY)


def check_loss(residuals: Floats, quantile: float) -> Floats:
    """ρ(r) = r (τ − [r < 0]), cell by cell: also called the pinball loss."""
    return residuals * (quantile - (residuals < 0))


def minimize_check_loss(
    columns: Columns, y: Floats, weights: Floats, quantile: float, tolerance: float = 1e-13
) -> tuple[Floats, bool]:
    """The coefficients of the `quantile` τ, and whether the gap fell to the share `tolerance` of the loss.

    The search starts from 0, so `y` should be the residuals of a rough fit. Where many coefficients have the least
    loss, it ends in the midst of them, and not at a corner as the simplex method does.
    """
    margin = np.abs(y).mean()
    above = np.maximum(y, 0) + margin
    below = np.maximum(-y, 0) + margin
    point = _Point(np.zeros(columns.width), (1 - quantile) * weights, quantile * weights, above, below)
    negligible = tolerance * min(quantile, 1 - quantile) * float(weights @ np.abs(y))
    for _ in range(_MAX_ITERATIONS):
        if point.gap <= negligible:
            return point.coefficients, True
        checkpoint()
        point = point.advanced(_mehrotra_step(columns, point))
    return point.coefficients, False


def _mehrotra_step(columns: Columns, point: _Point) -> _Point:
    """How far a bold step towards a gap of 0 gets says how much the real one should hold back."""
    weights = 1 / (point.below / point.up + point.above / point.down)
    solve = columns.solver(weights)

    def newton_step(change_below: Floats, change_above: Floats) -> _Point:
        """The step that makes these changes in up × below and in down × above, to first order."""
        response = change_below / point.up - change_above / point.down
        coefficients = solve(response)
        up = weights * (response - columns.times(coefficients))
        above = (change_above + point.above * up) / point.down
        below = (change_below - point.below * up) / point.up
        return _Point(coefficients, up, -up, above, below)

    gaps_below = point.up * point.below
    gaps_above = point.down * point.above
    bold = newton_step(-gaps_below, -gaps_above)
    aim = (point.advanced(bold).gap / point.gap) ** 3 * point.gap / (2 * len(weights))
    return newton_step(aim - gaps_below - bold.up * bold.below, aim - gaps_above - bold.down * bold.above)
