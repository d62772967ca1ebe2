"""Linear models: least squares with R's inference, and the statistics that any linear fit has."""

from dataclasses import replace

import numpy as np
import scipy

from betaline.engine.arrays import Floats, Moments, ratio
from betaline.engine.estimate import Estimate, Problem
from betaline.engine.fitting.columns import Columns
from betaline.engine.fitting.penalty import fit_penalized
from betaline.engine.losses import SquaredLoss
from betaline.engine.solvers.least_squares import solve_least_squares
from betaline.engine.solvers.likelihood import deviance_and_pearson
from betaline.engine.solvers.source import Source
from betaline.errors import Notice


def fit_linear(problem: Problem) -> Estimate:
    if problem.options.penalty == 0:
        return fit_least_squares(problem)
    estimate, shifted = fit_penalized(problem, "identity", SquaredLoss())
    residual = estimate.statistics.get("deviance") or residual_squares(problem.source, shifted)
    return with_fit_statistics(estimate, problem.source, residual)


def fit_least_squares(problem: Problem) -> Estimate:
    source, columns = problem.source, Columns.of(problem)
    basis = columns.basis
    solution = solve_least_squares(source, columns.survey, basis, columns.target_shift)
    estimate = replace(columns.estimate("identity", solution.coefficients[None]), remainders=solution.remainders)
    estimate = with_fit_statistics(estimate, source, solution.residual_squares)
    estimate = replace(estimate, statistics=_classical_statistics(estimate, source, basis.rank))
    if source.rows == basis.rank:
        message = "There are as many coefficients as rows, so the fit is exact and nothing can be said of its error."
        return replace(estimate, notices=(*estimate.notices, Notice("no_residual_df", message)))
    weight, mean = columns.survey.weight, columns.target_shift + columns.survey.y / columns.survey.weight
    target_size = np.hypot(mean, estimate.target_deviation)
    if np.sqrt(solution.residual_squares / weight) <= rounding_error(estimate, target_size):
        message = (
            "The fit is essentially perfect: its residuals are rounding error, so standard errors and tests mean "
            "nothing. Check that no term is computed from the target."
        )
        estimate = replace(estimate, notices=(*estimate.notices, Notice("perfect_fit", message)))
    if problem.options.covariance == "classical":
        return columns.with_errors(estimate, basis.whitener * estimate.statistics["residual_std_error"])
    return columns.with_robust_errors(estimate, SquaredLoss(), source.reshift(estimate.effective), basis.whitener)


def rounding_error(estimate: Estimate, target_size: float) -> float:
    """The root mean square residual that comes of a target kept to 15 digits, and of terms that cancel."""
    if estimate.center is None or estimate.deviations is None:
        return 4e-15 * target_size
    sizes = np.hypot(estimate.center, estimate.deviations)
    return 4e-15 * target_size + 5e-16 * float(np.abs(estimate.effective[0]) @ sizes)


def residual_squares(source: Source, shifted: Floats) -> float:
    return deviance_and_pearson(source, SquaredLoss(), shifted)[0]


def with_fit_statistics(estimate: Estimate, source: Source, residual: float) -> Estimate:
    """R² is uncentred where there is no intercept, and leaves out what an offset explains."""
    y = source.tally(lambda targets: Moments.of(targets.net_y, targets.weights))
    total = y.squares if source.intercept else y.squares + y.weight * y.mean**2
    statistics = {
        **estimate.statistics,
        "deviance": residual,
        "null_deviance": total,
        "r_squared": 1 - ratio(residual, total),
    }
    deviation = float(np.sqrt(y.squares / y.weight * ratio(source.rows, source.rows - 1)))
    return replace(estimate, statistics=statistics, target_deviation=deviation)


def _classical_statistics(estimate: Estimate, source: Source, rank: int) -> dict[str, float]:
    rows, residual, total = source.rows, estimate.statistics["deviance"], estimate.statistics["null_deviance"]
    df_residual, df_model = rows - rank, rank - source.intercept
    variance = ratio(residual, df_residual)
    log_likelihood = np.nan
    if variance > 0:
        log_weights = source.tally(lambda targets: 0 if targets.weights is None else np.log(targets.weights).sum())
        log_likelihood = (log_weights - rows * (np.log(2 * np.pi * residual / rows) + 1)) / 2
    f_statistic = ratio(ratio(max(total - residual, 0), df_model), variance) if total > 0 else np.nan
    return {
        **estimate.statistics,
        **information_criteria(log_likelihood, rank + 1, rows),
        "df_residual": df_residual,
        "df_model": df_model,
        "adj_r_squared": 1 - ratio(variance, ratio(total, rows - source.intercept)),
        "residual_std_error": np.sqrt(variance),
        "f_statistic": f_statistic,
        "f_p_value": float(scipy.special.fdtrc(df_model, df_residual, f_statistic)),
    }


def information_criteria(log_likelihood: float, parameters: float, rows: int) -> dict[str, float]:
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": np.log(rows) * parameters - 2 * log_likelihood,
    }
