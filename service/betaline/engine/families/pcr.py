"""Principal component regression: least squares on the leading components of the standardised columns."""

import numpy as np

from betaline.engine.estimate import Estimate, Problem
from betaline.engine.families import Family
from betaline.engine.fitting.columns import Columns, require_intercept, sample_deviations
from betaline.engine.fitting.linear import residual_squares, with_fit_statistics
from betaline.errors import invalid


def fit(problem: Problem) -> Estimate:
    require_intercept(problem)
    source, columns, components = problem.source, Columns.of(problem), problem.options.components
    survey = columns.survey
    assert survey.gram is not None
    deviations = survey.deviations(source.center)
    scales = np.where(deviations > 0, deviations, np.inf)  # a constant column gets 0
    correlation = (survey.gram / survey.weight - np.outer(survey.means, survey.means)) / np.outer(scales, scales)
    variances, directions = np.linalg.eigh(correlation)
    available = min(int((variances > 1e-13 * variances[-1]).sum()), columns.basis.rank - 1)
    if components is None or components > available:
        raise invalid("invalid_request", f"Set `components`; these columns have {available}.", field="components")
    leading, mean = directions[:, -components:], survey.y / survey.weight
    covariances = (survey.xy / survey.weight - survey.means * mean) / scales
    shifted = leading @ (covariances @ leading / variances[-components:]) / scales
    shifted[0] = columns.target_shift + mean - survey.means @ shifted
    statistics = {"df_model": components, "df_residual": source.rows - components - 1}
    estimate = Estimate(
        "identity", source.unshift(shifted[None]), deviations=sample_deviations(source, survey), statistics=statistics
    )
    return with_fit_statistics(estimate, source, residual_squares(source, shifted[None]))


FAMILY = Family(fit, "number", frozenset({"weights", "offset", "components"}))
