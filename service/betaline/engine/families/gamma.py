"""Gamma regression of positive amounts whose spread grows with their size, such as the cost of a claim."""

import math

from betaline.engine.families import Family
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.generalized import fit_glm
from betaline.engine.fitting.glm_options import ALWAYS_ESTIMATED, link_of, link_option
from betaline.engine.fitting.options import INFERENCE_OPTIONS, PENALTY, PENALTY_OPTIONS
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.distributions.gamma import Gamma
from betaline.engine.options import Options, inapplicable
from betaline.errors import invalid


def glm(options: Options) -> Glm:
    return Gamma().glm(link_of(options))


def fit(training: Training) -> Estimate:
    likelihood = glm(training.options)
    has_null_model = training.source.intercept or likelihood.link.takes_any_score
    if not has_null_model and training.options[PENALTY] == "cv":
        raise inapplicable("penalty", "needs an intercept to be chosen by cross-validation under this link")
    estimate = fit_glm(training, likelihood)
    if not has_null_model and math.isnan(estimate.statistics["deviance"]):
        detail = "No coefficients were found that give every row a positive mean. Add an intercept, or use link=log."
        raise invalid("no_valid_start", detail, field="link")
    return estimate


FAMILY = Family(
    fit,
    "number",
    glm,
    options=(*PENALTY_OPTIONS, *INFERENCE_OPTIONS, link_option("log", "inverse"), ALWAYS_ESTIMATED),
    roles=("weights", "offset", "exposure"),
    defaults={"link": "log", "dispersion": "estimated"},
    likelihood=True,
    streams=True,
)
