"""Wald tests and intervals."""

from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.arrays import Floats
from betaline.engine.estimate import Estimate


def critical_value(confidence: float, degrees_of_freedom: float) -> float:
    tail = (1 - confidence) / 2
    return float(
        -scipy.special.ndtri(tail) if degrees_of_freedom == np.inf else -scipy.special.stdtrit(degrees_of_freedom, tail)
    )


def two_sided_p(statistic: Floats, degrees_of_freedom: float) -> Floats:
    below = -np.abs(statistic)
    return np.asarray(
        2
        * (
            scipy.special.ndtr(below)
            if degrees_of_freedom == np.inf
            else scipy.special.stdtr(degrees_of_freedom, below)
        )
    )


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
    values = estimate.coefficients
    undefined = np.full_like(values, np.nan)
    errors = undefined if estimate.std_errors is None else estimate.std_errors
    statistic = np.where(errors > 0, values / errors, np.nan)
    margin = critical_value(confidence, estimate.degrees_of_freedom) * errors
    deviations = undefined if estimate.deviations is None else estimate.deviations
    return CoefficientTable(
        values,
        errors,
        statistic,
        two_sided_p(statistic, estimate.degrees_of_freedom),
        values - margin,
        values + margin,
        np.where(deviations > 0, values * deviations / estimate.target_deviation, np.nan),
        undefined if estimate.link in ("identity", "vote") else np.exp(values),
    )
