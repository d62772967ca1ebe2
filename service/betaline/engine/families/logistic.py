"""Logistic regression: two classes, or one model for each class against the rest."""

from dataclasses import replace

import numpy as np

from betaline.engine.estimate import Estimate, Problem
from betaline.engine.families import INFERENCE_OPTIONS, PENALTY_OPTIONS, Family
from betaline.engine.fitting.generalized import fit_generalized
from betaline.engine.fitting.separation import condensed, separation_notice
from betaline.engine.losses import LogisticLoss
from betaline.errors import invalid


def fit(problem: Problem) -> Estimate:
    if problem.classes == 2:
        return fit_generalized(problem, "logit", LogisticLoss())
    if problem.options.multiclass != "ovr":
        detail = f'The target has {problem.classes} classes. Use family "softmax", or set multiclass to "ovr".'
        raise invalid("too_many_classes", detail, field="family")
    return _fit_one_against_rest(problem)


def _fit_one_against_rest(problem: Problem) -> Estimate:
    def against_rest(position: int) -> Estimate:
        source = problem.source.with_target(lambda y: (y == position).astype(float))
        return fit(replace(problem, source=source, classes=2))

    fits = [against_rest(position) for position in range(problem.classes)]
    errors = [each.std_errors for each in fits if each.std_errors is not None]
    penalties = np.array([each.penalty for each in fits])
    estimate = replace(
        fits[0],
        link="ovr",
        coefficients=np.vstack([each.coefficients for each in fits]),
        std_errors=np.vstack(errors) if errors else None,
        factor=None,
        statistics={},
        converged=all(each.converged for each in fits),
        penalty=float(np.median(penalties)),
        parameters={"class_penalties": penalties} if problem.options.penalty == "cv" else {},
        curve=None,
        notices=tuple(dict.fromkeys(notice for each in fits for notice in each.notices)),
    )
    escapes = [each.escapes for each in fits if each.escapes is not None]
    if not escapes:
        return estimate
    # One warning serves all the classes, of which there may be hundreds.
    notices = [notice for notice in estimate.notices if notice.code != "separation"]
    notices.append(separation_notice(problem.encoding.names, estimate.unbounded))
    return replace(estimate, escapes=condensed(np.vstack(escapes)), notices=tuple(notices))


FAMILY = Family(
    fit,
    "binary",
    PENALTY_OPTIONS | INFERENCE_OPTIONS | {"weights", "offset", "positive_class", "multiclass"},
    likelihood=True,
    streams=True,
)
