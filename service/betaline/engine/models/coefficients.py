"""Wald tests and intervals."""

from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.fitting.estimate import Estimate
from betaline.engine.numerics.arrays import Floats
from betaline.engine.numerics.significance import critical_value, two_sided_p


@dataclass(frozen=True)
class CoefficientTable:
    """Each array has the shape of the coefficients. What is not finite is undefined."""

    estimate: Floats
    std_error: Floats
    statistic: Floats
    p_value: Floats
    ci_low: Floats
    ci_high: Floats
    standardized: Floats
    ratio: Floats


@np.errstate(all="ignore")
def coefficient_table(estimate: Estimate, confidence: float) -> CoefficientTable:
    """Wald's statistic b / s and interval b ± t s, for each estimate b of standard error s, as R's `summary` gives.

    The standardised coefficient is b times its column's deviation over the target's, and the ratio is exp(b).
    A column that was learnt from the target has its score test instead, and no error or interval.
    """
    values = estimate.coefficients
    undefined = np.full_like(values, np.nan)
    errors = undefined if estimate.std_errors is None else np.where(estimate.taught, np.nan, estimate.std_errors)
    statistic = np.where(errors > 0, values / errors, np.nan)
    p_values = two_sided_p(statistic, estimate.degrees_of_freedom)
    margin = critical_value(confidence, estimate.degrees_of_freedom) * errors
    if estimate.test_freedom is not None:
        p_values = 2 * scipy.special.stdtr(estimate.test_freedom, -np.abs(statistic))
        margin = -scipy.special.stdtrit(estimate.test_freedom, (1 - confidence) / 2) * errors
    if estimate.score_tests is not None:
        statistic = np.where(estimate.taught, estimate.score_tests[0], statistic)
        p_values = np.where(estimate.taught, estimate.score_tests[2], p_values)
    deviations = undefined if estimate.deviations is None else estimate.deviations
    return CoefficientTable(
        values,
        errors,
        statistic,
        p_values,
        values - margin,
        values + margin,
        np.where(deviations > 0, values * deviations / estimate.target_deviation, np.nan),
        np.exp(values) if estimate.predictor.gives_ratios else undefined,
    )
