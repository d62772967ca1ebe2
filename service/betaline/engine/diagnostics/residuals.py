"""Residuals and influence, as R defines them. No rows × rows matrix is ever formed."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from betaline.engine.diagnostics import out_of_sample
from betaline.engine.diagnostics.sample import VARIANCE_RANGE, Sample
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.basis import Basis

_INFLUENCE = "standardized, studentized, leverage, cooks_distance"


@dataclass(frozen=True)
class Residuals:
    """NaN where a figure is undefined. `pearson` and `deviance` are None for linear models.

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
    undefined = np.full(sample.count, np.nan)
    if not sample.has_one_mean:
        return _of_several_classes(sample, undefined)
    residual = sample.y - sample.fitted
    plain = Residuals(sample.fitted, residual, undefined, undefined, undefined, undefined)
    if not sample.is_linear:
        plain = replace(plain, pearson=sample.pearson, deviance=np.sign(sample.pearson) * np.sqrt(sample.deviances))
    if sample.is_out_of_range:
        sample.unavailable["fitted, residual, pearson, deviance (some rows)"] = "A figure that overflows is null."
    if not sample.is_training:
        return _of_new_rows(sample, plain)
    if sample.basis is None:
        sample.unavailable[_INFLUENCE] = sample.why_no_basis
    elif sample.is_shrunk:
        sample.unavailable[_INFLUENCE] = "They belong to a fit with no penalty and no dropped components."
    else:
        return _of_training_rows(sample, sample.basis, plain)
    return plain


def _of_training_rows(sample: Sample, basis: Basis, plain: Residuals) -> Residuals:
    leverage = sample.leverage(basis)
    residual_shares = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
    pearson, freedom = sample.pearson, sample.count - basis.rank
    if plain.deviance is not None:
        standardized = plain.deviance / np.sqrt(residual_shares)
        studentized = np.sign(plain.deviance) * np.sqrt(plain.deviance**2 + leverage * pearson**2 / residual_shares)
        cooks = np.square(pearson / residual_shares) * leverage / basis.rank
    else:
        scale = sample.model.estimate.statistics.get("scale", np.sqrt(np.divide(pearson @ pearson, freedom)))
        if sample.is_exact or not scale > 0:
            reason = "The fit is essentially perfect, so there is no error to scale by."
            sample.unavailable["standardized, studentized, cooks_distance"] = reason
            return replace(plain, leverage=leverage)
        standardized = pearson / np.sqrt(residual_shares) / scale
        studentized = _studentized(sample, standardized, residual_shares, freedom)
        cooks = standardized**2 * leverage / (residual_shares * basis.rank)
    if np.isnan(residual_shares).any():
        sample.unavailable["standardized, studentized, cooks_distance (some rows)"] = (
            "A row with a leverage of 1 decides its own fit."
        )
    if not sample.is_likelihood_fit:
        reason = "Leaving a row out has a closed form only for unpenalised likelihoods."
        sample.unavailable["studentized, cooks_distance"] = reason
        return replace(plain, standardized=standardized, leverage=leverage)
    if (np.isfinite(standardized) & ~np.isfinite(studentized)).any():
        sample.unavailable["studentized (some rows)"] = (
            "Without the row the fit is exact, and has no error to scale by."
        )
    return replace(plain, standardized=standardized, studentized=studentized, leverage=leverage, cooks_distance=cooks)


def _studentized(sample: Sample, standardized: Floats, residual_shares: Floats, freedom: int) -> Floats:
    if freedom < 2:
        return np.full(sample.count, np.nan)
    left = 1 - standardized**2 / freedom  # the share of the squared error that outlasts the row
    rounding = (
        1e-13 + 4e-15 * np.sqrt(sample.weights @ sample.y**2 / (sample.pearson @ sample.pearson))
    ) / residual_shares
    return np.asarray(standardized * np.sqrt((1 - 1 / freedom) / np.where(left <= np.minimum(rounding, 1e-4), 0, left)))


def _of_new_rows(sample: Sample, plain: Residuals) -> Residuals:
    """A new row's error adds to that of the estimates, so its variance goes as 1 + leverage, not 1 − leverage."""
    sample.unavailable["studentized, cooks_distance"] = "They measure leaving a row out, and these rows were never in."
    factor, noise = sample.model.estimate.factor, out_of_sample.noise_variance(sample)
    if factor is None or not noise > 0:
        sample.unavailable["standardized, leverage"] = "New rows need the fit's covariance, and this model stores none."
        return plain
    of_fit = np.where(sample.variances < VARIANCE_RANGE, out_of_sample.fit_variances(sample, factor), np.nan)
    if sample.is_likelihood_fit and not sample.model.recipe.covariance.is_robust:
        plain = replace(plain, leverage=of_fit / noise)
    else:
        sample.unavailable["leverage"] = "New rows need the classical covariance, and this model stores a robust one."
    if sample.was_exact:
        sample.unavailable["standardized"] = (
            "The training fit was essentially perfect, so there is no error to scale by."
        )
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
    pearson, deviance = np.sqrt(sample.weights * np.expm1(-own)), np.sqrt(-2 * sample.weights * own)
    return Residuals(np.exp(own), -np.expm1(own), undefined, undefined, undefined, undefined, pearson, deviance)
