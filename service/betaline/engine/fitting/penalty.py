"""A penalised fit, with the penalty given or chosen by cross-validation."""

import numpy as np

from betaline.engine.arrays import Floats
from betaline.engine.estimate import Estimate, Link, Problem
from betaline.engine.fitting.columns import sample_deviations
from betaline.engine.losses import Loss
from betaline.engine.solvers.penalized import PenalizedProblem, hessian_fits
from betaline.engine.solvers.survey import Survey, take_survey
from betaline.engine.solvers.tuning import cross_validate
from betaline.errors import Notice


def fit_penalized(problem: Problem, link: Link, loss: Loss) -> tuple[Estimate, Floats]:
    """The estimate, with a deviance only if that came for free, and the coefficients of the shifted columns."""
    source, options = problem.source, problem.options
    target_shift = source.typical_target() if loss.quadratic else 0.0
    if target_shift:
        source = source.with_target(lambda y: y - target_shift)
    survey = take_survey(source, with_gram=loss.quadratic and hessian_fits(source, loss))
    penalized = PenalizedProblem(source, loss, survey, options.l1_ratio, options.standardize)
    curve = None
    if options.penalty == "cv":
        curve = cross_validate(penalized, problem.folds)
        penalty = curve.best
    else:
        penalty = options.penalty
    minimum = penalized.polish(penalty, penalized.solve(penalty))
    shifted = penalized.coordinates.coefficients(minimum.point)
    shifted[:, 0] += target_shift
    coefficients = source.unshift(shifted)
    if loss.outputs > 1 and source.intercept:
        coefficients[:, 0] -= coefficients[:, 0].mean()
    notices = []
    if minimum.far_point is not None:
        message = "The penalty is too small to keep the estimates finite, or the target never varies. Raise `penalty`."
        notices.append(Notice("separation", message))
    estimate = Estimate(
        link,
        coefficients + np.zeros(1),  # turns -0.0 into 0.0
        deviations=sample_deviations(source, survey),
        statistics=_from_gram(survey, shifted, target_shift),
        converged=minimum.converged or minimum.far_point is not None,
        penalty=penalty,
        curve=curve,
        notices=tuple(notices),
    )
    return estimate, shifted


def _from_gram(survey: Survey, shifted: Floats, target_shift: float) -> dict[str, float]:
    """The residual sum of squares, unless the sums that give it would cancel."""
    if survey.gram is None:
        return {}
    coefficients = shifted[0] - target_shift * (np.arange(shifted.size) == 0)
    residual = survey.yy + float(coefficients @ (survey.gram @ coefficients - 2 * survey.xy))
    cancelled = survey.yy + float(np.abs(coefficients) @ np.sqrt(survey.squares)) ** 2
    return {"deviance": residual} if residual > 1e-5 * cancelled else {}
