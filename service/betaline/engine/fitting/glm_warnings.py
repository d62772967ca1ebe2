"""What the fit of a generalised linear model says where some of its statistics are missing or mean nothing."""

import math

from betaline.engine.fitting.estimate import Estimate


def with_count_warning(estimate: Estimate) -> Estimate:
    """For a distribution whose likelihood is undefined only at fractions."""
    if not math.isnan(estimate.statistics["log_likelihood"]):
        return estimate
    message = (
        "The target is not all whole numbers, so it has no likelihood, AIC or BIC. For rates, fit the counts with "
        "`exposure`."
    )
    return estimate.warning("non_integer_counts", message)


def with_dispersion_warning(estimate: Estimate) -> Estimate:
    """For a fit that estimates its dispersion, which takes residuals to go by."""
    statistics = estimate.statistics
    if not statistics["df_residual"]:
        message = "There are as many coefficients as rows, so the fit is exact and nothing can be said of its error."
        return estimate.warning("no_residual_df", message)
    if statistics["pearson"] <= 1e-20 * statistics["null_deviance"] + 1e-28 * statistics["df_residual"]:
        message = (
            "The fit is essentially perfect: its residuals are rounding error, so standard errors and tests mean "
            "nothing. Check that no term is computed from the target."
        )
        return estimate.warning("perfect_fit", message)
    return estimate
