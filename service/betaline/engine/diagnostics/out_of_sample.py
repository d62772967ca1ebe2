"""Judge rows that had no say in the fit, by what the model stored: its covariance and its training error."""

from dataclasses import replace

import numpy as np
import scipy

from betaline.engine.data.memory import MemorySource
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.significance import Test
from betaline.engine.numerics.arrays import Floats, ratio
from betaline.engine.numerics.significance import two_sided_p

_FEWEST_DEVIANCES = 20
_NO_ERROR = "The predictions are exact but for rounding."


def _centered(sample: Sample) -> MemorySource:
    """The working rows, shifted as the stored covariance expects."""
    return replace(sample.working, shift=sample.model.estimate.center)


def training_freedom(sample: Sample) -> float:
    """A fit that counts no degrees of freedom is taken to have used one."""
    freedom, rows = sample.model.estimate.statistics.get("df_residual", np.nan), sample.model.rows
    return rows.used - 1 if rows and np.isnan(freedom) else freedom


def noise_variance(sample: Sample) -> float:
    """Of a Pearson residual, as the training rows had it; NaN where that is not known."""
    if not sample.is_linear:
        return 1.0
    statistics = sample.model.estimate.statistics
    mean_square = ratio(statistics.get("deviance", np.nan), training_freedom(sample))
    return statistics.get("residual_std_error", mean_square**0.5) ** 2


def fit_variances(sample: Sample, factor: Floats) -> Floats:
    """What the error of the estimates adds to the variance of each row's Pearson residual."""
    source = _centered(sample)
    return np.concatenate(source.sweep(lambda block: [block.weigh(np.square(block.x.times(factor.T)).sum(axis=0))]))


def bias(sample: Sample) -> Test | str:
    """Whether the residuals' mean is 0, allowing for the error of the estimates. The effect is in noise deviations."""
    if not sample.has_one_mean:
        return "It needs one expected value a row."
    if sample.is_exact or sample.count < 2:
        return _NO_ERROR if sample.is_exact else "One row cannot tell bias from noise."
    if sample.is_out_of_range:
        return sample.why_no_basis
    weights, factor, rows = sample.weights, sample.model.estimate.factor, sample.model.rows
    residuals, information = sample.y - sample.fitted, float(weights @ (sample.variances * sample.design_effects))
    total = float(weights @ residuals)
    seen = np.square(weights * (residuals - total / weights.sum())).sum() * ratio(sample.count, sample.count - 1)
    # The larger of the two, so that noisier rows do not pass for biased ones.
    noise = float(
        np.fmax(seen, np.nan if sample.is_linear and sample.was_exact else noise_variance(sample) * information)
    )
    if factor is None:
        of_fit = noise * sample.count / rows.used if rows else 0.0
    else:
        sums = _centered(sample).sweep(lambda block: block.x.project(block.weigh(np.ones((1, block.x.rows)))))
        of_fit = float(np.square(sums @ factor).sum())
        if not sample.model.recipe.covariance.is_robust:
            of_fit *= sample.mean_design_effect
    statistic = ratio(total, np.sqrt(noise + of_fit))
    freedom = (training_freedom(sample) if rows else sample.count - 1) if sample.is_linear else np.inf
    p_value = float(two_sided_p(np.array(statistic), freedom))
    return Test(
        "bias",
        statistic,
        p_value,
        effect=ratio(abs(total), np.sqrt(noise * weights.sum() / sample.mean_design_effect)) * _unit(sample),
    )


def _unit(sample: Sample) -> float:
    """A rare event's rate can double within a small part of its deviation, so those effects are relative to it."""
    return (
        1.0
        if sample.is_linear
        else max(float(np.average(sample.bounded_variances, weights=sample.weights)) ** -0.5, 1.0)
    )


def prediction_error(sample: Sample) -> Test | str:
    """Whether a row's deviance is larger than in training. The effect is the ratio of the two, less 1."""
    model = sample.model
    trained = model.estimate.statistics.get("deviance", np.nan)
    if model.rows is None or np.isnan(trained):
        return "The model has no training deviance to compare with."
    if not sample.deviances.max() < 1e150:
        return "Some rows' errors are too large to square."
    if sample.is_linear and sample.is_exact:
        return _NO_ERROR
    if sample.is_linear and sample.was_exact:
        return "The training fit was essentially perfect, so it has no error to compare with."
    if sample.is_linear:
        freedom = training_freedom(sample)
        statistic = ratio(_net_squares(sample) / sample.count, ratio(trained, freedom))
        p_value = float(scipy.special.fdtrc(sample.count, freedom, statistic))
        return Test("prediction_error", statistic, p_value, sample.count, statistic - 1)
    if sample.count < _FEWEST_DEVIANCES:
        return f"Deviances are too skewed to compare on fewer than {_FEWEST_DEVIANCES} rows."
    # By Akaike's argument, each coefficient makes new rows' deviance about 2 larger than the training rows'.
    usual, deviances = (
        (trained + 2 * model.coefficients.size * sample.is_likelihood_fit) / model.rows.used,
        sample.deviances,
    )
    variance = ratio(np.square(deviances - deviances.mean()).sum(), sample.count - 1)
    statistic = ratio(deviances.mean() - usual, np.sqrt(variance * (1 / sample.count + 1 / model.rows.used)))
    p_value = float(scipy.special.stdtr(sample.count - 1, -statistic))
    return Test("prediction_error", statistic, p_value, effect=ratio(deviances.mean(), usual) - 1)


def _net_squares(sample: Sample) -> float:
    """The squared errors, less what the estimates' own error accounts for: Chow's test, by Woodbury's identity."""
    squares, factor = float(sample.pearson @ sample.pearson), sample.model.estimate.factor
    if factor is None:
        return squares
    scaled, residuals = factor / noise_variance(sample) ** 0.5, sample.source.spread(sample.y - sample.fitted)
    gram, along = _centered(sample).sweep(
        lambda block: (block.x.gram(block.weights), block.x.project(block.weigh(residuals[block.rows][None]))[0]),
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
    )
    values, vectors = np.linalg.eigh(np.nan_to_num(scaled.T @ gram @ scaled))
    return max(squares - float(np.sum(np.square(along @ scaled @ vectors) / (1 + np.maximum(values, 0)))), 0.0)
