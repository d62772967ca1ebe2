"""Logistic regression: two classes, or one model for each class against the rest."""

from dataclasses import replace

import numpy as np

from betaline.engine.families import Family
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.firth import fit_firth
from betaline.engine.fitting.generalized import fit_glm
from betaline.engine.fitting.glm_options import DISPERSION, FIRTH, link_of, link_option
from betaline.engine.fitting.options import INFERENCE_OPTIONS, MULTICLASS, PENALTY, PENALTY_OPTIONS
from betaline.engine.fitting.separation import condensed, separation_notice
from betaline.engine.glm.distributions.binomial import Binomial, BinomialGlm
from betaline.engine.glm.links import ProbabilityLink, links
from betaline.engine.options import Options
from betaline.engine.predictors.classifiers import OneAgainstRest
from betaline.errors import invalid

LINK = link_option(*(name for name, link in links().items() if isinstance(link, ProbabilityLink)))


def glm(options: Options) -> BinomialGlm:
    return Binomial(estimates_dispersion=options[DISPERSION] == "estimated").glm(link_of(options))


def fit(training: Training) -> Estimate:
    if training.classes == 2:
        fit_binary = fit_firth if training.options[FIRTH] else fit_glm
        return fit_binary(training, glm(training.options))
    if training.options[MULTICLASS] is None:
        detail = f'The target has {training.classes} classes. Use family "softmax", or set multiclass to "ovr".'
        advice = "If one of them, such as NA, means missing, list it in `na_values`."
        raise invalid("too_many_classes", f"{detail} {advice}", field="family")
    return _fit_one_against_rest(training)


def _fit_one_against_rest(training: Training) -> Estimate:
    def against_rest(position: int) -> Estimate:
        source = training.source.with_target(lambda y: (y == position).astype(float))
        return fit(replace(training, source=source, classes=2))

    fits = [against_rest(position) for position in range(training.classes)]
    errors = [each.std_errors for each in fits if each.std_errors is not None]
    penalties = np.array([each.penalty for each in fits])
    parameters = {"class_penalties": penalties} if training.options[PENALTY] == "cv" else {}
    estimate = replace(
        fits[0],
        predictor=OneAgainstRest(np.vstack([each.coefficients for each in fits]), training.classes, parameters),
        std_errors=np.vstack(errors) if errors else None,
        factor=None,
        statistics={},
        converged=all(each.converged for each in fits),
        penalty=float(np.median(penalties)),
        curve=None,
        notices=tuple(dict.fromkeys(notice for each in fits for notice in each.notices)),
    )
    separating_directions = [each.separating_directions for each in fits if each.separating_directions is not None]
    if not separating_directions:
        return estimate
    # One warning serves all the classes, of which there may be hundreds.
    notices = [notice for notice in estimate.notices if notice.code != "separation"]
    notices.append(separation_notice(training, estimate.unbounded))
    return replace(estimate, separating_directions=condensed(np.vstack(separating_directions)), notices=tuple(notices))


FAMILY = Family(
    fit,
    "classes_or_shares",
    glm,
    options=(*PENALTY_OPTIONS, *INFERENCE_OPTIONS, MULTICLASS, LINK, DISPERSION, FIRTH),
    roles=("weights", "offset", "positive_class"),
    defaults={"link": "logit"},
    likelihood=True,
    streams=True,
    batches=True,
)
