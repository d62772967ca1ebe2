"""Residuals and influence, as R defines them. No rows × rows matrix is ever formed."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from betaline.engine.arrays import Floats
from betaline.engine.diagnostics import new_rows
from betaline.engine.diagnostics.examination import VARIANCE_RANGE, Examination
from betaline.engine.links import class_scores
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


def compute_residuals(exam: Examination) -> Residuals:
    undefined = np.full(exam.count, np.nan)
    if not exam.has_one_mean:
        return _of_several_classes(exam, undefined)
    residual = exam.y - exam.fitted
    plain = Residuals(exam.fitted, residual, undefined, undefined, undefined, undefined)
    if not exam.is_linear:
        plain = replace(plain, pearson=exam.pearson, deviance=np.sign(exam.pearson) * np.sqrt(exam.deviances))
    if exam.is_out_of_range:
        exam.unavailable["fitted, residual, pearson, deviance (some rows)"] = "A figure that overflows is null."
    if not exam.is_training:
        return _of_new_rows(exam, plain)
    if exam.basis is None:
        exam.unavailable[_INFLUENCE] = exam.why_no_basis
    elif exam.is_shrunk:
        exam.unavailable[_INFLUENCE] = "They belong to a fit with no penalty and no dropped components."
    else:
        return _of_training_rows(exam, exam.basis, plain)
    return plain


def _of_training_rows(exam: Examination, basis: Basis, plain: Residuals) -> Residuals:
    leverage = exam.leverage(basis)
    slack = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
    pearson, freedom = exam.pearson, exam.count - basis.rank
    if plain.deviance is not None:
        standardized = plain.deviance / np.sqrt(slack)
        studentized = np.sign(plain.deviance) * np.sqrt(plain.deviance**2 + leverage * pearson**2 / slack)
        cooks = np.square(pearson / slack) * leverage / basis.rank
    else:
        scale = exam.model.estimate.statistics.get("scale", np.sqrt(np.divide(pearson @ pearson, freedom)))
        if exam.is_exact or not scale > 0:
            reason = "The fit is essentially perfect, so there is no error to scale by."
            exam.unavailable["standardized, studentized, cooks_distance"] = reason
            return replace(plain, leverage=leverage)
        standardized = pearson / np.sqrt(slack) / scale
        studentized = _studentized(exam, standardized, slack, freedom)
        cooks = standardized**2 * leverage / (slack * basis.rank)
    if np.isnan(slack).any():
        exam.unavailable["standardized, studentized, cooks_distance (some rows)"] = (
            "A row with a leverage of 1 decides its own fit."
        )
    if not exam.is_likelihood_fit:
        reason = "Leaving a row out has a closed form only for unpenalised likelihoods."
        exam.unavailable["studentized, cooks_distance"] = reason
        return replace(plain, standardized=standardized, leverage=leverage)
    if (np.isfinite(standardized) & ~np.isfinite(studentized)).any():
        exam.unavailable["studentized (some rows)"] = "Without the row the fit is exact, and has no error to scale by."
    return replace(plain, standardized=standardized, studentized=studentized, leverage=leverage, cooks_distance=cooks)


def _studentized(exam: Examination, standardized: Floats, slack: Floats, freedom: int) -> Floats:
    if freedom < 2:
        return np.full(exam.count, np.nan)
    left = 1 - standardized**2 / freedom  # the share of the squared error that outlasts the row
    rounding = (1e-13 + 4e-15 * np.sqrt(exam.weights @ exam.y**2 / (exam.pearson @ exam.pearson))) / slack
    return np.asarray(standardized * np.sqrt((1 - 1 / freedom) / np.where(left <= np.minimum(rounding, 1e-4), 0, left)))


def _of_new_rows(exam: Examination, plain: Residuals) -> Residuals:
    """A new row's error adds to that of the estimates, so its variance goes as 1 + leverage, not 1 − leverage."""
    exam.unavailable["studentized, cooks_distance"] = "They measure leaving a row out, and these rows were never in."
    factor, noise = exam.model.estimate.factor, new_rows.noise_variance(exam)
    if factor is None or not noise > 0:
        exam.unavailable["standardized, leverage"] = "New rows need the fit's covariance, and this model stores none."
        return plain
    of_fit = np.where(exam.variances < VARIANCE_RANGE, new_rows.fit_variances(exam, factor), np.nan)
    if exam.is_likelihood_fit and exam.model.recipe.options.covariance == "classical":
        plain = replace(plain, leverage=of_fit / noise)
    else:
        exam.unavailable["leverage"] = "New rows need the classical covariance, and this model stores a robust one."
    if exam.was_exact:
        exam.unavailable["standardized"] = "The training fit was essentially perfect, so there is no error to scale by."
        return plain
    raw = exam.pearson if plain.deviance is None else plain.deviance
    return replace(plain, standardized=raw / np.sqrt(noise + of_fit))


def _of_several_classes(exam: Examination, undefined: Floats) -> Residuals:
    """`fitted` is the probability given to the class that was observed."""
    link = exam.model.estimate.link
    if link == "vote":
        exam.unavailable["residuals"] = "The model gives labels and no probabilities."
        return Residuals(*[undefined] * 8)
    exam.unavailable[_INFLUENCE] = exam.why_no_basis
    logs = scipy.special.log_softmax(class_scores(link, exam.eta, exam.model.class_count), axis=0)
    own = logs[exam.y.astype(np.intp), np.arange(exam.count)]
    pearson, deviance = np.sqrt(exam.weights * np.expm1(-own)), np.sqrt(-2 * exam.weights * own)
    return Residuals(np.exp(own), -np.expm1(own), undefined, undefined, undefined, undefined, pearson, deviance)
