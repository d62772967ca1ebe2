"""Least absolute deviations: the conditional median, and the fit under Laplace noise."""

from dataclasses import replace

import numpy as np

from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.linear import gaussian, information_criteria
from betaline.engine.fitting.reweighting import Reweighting, linear_estimate
from betaline.engine.solvers.interior_point import minimize_check_loss, rounding_loss


def fit(training: Training) -> Estimate:
    """Minimise L = Σ w |y − xᵀb|. Laplace's log-likelihood is Σ log w − n (log(2L / n) + 1), as in `quantreg`."""
    decomposition = Decomposition.of(training)
    regression = Reweighting(decomposition)
    coefficients, converged = minimize_check_loss(regression, 0.5, regression.least_squares())
    rows = training.source.rows
    rank = decomposition.basis.rank
    loss = float(regression.weights @ np.abs(regression.residuals(coefficients)))
    log_likelihood = np.nan
    if loss > rounding_loss(regression):
        log_likelihood = np.log(regression.weights).sum() - rows * (np.log(2 * loss / rows) + 1)
    criteria = information_criteria(log_likelihood, rank, rows)
    estimate = linear_estimate(decomposition, coefficients, df_residual=rows - rank, **criteria)
    return replace(estimate, converged=converged)


FAMILY = Family(fit, "number", gaussian, roles=("weights", "offset"), resists_outliers=True)
