"""Residuals and influence, as R defines them. No rows × rows matrix is ever formed."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from betaline.engine.diagnostics import out_of_sample
from betaline.engine.diagnostics.sample import OFF_CENTER, WEIGHT_RANGE, Sample
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.basis import Basis

_INFLUENCE = "standardized, studentized, leverage, cooks_distance"


@dataclass(frozen=True)
class Residuals:
    """NaN where a figure is undefined. `pearson` and `deviance` are None where errors are additive.

    `studentized` is infinite for a row without which the fit would be exact.
    """

    fitted: Floats
    residual: Floats
    standardized: Floats
    studentized: Floats
    leverage: Floats
    cooks_distance: Floats
    pearson: Floats | None = None
    deviance: Floats | None = None


def compute_residuals(sample: Sample) -> Residuals:
    """Each has the shape (rows,). The deviance residual is d = sign(y − μ) √(w × unit deviance)."""
    undefined = np.full(sample.count, np.nan)
    if not sample.has_one_mean:
        return _of_several_classes(sample, undefined)
    residual = sample.y - sample.fitted
    plain = Residuals(sample.fitted, residual, undefined, undefined, undefined, undefined)
    if not sample.has_additive_errors:
        plain = replace(plain, pearson=sample.pearson, deviance=np.sign(sample.pearson) * np.sqrt(sample.deviances))
    if sample.is_out_of_range:
        sample.unavailable["fitted, residual, pearson, deviance (some rows)"] = "A figure that overflows is null."
    if not sample.is_training:
        return _of_new_rows(sample, plain)
    if sample.basis is None:
        sample.unavailable[_INFLUENCE] = sample.why_no_basis
    elif sample.is_shrunk:
        sample.unavailable[_INFLUENCE] = "They belong to a fit with no penalty, active bound or dropped component."
    else:
        return _of_training_rows(sample, sample.basis, plain)
    return plain


def _of_training_rows(sample: Sample, basis: Basis, plain: Residuals) -> Residuals:
    """With Pearson's residual r: `rstandard` is d / √(φ (1 − h)), and `cooks.distance` r² h / (φ k (1 − h)²)."""
    leverage = sample.leverage(basis)
    residual_shares = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
    freedom = sample.freedom(basis.kept).unspanned
    scale = sample.model.estimate.statistics.get("scale", sample.dispersion(freedom) ** 0.5)
    if sample.is_off_center or sample.lacks_scale or not scale > 0:
        reason = "The fit is essentially perfect, so there is no error to scale by."
        sample.unavailable["standardized, studentized, cooks_distance"] = OFF_CENTER if sample.is_off_center else reason
        return replace(plain, leverage=leverage)
    deviance = sample.pearson if plain.deviance is None else plain.deviance
    standardized = deviance / np.sqrt(residual_shares) / scale
    if np.isnan(residual_shares).any():
        reason = "A row with a leverage of 1 decides its own fit."
        sample.unavailable["standardized, studentized, cooks_distance (some rows)"] = reason
    if not sample.is_likelihood_fit:
        reason = "Leaving a row out has a closed form only for unpenalised likelihoods."
        sample.unavailable["studentized, cooks_distance"] = reason
        return replace(plain, standardized=standardized, leverage=leverage)
    studentized = np.sign(deviance) * np.sqrt(deviance**2 + leverage * sample.pearson**2 / residual_shares)
    if sample.estimates_dispersion:
        studentized /= _scales_without(sample, deviance, residual_shares, freedom)
    cooks = np.square(sample.pearson / scale / residual_shares) * leverage / sample.freedom(basis.kept).leverage
    if (np.isfinite(standardized) & ~np.isfinite(studentized)).any():
        reason = "Without the row the fit is exact, and has no error to scale by."
        sample.unavailable["studentized (some rows)"] = reason
    return replace(plain, standardized=standardized, studentized=studentized, leverage=leverage, cooks_distance=cooks)


def _scales_without(sample: Sample, deviance: Floats, residual_shares: Floats, freedom: float) -> Floats:
    """The scale with each row left out, √((Σ d² − dᵢ² / (1 − hᵢ)) / (n − k − 1)): R's `influence(fit)$sigma`."""
    if freedom < 2:
        return np.full(sample.count, np.nan)
    total = deviance @ deviance
    left = 1 - deviance**2 / residual_shares / total
    size = sample.weights @ (sample.y**2 / sample.variances)
    rounding = np.fmin((1e-13 + 4e-15 * np.sqrt(size / total)) / residual_shares, 1e-4)
    return np.asarray(np.sqrt(np.where(left <= rounding, 0, left) * total / (freedom - 1)))


def _of_new_rows(sample: Sample, plain: Residuals) -> Residuals:
    """A new row's error adds to that of the estimates, so its variance goes as 1 + leverage, not 1 − leverage."""
    sample.unavailable["studentized, cooks_distance"] = "They measure leaving a row out, and these rows were never in."
    factor = sample.model.estimate.factor
    noise = out_of_sample.training_dispersion(sample)
    if factor is None or not noise > 0:
        sample.unavailable["standardized, leverage"] = "New rows need the fit's covariance, and this model stores none."
        return plain
    of_fit = np.where(sample.information < WEIGHT_RANGE, out_of_sample.fit_variances(sample, factor), np.nan)
    if sample.is_likelihood_fit and not sample.model.recipe.covariance.is_robust:
        plain = replace(plain, leverage=of_fit / noise)
    else:
        sample.unavailable["leverage"] = "New rows need the classical covariance, and this model stores another."
    if sample.is_off_center or sample.was_exact:
        reason = "The training fit was essentially perfect, so there is no error to scale by."
        sample.unavailable["standardized"] = OFF_CENTER if sample.is_off_center else reason
        return plain
    raw = sample.pearson if plain.deviance is None else plain.deviance
    return replace(plain, standardized=raw / np.sqrt(noise + of_fit))


def _of_several_classes(sample: Sample, undefined: Floats) -> Residuals:
    """`fitted` is the probability given to the class that was observed."""
    predictor = sample.model.predictor
    if not predictor.has_probabilities:
        sample.unavailable["residuals"] = "The model gives labels and no probabilities."
        return Residuals(*[undefined] * 8)
    sample.unavailable[_INFLUENCE] = sample.why_no_basis
    logs = scipy.special.log_softmax(predictor.class_scores(sample.scores), axis=0)
    own = logs[sample.y.astype(np.intp), np.arange(sample.count)]
    pearson = np.sqrt(sample.weights * np.expm1(-own))
    deviance = np.sqrt(-2 * sample.weights * own)
    return Residuals(np.exp(own), -np.expm1(own), undefined, undefined, undefined, undefined, pearson, deviance)
