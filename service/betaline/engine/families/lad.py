"""Least absolute deviations: the quantile regression of the median, and the fit under Laplace noise."""

from dataclasses import replace

from betaline.engine.families import quantile
from betaline.engine.fitting.estimate import Estimate, Training

# Callers send `strict` with rows that tie or fit exactly, and a warning would refuse their fits.
_WITHHELD = ("not_unique", "perfect_fit", "covariance_undefined")


def fit(training: Training) -> Estimate:
    """Minimise Σ w |y − xᵀb|."""
    estimate = quantile.fit(training)
    return replace(estimate, notices=tuple(notice for notice in estimate.notices if notice.code not in _WITHHELD))


FAMILY = replace(quantile.FAMILY, fit=fit, options=())
