"""Judge rows that had no say in the fit, by what the model stored: its covariance and its training error."""

from dataclasses import replace

import numpy as np
import scipy

from betaline.engine.arrays import Floats, ratio
from betaline.engine.diagnostics.examination import Examination
from betaline.engine.diagnostics.significance import Test
from betaline.engine.inference import two_sided_p
from betaline.engine.solvers.held import HeldSource

_FEWEST_DEVIANCES = 20
_NO_ERROR = "The predictions are exact but for rounding."


def _centered(exam: Examination) -> HeldSource:
    """The working rows, shifted as the stored covariance expects."""
    return replace(exam.working, shift=exam.model.estimate.center)


def training_freedom(exam: Examination) -> float:
    """A fit that counts no degrees of freedom is taken to have used one."""
    freedom, rows = exam.model.estimate.statistics.get("df_residual", np.nan), exam.model.rows
    return rows.used - 1 if rows and np.isnan(freedom) else freedom


def noise_variance(exam: Examination) -> float:
    """Of a Pearson residual, as the training rows had it; NaN where that is not known."""
    if not exam.is_linear:
        return 1.0
    statistics = exam.model.estimate.statistics
    mean_square = ratio(statistics.get("deviance", np.nan), training_freedom(exam))
    return statistics.get("residual_std_error", mean_square**0.5) ** 2


def fit_variances(exam: Examination, factor: Floats) -> Floats:
    """What the error of the estimates adds to the variance of each row's Pearson residual."""
    source = _centered(exam)
    return np.concatenate(source.sweep(lambda block: [block.weigh(np.square(block.x.times(factor.T)).sum(axis=0))]))


def bias(exam: Examination) -> Test | str:
    """Whether the residuals' mean is 0, allowing for the error of the estimates. The effect is in noise deviations."""
    if not exam.has_one_mean:
        return "It needs one expected value a row."
    if exam.is_exact or exam.count < 2:
        return _NO_ERROR if exam.is_exact else "One row cannot tell bias from noise."
    if exam.is_out_of_range:
        return exam.why_no_basis
    weights, factor, rows = exam.weights, exam.model.estimate.factor, exam.model.rows
    residuals, information = exam.y - exam.fitted, float(weights @ (exam.variances * exam.design_effects))
    total = float(weights @ residuals)
    seen = np.square(weights * (residuals - total / weights.sum())).sum() * ratio(exam.count, exam.count - 1)
    # The larger of the two, so that noisier rows do not pass for biased ones.
    noise = float(np.fmax(seen, np.nan if exam.is_linear and exam.was_exact else noise_variance(exam) * information))
    if factor is None:
        of_fit = noise * exam.count / rows.used if rows else 0.0
    else:
        sums = _centered(exam).sweep(lambda block: block.x.project(block.weigh(np.ones((1, block.x.rows)))))
        of_fit = float(np.square(sums @ factor).sum())
        if exam.model.recipe.options.covariance == "classical":
            of_fit *= exam.mean_design_effect
    statistic = ratio(total, np.sqrt(noise + of_fit))
    freedom = (training_freedom(exam) if rows else exam.count - 1) if exam.is_linear else np.inf
    p_value = float(two_sided_p(np.array(statistic), freedom))
    return Test(
        "bias",
        statistic,
        p_value,
        effect=ratio(abs(total), np.sqrt(noise * weights.sum() / exam.mean_design_effect)) * _unit(exam),
    )


def _unit(exam: Examination) -> float:
    """A rare event's rate can double within a small part of its deviation, so those effects are relative to it."""
    return 1.0 if exam.is_linear else max(float(np.average(exam.bounded_variances, weights=exam.weights)) ** -0.5, 1.0)


def prediction_error(exam: Examination) -> Test | str:
    """Whether a row's deviance is larger than in training. The effect is the ratio of the two, less 1."""
    model = exam.model
    trained = model.estimate.statistics.get("deviance", np.nan)
    if model.rows is None or np.isnan(trained):
        return "The model has no training deviance to compare with."
    if not exam.deviances.max() < 1e150:
        return "Some rows' errors are too large to square."
    if exam.is_linear and exam.is_exact:
        return _NO_ERROR
    if exam.is_linear and exam.was_exact:
        return "The training fit was essentially perfect, so it has no error to compare with."
    if exam.is_linear:
        freedom = training_freedom(exam)
        statistic = ratio(_net_squares(exam) / exam.count, ratio(trained, freedom))
        p_value = float(scipy.special.fdtrc(exam.count, freedom, statistic))
        return Test("prediction_error", statistic, p_value, exam.count, statistic - 1)
    if exam.count < _FEWEST_DEVIANCES:
        return f"Deviances are too skewed to compare on fewer than {_FEWEST_DEVIANCES} rows."
    # By Akaike's argument, each coefficient makes new rows' deviance about 2 larger than the training rows'.
    usual, deviances = (trained + 2 * model.weights.size * exam.is_likelihood_fit) / model.rows.used, exam.deviances
    variance = ratio(np.square(deviances - deviances.mean()).sum(), exam.count - 1)
    statistic = ratio(deviances.mean() - usual, np.sqrt(variance * (1 / exam.count + 1 / model.rows.used)))
    p_value = float(scipy.special.stdtr(exam.count - 1, -statistic))
    return Test("prediction_error", statistic, p_value, effect=ratio(deviances.mean(), usual) - 1)


def _net_squares(exam: Examination) -> float:
    """The squared errors, less what the estimates' own error accounts for: Chow's test, by Woodbury's identity."""
    squares, factor = float(exam.pearson @ exam.pearson), exam.model.estimate.factor
    if factor is None:
        return squares
    scaled, residuals = factor / noise_variance(exam) ** 0.5, exam.source.spread(exam.y - exam.fitted)
    gram, along = _centered(exam).sweep(
        lambda block: (block.x.gram(block.weights), block.x.project(block.weigh(residuals[block.rows][None]))[0]),
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
    )
    values, vectors = np.linalg.eigh(np.nan_to_num(scaled.T @ gram @ scaled))
    return max(squares - float(np.sum(np.square(along @ scaled @ vectors) / (1 + np.maximum(values, 0)))), 0.0)
