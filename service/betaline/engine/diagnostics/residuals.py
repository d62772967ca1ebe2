"""Residuals and influence, as R defines them. No rows × rows matrix is ever formed."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from betaline.engine.arrays import Floats, Ints
from betaline.engine.diagnostics.examination import Examination
from betaline.engine.inference import two_sided_p
from betaline.engine.links import class_scores, loss_of
from betaline.engine.solvers.source import Block

_INFLUENCE = "standardized, studentized, leverage, cooks_distance"


@dataclass(frozen=True)
class Residuals:
    """NaN where a figure is undefined. `pearson` and `deviance` are None for linear models."""

    fitted: Floats
    residual: Floats
    standardized: Floats
    studentized: Floats
    leverage: Floats
    cooks_distance: Floats
    pearson: Floats | None = None
    deviance: Floats | None = None


def _leverages(whitener: Floats, block: Block) -> list[Floats]:
    return [block.weigh(np.square(block.x.times(whitener.T)).sum(axis=0))]


def compute_residuals(exam: Examination) -> Residuals:
    undefined = np.full(exam.count, np.nan)
    if not exam.has_one_mean:
        return _of_several_classes(exam, undefined)
    residual, pearson = exam.y - exam.fitted, exam.pearson
    deviance = None
    if not exam.is_linear:
        loss = loss_of(exam.model.estimate.link, exam.model.class_count, 1)
        deviance = np.sign(residual) * np.sqrt(exam.weights * loss.deviance(exam.eta, exam.y))
    glm = (None, None) if deviance is None else (pearson, deviance)
    if exam.basis is None:
        exam.unavailable[_INFLUENCE] = exam.why_no_basis
        return Residuals(exam.fitted, residual, undefined, undefined, undefined, undefined, *glm)
    leverage = np.minimum(np.concatenate(exam.working.sweep(partial(_leverages, exam.basis.whitener))), 1)
    slack = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
    rank, freedom = exam.basis.rank, exam.count - exam.basis.rank
    if deviance is not None:
        standardized = deviance / np.sqrt(slack)
        studentized = np.sign(deviance) * np.sqrt(deviance**2 + leverage * pearson**2 / slack)
        cooks = np.square(pearson / slack) * leverage / rank
    else:
        scale = exam.model.estimate.statistics.get("scale", np.sqrt(np.divide(pearson @ pearson, freedom)))
        standardized = pearson / np.sqrt(slack) / (np.nan if is_exact(exam) or not scale > 0 else scale)
        studentized = standardized * np.sqrt((freedom - 1) / np.maximum(freedom - standardized**2, 1e-14))
        cooks = standardized**2 * leverage / (slack * rank)
    if not exam.is_likelihood_fit:
        exam.unavailable["studentized, cooks_distance"] = (
            "Leaving a row out has a closed form only for unpenalised likelihoods."
        )
    if not exam.is_likelihood_fit or freedom < 2:
        studentized = cooks = undefined
    return Residuals(exam.fitted, residual, standardized, studentized, leverage, cooks, *glm)


def is_exact(exam: Examination) -> bool:
    """Whether the residuals are only rounding error."""
    return bool(np.abs(exam.y - exam.fitted).max() <= 1e-14 * np.abs(exam.y).max())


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


@dataclass(frozen=True)
class Unusual:
    """Positions among the rows in use, most influential first. `p_values` allow for having searched every row."""

    positions: Ints
    kinds: list[str]
    p_values: Floats


def unusual_rows(exam: Examination, residuals: Residuals, limit: int = 25) -> Unusual:
    """A vertical outlier is far from the fit; a leverage point is far from the other rows; a bad one is both."""
    rank = exam.basis.rank if exam.basis else 0
    distance = np.abs(np.where(np.isnan(residuals.studentized), residuals.standardized, residuals.studentized))
    outlying, levered = distance > 3, residuals.leverage > min(3 * rank / exam.count, 0.99)
    flagged = np.flatnonzero(outlying | levered | (residuals.cooks_distance > 4 / exam.count))
    influence = np.nan_to_num(distance**2 * residuals.leverage / (1 - residuals.leverage), nan=np.inf)
    cooks = np.where(np.isnan(residuals.cooks_distance), influence, residuals.cooks_distance)
    farthest = flagged[np.argsort(-np.nan_to_num(distance[flagged]))[:5]]
    chosen = np.union1d(flagged[np.argsort(-cooks[flagged])[: limit - 5]], farthest)
    chosen = chosen[np.argsort(-cooks[chosen], kind="stable")]
    names = np.array(["influential", "leverage_point", "vertical_outlier", "bad_leverage_point"])
    freedom = exam.count - rank - 1 if exam.is_linear else np.inf
    p_values = np.minimum(exam.count * two_sided_p(distance[chosen], freedom), 1)
    return Unusual(chosen, names[2 * outlying[chosen] + levered[chosen]].tolist(), p_values)
