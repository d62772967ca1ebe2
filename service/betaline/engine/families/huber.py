"""Huber's M-estimator, as MASS's `rlm` fits it: the scale is the median absolute residual, renewed at each step."""

from dataclasses import replace

import numpy as np

from betaline.engine.estimate import Estimate, Problem
from betaline.engine.families import Family
from betaline.engine.fitting.columns import Columns
from betaline.engine.fitting.reweighting import Reweighting, linear_estimate
from betaline.engine.huber import NORMAL_QUARTILE, huber_error_scale, huber_weights
from betaline.errors import Notice

_MAX_ITERATIONS = 1000


def fit(problem: Problem) -> Estimate:
    columns, source, threshold = Columns.of(problem), problem.held, problem.options.huber_threshold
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
        return replace(estimate, notices=(*estimate.notices, Notice("zero_scale", message)))
    clipped = np.clip(residuals, -threshold * scale, threshold * scale)
    spread = huber_error_scale(clipped @ clipped, np.count_nonzero(clipped == residuals), source.rows, rank)
    estimate = replace(estimate, statistics={**estimate.statistics, "residual_std_error": scale})
    return columns.with_errors(estimate, columns.basis.whitener * spread)


FAMILY = Family(fit, "number", frozenset({"weights", "offset", "huber_threshold"}))
