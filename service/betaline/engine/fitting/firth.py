"""Firth's binomial regression, whose estimates are finite under separation and less biased in small samples."""

from functools import partial

from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.generalized import with_inference
from betaline.engine.glm.distributions.binomial import BinomialGlm
from betaline.engine.predictors.linear import linear_predictor
from betaline.engine.solvers.jeffreys import maximize_with_jeffreys


def fit_firth(training: Training, glm: BinomialGlm) -> Estimate:
    """As `brglm2::brglmFit(type = "MPL_Jeffreys")`. Errors, deviance and AIC are the plain ones at the estimate."""
    decomposition = Decomposition.of(training)
    fit = maximize_with_jeffreys(training.source, glm, decomposition.products, decomposition.basis)
    return with_inference(decomposition, glm, fit, partial(linear_predictor, glm=glm))
