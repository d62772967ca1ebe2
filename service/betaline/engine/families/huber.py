"""Huber's M-estimator, as MASS's `rlm` fits it: the scale is the median absolute residual, renewed at each step."""

from dataclasses import replace

import numpy as np

from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.linear import gaussian
from betaline.engine.fitting.options import WEIGHTS_KIND
from betaline.engine.fitting.reweighting import Reweighting, linear_estimate
from betaline.engine.numerics.huber import HUBER_THRESHOLD, NORMAL_QUARTILE, huber_error_scale, huber_weights
from betaline.engine.options import Option

THRESHOLD = Option("huber_threshold", HUBER_THRESHOLD, "`huber`: in robust deviations.", float, {"ge": 0.01, "le": 1e6})

_MAX_ITERATIONS = 1000


def fit(training: Training) -> Estimate:
    """Solve Σ ψ(r / s) √w x = 0 by reweighted least squares, for r = √w (y − xᵀb) and s = median |r| / 0.6745.

    ψ clips at the threshold (Huber 1981, Robust Statistics). Errors are those of `summary.rlm`.
    """
    decomposition = Decomposition.of(training)
    regression = Reweighting(decomposition)
    threshold = training.options[THRESHOLD]
    rows = training.source.rows
    roots = np.sqrt(regression.weights)
    sizes = np.abs(roots * regression.y)
    rounding = 1e-14 * float(np.median(sizes) or sizes.max())
    coefficients = regression.least_squares()
    previous = np.full(rows, np.inf)
    for _ in range(_MAX_ITERATIONS):
        residuals = roots * regression.residuals(coefficients)
        scale = float(np.median(np.abs(residuals))) / NORMAL_QUARTILE
        is_exact = scale <= rounding
        converged = is_exact or bool(np.median(np.abs(residuals - previous)) <= 1e-10 * scale + rounding)
        if converged:
            break
        solve = regression.solver(regression.weights * huber_weights(residuals, threshold * scale))
        coefficients += solve(residuals / roots)
        previous = residuals
    freedom = decomposition.freedom
    estimate = linear_estimate(
        decomposition, coefficients, scale=0.0 if is_exact else scale, df_residual=freedom.residual
    )
    estimate = replace(estimate, converged=converged)
    if is_exact or freedom.residual == 0:
        message = "Half of the rows or more fit exactly, so the robust scale is 0 and there are no standard errors."
        return estimate.warning("zero_scale", message)
    clipped = np.clip(residuals, -threshold * scale, threshold * scale)
    inside = int(np.count_nonzero(clipped == residuals))
    error_scale = huber_error_scale(clipped @ clipped, inside, rows, int(freedom.parameters))
    estimate = estimate.with_statistics(residual_std_error=scale)
    return decomposition.with_errors(estimate, decomposition.basis.whitener * error_scale)


# Its scale and its errors take the weights for precisions.
_OPTIONS = (THRESHOLD, replace(WEIGHTS_KIND, choices=("counts",)))

FAMILY = Family(fit, "number", gaussian, _OPTIONS, ("weights", "offset"), resists_outliers=True)
