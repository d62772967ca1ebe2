"""Linear models: least squares with R's inference, and the statistics that any linear fit has."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy

from betaline.engine.data.source import Source
from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.options import PENALTY, covariance_of
from betaline.engine.fitting.penalty import fit_penalized
from betaline.engine.glm.covariances import EstimatingEquations
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.distributions.normal import LEAST_SQUARES
from betaline.engine.numerics.arrays import Floats, Moments, ratio
from betaline.engine.numerics.freedom import Freedom
from betaline.engine.numerics.significance import wald_statistic
from betaline.engine.options import Options
from betaline.engine.predictors.linear import LinearPredictor
from betaline.engine.solvers.least_squares import Solution, solve_least_squares
from betaline.engine.solvers.likelihood import deviance_and_pearson


def gaussian(options: Options) -> Glm:
    """The `glm` of a family whose target is its linear predictor plus noise."""
    return LEAST_SQUARES


linear_model = partial(LinearPredictor, likelihood=LEAST_SQUARES)


def fit_linear(training: Training) -> Estimate:
    """Least squares, with any penalty that the options ask for."""
    if training.options[PENALTY] == 0:
        return fit_least_squares(training)
    estimate, shifted = fit_penalized(training, LEAST_SQUARES, linear_model)
    residual = estimate.statistics.get("deviance") or residual_squares(training.source, shifted)
    return with_fit_statistics(estimate, training.source, residual)


def fit_least_squares(training: Training) -> Estimate:
    """Minimise Σ w (y − xᵀb)², with the statistics of R's `summary.lm`."""
    source = training.source
    decomposition = Decomposition.of(training)
    basis = decomposition.basis
    products = decomposition.products
    solution = solve_least_squares(source, products, basis, decomposition.target_shift)
    bread = basis.whitener
    if bounded := decomposition.bounded_maximum(LEAST_SQUARES, source.reshift(solution.coefficients[None])):
        solution = Solution(source.unshift(bounded.coefficients)[0], residual_squares(source, bounded.coefficients))
        decomposition, bread = replace(decomposition, held=bounded.held), bounded.factor
    predictor_of = partial(linear_model, remainders=solution.remainders)
    estimate = decomposition.estimate(solution.coefficients[None], predictor_of)
    estimate = with_fit_statistics(estimate, source, solution.residual_squares)
    estimate = replace(estimate, statistics=_classical_statistics(estimate, source, decomposition.freedom))
    if bounded:  # the null model may lie beyond the bounds, and F does not hold on their edge
        estimate = estimate.with_statistics(f_statistic=np.nan, f_p_value=np.nan)
    if decomposition.freedom.unspanned == 0:
        message = "There are as many coefficients as rows, so the fit is exact and nothing can be said of its error."
        return estimate.warning("no_residual_df", message)
    target_size = np.hypot(decomposition.target_mean, estimate.target_deviation)
    if np.sqrt(solution.residual_squares / products.weight) <= rounding_error(estimate, target_size):
        message = (
            "The fit is essentially perfect: its residuals are rounding error, so it has no tests or "
            "likelihood. Check that no term is computed from the target."
        )
        estimate = estimate.warning("perfect_fit", message)
    shifted = source.reshift(estimate.predictor.effective)
    equations = EstimatingEquations(LEAST_SQUARES, shifted, bread, estimate.dispersion)
    estimate = decomposition.with_covariance(estimate, equations)
    return with_wald_f(estimate, source) if covariance_of(training.options).is_robust else estimate


def with_wald_f(estimate: Estimate, source: Source) -> Estimate:
    """F = bᵀC⁻¹b / q, for the q coefficients b beside the intercept, and their covariance C."""
    chi_squared = np.nan
    tested = np.flatnonzero(~np.isnan(estimate.coefficients[0]))[int(source.intercept) :]
    has_errors = estimate.std_errors is not None and not np.isnan(estimate.std_errors[0, tested]).any()
    if estimate.factor is not None and has_errors and not np.isnan(estimate.statistics["f_statistic"]):
        chi_squared = wald_statistic(estimate.coefficients[0, tested], estimate.factor[tested])
    f_statistic = ratio(chi_squared, len(tested))
    p_value = float(scipy.special.fdtrc(len(tested), estimate.degrees_of_freedom, f_statistic))
    return estimate.with_statistics(f_statistic=f_statistic, f_p_value=p_value)


def rounding_error(estimate: Estimate, target_size: float) -> float:
    """The root mean square residual that comes of a target kept to 15 digits, and of terms that cancel."""
    if estimate.center is None or estimate.deviations is None:
        return 4e-15 * target_size
    sizes = np.hypot(estimate.center, estimate.deviations)
    return 4e-15 * target_size + 5e-16 * float(np.abs(estimate.predictor.effective[0]) @ sizes)


def residual_squares(source: Source, shifted: Floats) -> float:
    """Σ w (y − offset − xᵀb)², for (1, width) coefficients of the shifted columns."""
    return deviance_and_pearson(source, LEAST_SQUARES, shifted)[0]


def with_fit_statistics(estimate: Estimate, source: Source, residual: float) -> Estimate:
    """R² = 1 − `residual` / Σw(y − ȳ)², with y net of any offset. Where there is no intercept, ȳ is 0, as in R."""
    y = source.sweep_targets(lambda targets: Moments.of(targets.net_y, targets.weights))
    total = y.squares if source.intercept else y.squares + y.weight * y.mean**2
    statistics = {
        **estimate.statistics,
        "deviance": residual,
        "null_deviance": total,
        "r_squared": 1 - ratio(residual, total),
    }
    deviation = float(np.sqrt(y.squares / y.weight * ratio(source.rows, source.rows - 1)))
    return replace(estimate, statistics=statistics, target_deviation=deviation)


def _classical_statistics(estimate: Estimate, source: Source, freedom: Freedom) -> dict[str, float]:
    """σ² = RSS / (n − k), F = (TSS − RSS) / (df_model σ²), and the adjusted R² = 1 − σ² / (TSS / (n − intercept))."""
    rows = source.rows
    residual = estimate.statistics["deviance"]
    total = estimate.statistics["null_deviance"]
    df_residual = freedom.residual
    df_model = freedom.model
    variance = ratio(residual, df_residual)
    log_likelihood = LEAST_SQUARES.log_likelihood(source, residual) if variance > 0 else np.nan
    f_statistic = ratio(ratio(max(total - residual, 0), df_model), variance) if total > 0 else np.nan
    return {
        **estimate.statistics,
        **information_criteria(log_likelihood, freedom.parameters + 1, rows),
        "df_residual": df_residual,
        "df_model": df_model,
        "adj_r_squared": 1 - ratio(variance, ratio(total, rows - freedom.intercept)),
        "residual_std_error": np.sqrt(variance),
        "f_statistic": f_statistic,
        "f_p_value": float(scipy.special.fdtrc(df_model, df_residual, f_statistic)),
    }


def information_criteria(log_likelihood: float, parameters: float, rows: int) -> dict[str, float]:
    """AIC = 2k − 2 log L and BIC = k log n − 2 log L, for k parameters and n rows."""
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": np.log(rows) * parameters - 2 * log_likelihood,
    }
