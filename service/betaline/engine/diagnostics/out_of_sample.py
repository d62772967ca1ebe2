"""Diagnose rows that the fit did not use, from what the model stored: its covariance and its training error."""

from dataclasses import replace

import numpy as np
import scipy

from betaline.engine.data.memory import MemorySource
from betaline.engine.diagnostics.design_effects import cluster_effect
from betaline.engine.diagnostics.quantile_fits import coverage
from betaline.engine.diagnostics.sample import OFF_CENTER, WEIGHT_RANGE, Sample
from betaline.engine.diagnostics.significance import Test
from betaline.engine.numerics.arrays import Floats, ratio
from betaline.engine.numerics.matrix import Matrix
from betaline.engine.numerics.significance import two_sided_p

_FEWEST_DEVIANCES = 20
_NO_ERROR = "The predictions are exact but for rounding."


def _centered(sample: Sample, weights: Floats) -> MemorySource:
    """The rows under these weights, shifted as the stored covariance expects."""
    estimate = sample.model.estimate
    source = replace(sample.source, weights=sample.source.spread(weights), shift=estimate.center)
    if estimate.absorbed is None:
        return source
    return estimate.absorbed.source(source, source.center, estimate.coefficients[0])


def _effect_variances(sample: Sample) -> Floats | float:
    """What the error of absorbed effects adds to the variance of each Pearson residual, as a share of φ."""
    effects = sample.model.estimate.absorbed
    return 0.0 if effects is None else sample.working_weights * effects.variances.at(sample.level_codes)


def training_freedom(sample: Sample) -> float:
    """The residual degrees of freedom of the fit. One that reports none is taken to have one parameter."""
    freedom = sample.model.estimate.statistics.get("df_residual", np.nan)
    rows = sample.model.rows
    return rows.used - 1 if rows and np.isnan(freedom) else freedom


def training_dispersion(sample: Sample) -> float:
    """φ, the variance of a Pearson residual, as the training rows had it; NaN where that is not known."""
    estimate = sample.model.estimate
    if not np.isnan(estimate.dispersion):
        return estimate.dispersion
    squares = estimate.statistics.get("pearson", estimate.statistics.get("deviance", np.nan))
    return ratio(squares, training_freedom(sample))


def fit_variances(sample: Sample, factor: Floats) -> Floats:
    """Wᵢ xᵢᵀCxᵢ, (rows,): what the estimates' covariance C adds to the variance of each Pearson residual.

    `factor` is (design columns, rank), with C = `factor` × `factor`ᵀ. W are the working weights.
    """
    if sample.model.encoding.credibility:
        return sample.level_fit_variances
    source = _centered(sample, sample.working_weights)
    parts = source.sweep(lambda block: [block.weigh(np.square(block.x.times(factor.T)).sum(axis=0))])
    return np.concatenate(parts) + training_dispersion(sample) * _effect_variances(sample)


def bias(sample: Sample) -> Test | str:
    """Whether Σ w (y − μ) is 0. Its variance is φ Σ w V(μ) + aᵀCa, for a = Σ w (dμ/dη) x, by the delta method.

    The effect is the mean residual, in deviations of the noise.
    """
    if not sample.has_one_mean:
        return "It needs one expected value a row."
    if sample.is_exact or sample.count < 2:
        return _NO_ERROR if sample.is_exact else "One row cannot tell bias from noise."
    if sample.is_out_of_range:
        return sample.why_no_basis
    if sample.quantile is not None:
        return coverage(sample, sample.quantile)
    weights = sample.weights
    residuals = sample.y - sample.fitted
    total = float(weights @ residuals)
    seen = np.square(weights * (residuals - total / weights.sum())).sum() * sample.count / (sample.count - 1)
    expected = training_dispersion(sample) * float(weights @ (sample.variances * sample.design_effects))
    # The larger of the two, so that noisier rows do not pass for biased ones.
    noise = float(np.fmax(seen, np.nan if sample.was_exact else expected))
    variance = noise * cluster_effect(sample.clusters, weights * residuals) + _variance_of_total(sample, noise)
    statistic = ratio(total, np.sqrt(variance))
    freedom = training_freedom(sample) if sample.model.rows else sample.count - 1
    p_value = float(two_sided_p(np.array(statistic), freedom if sample.estimates_dispersion else np.inf))
    effect = ratio(abs(total), np.sqrt(noise * weights.sum() / sample.mean_design_effect))
    return Test("bias", statistic, p_value, effect=effect * _relative_noise(sample))


def _variance_of_total(sample: Sample, noise: float) -> float:
    """Of Σ w μ, from the error of the estimates. With no covariance, the training mean's error stands in."""
    model = sample.model
    if model.estimate.factor is None:
        return noise * sample.count / model.rows.used if model.rows else 0.0
    rates = sample.weights * sample.glm.link.derivative(sample.eta[0])
    source = _centered(sample, rates)
    gradient = source.sweep(lambda block: block.x.project(block.weigh(np.ones((1, block.x.rows)))))
    variance = float(np.square(gradient @ model.estimate.factor).sum())
    if model.encoding.credibility:
        by_level = scipy.sparse.csr_array([source.weights @ model.levels_of(sample.frame)])
        variance = float(model.estimate.errors_with_levels(Matrix(gradient.T), by_level)[0] ** 2)
    if (effects := model.estimate.absorbed) is not None:
        variance += training_dispersion(sample) * effects.variances.of_sum(sample.level_codes, rates)
    return variance if model.recipe.covariance.is_robust else variance * sample.mean_design_effect


def _relative_noise(sample: Sample) -> float:
    """A rare event's rate can double within a small part of its deviation, so those effects are relative to it."""
    if sample.has_additive_errors:
        return 1.0
    low, high = sample.glm.distribution.mean_range
    room = np.average((sample.fitted - low) * (1 - sample.fitted / high), weights=sample.weights)
    variance = training_dispersion(sample) * np.average(sample.variances, weights=sample.weights)
    return float(np.fmax(np.sqrt(variance) / max(room, 1 / WEIGHT_RANGE), 1))


def prediction_error(sample: Sample) -> Test | str:
    """Whether a row's deviance is larger than in training. The effect is the ratio of the two, less 1.

    With additive errors this is Chow's (1960) predictive F. Otherwise it is a two-sample t of the mean deviance, as it
    is for a median on enough rows, since its errors may have long tails.
    """
    model = sample.model
    trained = model.estimate.statistics.get("deviance", np.nan)
    if model.rows is None or np.isnan(trained):
        return "The model has no training deviance to compare with."
    if sample.is_off_center:
        return OFF_CENTER
    if not sample.deviances.max() < 1e150:
        return "Some rows' errors are too large to square."
    if sample.lacks_scale:
        return _NO_ERROR
    if sample.was_exact:
        return "The training fit was essentially perfect, so it has no error to compare with."
    inflation = cluster_effect(sample.clusters, sample.deviances)
    if sample.has_additive_errors and (sample.quantile is None or sample.count < _FEWEST_DEVIANCES):
        freedom = training_freedom(sample)
        statistic = ratio(_net_squares(sample) / sample.count, ratio(trained, freedom))
        p_value = float(scipy.special.fdtrc(sample.count / inflation, freedom / inflation, statistic))
        return Test("prediction_error", statistic, p_value, sample.count, statistic - 1)
    if sample.count < _FEWEST_DEVIANCES:
        return f"Deviances are too skewed to compare on fewer than {_FEWEST_DEVIANCES} rows."
    # By Akaike's argument, each coefficient makes new rows' deviance about 2φ larger than the training rows'.
    parameters = model.coefficients.size + model.estimate.effects
    optimism = 2 * parameters * training_dispersion(sample) if sample.is_likelihood_fit else 0
    usual = (trained + optimism) / model.rows.used
    if model.estimate.level_factor is not None:  # the half that is the estimates' error depends on these rows' levels
        usual += float(sample.level_fit_variances.mean()) - optimism / 2 / model.rows.used
    mean = sample.deviances.mean()
    variance = inflation * sample.deviances.var(ddof=1) * (1 / sample.count + 1 / model.rows.used)
    statistic = ratio(mean - usual, np.sqrt(variance))
    p_value = float(scipy.special.stdtr(sample.count - 1, -statistic))
    return Test("prediction_error", statistic, p_value, effect=ratio(mean, usual) - 1)


def _net_squares(sample: Sample) -> float:
    """The squared errors, less what the estimates' own error accounts for: Chow's test, by Woodbury's identity."""
    squares = float(sample.pearson @ (sample.pearson / (1 + _effect_variances(sample))))
    factor = sample.model.estimate.factor
    if factor is None:
        return squares
    if sample.model.encoding.credibility:
        return float(np.square(sample.pearson) @ (1 / (1 + sample.level_fit_variances / training_dispersion(sample))))
    scaled = factor / training_dispersion(sample) ** 0.5
    residuals = sample.source.spread(sample.working_residuals)
    source = _centered(sample, sample.working_weights)
    gram = source.sweep(lambda block: block.x.gram(block.weights))
    along = source.sweep(lambda block: block.x.project(block.weigh(residuals[block.rows][None]))[0])
    values, vectors = np.linalg.eigh(np.nan_to_num(scaled.T @ gram @ scaled))
    return max(squares - float(np.sum(np.square(along @ scaled @ vectors) / (1 + np.maximum(values, 0)))), 0.0)
