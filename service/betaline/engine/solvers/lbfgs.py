"""L-BFGS, for problems whose Hessian would be too large."""

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.newton import Minimum
from betaline.engine.solvers.objective import Objective, Sums


def lbfgs(
    objective: Objective,
    start: Floats,
    thresholds: Floats | None = None,
    iterations: int = 3000,
    tolerance: float = 1e-7,
    bounds: Floats | None = None,
) -> Minimum:
    """Minimise the objective + Σ thresholds × |point| by L-BFGS-B (Byrd, Lu, Nocedal and Zhu 1995).

    With L1 `thresholds`, a point is split into its positive and negative parts, whose bounds give exact zeros.
    `tolerance` bounds the largest derivative of the mean loss. The point stays within any `bounds` (2, size).
    """
    size = len(start)

    def joined(values: Floats) -> Floats:
        return values if thresholds is None else values[:size] - values[size:]

    def mean_loss(values: Floats) -> tuple[float, Floats]:
        sums = objective.evaluate(joined(values), hessian=False)
        loss = sums.loss
        gradient = sums.gradient
        if thresholds is not None:
            loss += float(np.tile(thresholds, 2) @ values)
            gradient = np.concatenate([thresholds + gradient, thresholds - gradient])
        if not np.isfinite(loss):
            return 1e30, np.zeros_like(gradient)
        return loss / objective.rows, gradient / objective.rows

    if thresholds is not None:
        parts = np.outer([-1, 1], np.full(size, np.inf)) if bounds is None else bounds
        bounds = np.maximum(np.hstack([parts, -parts[::-1]]), 0)
    result = scipy.optimize.minimize(
        mean_loss,
        start if thresholds is None else np.maximum(np.concatenate([start, -start]), 0),
        jac=True,
        method="L-BFGS-B",
        bounds=None if bounds is None else scipy.optimize.Bounds(*bounds),
        options={"maxiter": iterations, "maxfun": 2 * iterations, "gtol": tolerance, "ftol": 1e-14},
    )
    return Minimum(joined(result.x), Sums(result.fun * objective.rows, result.jac, None), converged=result.status != 1)
