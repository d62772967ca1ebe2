"""Huber's M-estimator, as MASS's `rlm` fits it: the scale is the median absolute residual, renewed at each step."""

from dataclasses import replace

import numpy as np

from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.linear import gaussian
from betaline.engine.fitting.reweighting import Reweighting, linear_estimate
from betaline.engine.numerics.huber import HUBER_THRESHOLD, NORMAL_QUARTILE, huber_error_scale, huber_weights
from betaline.engine.options import Option

THRESHOLD = Option("huber_threshold", HUBER_THRESHOLD, "`huber`: in robust deviations.", float, {"ge": 0.01, "le": 1e6})

_MAX_ITERATIONS = 1000


def fit(training: Training) -> Estimate:
    columns, source, threshold = Decomposition.of(training), training.in_memory, training.options[THRESHOLD]
    rows = Reweighting(columns)
    coefficients, roots = rows.least_squares(), np.sqrt(rows.weights)
    rounding = 1e-14 * float(
        np.median(np.abs(roots * source.used(source.y))) or np.abs(roots * source.used(source.y)).max()
    )
    previous, converged = np.full(source.rows, np.inf), False
    for _ in range(_MAX_ITERATIONS):
        residuals = roots * rows.residuals(coefficients)
        scale = float(np.median(np.abs(residuals))) / NORMAL_QUARTILE
        if converged := bool(scale <= rounding or np.median(np.abs(residuals - previous)) <= 1e-10 * scale + rounding):
            break
        coefficients += rows.solver(rows.weights * huber_weights(residuals, threshold * scale))(residuals / roots)
        previous = residuals
    rank, exact = columns.basis.rank, scale <= rounding
    estimate = linear_estimate(columns, coefficients, scale=0.0 if exact else scale, df_residual=source.rows - rank)
    estimate = replace(estimate, converged=converged)
    if exact or source.rows == rank:
        message = "Half of the rows or more fit exactly, so the robust scale is 0 and there are no standard errors."
        return estimate.warning("zero_scale", message)
    clipped = np.clip(residuals, -threshold * scale, threshold * scale)
    spread = huber_error_scale(clipped @ clipped, np.count_nonzero(clipped == residuals), source.rows, rank)
    estimate = estimate.with_statistics(residual_std_error=scale)
    return columns.with_errors(estimate, columns.basis.whitener * spread)


FAMILY = Family(fit, "number", gaussian, (THRESHOLD,), ("weights", "offset"), resists_outliers=True)
