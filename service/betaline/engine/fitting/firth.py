"""Firth's binomial regression, whose estimates are finite under separation and less biased in small samples."""

from functools import partial

from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.generalized import with_inference
from betaline.engine.fitting.glm_options import DISPERSION
from betaline.engine.fitting.options import PENALTY, SELECT, covariance_of
from betaline.engine.glm.distributions.binomial import BinomialGlm
from betaline.engine.options import Option, Options
from betaline.engine.predictors.linear import linear_predictor
from betaline.engine.solvers.jeffreys import maximize_with_jeffreys


def _needs_a_plain_likelihood(options: Options) -> str | None:
    if options[PENALTY] != 0:
        return "a fit without a `penalty`, as it is a penalty itself"
    if options[SELECT] is not None:
        return "a fit without `select`, since AIC and BIC compare plain maxima of the likelihood"
    if covariance_of(options).is_robust:
        return "covariance=classical, since separated rows leave a sandwich no residuals to go on"
    if options[DISPERSION] != "fixed":
        return "dispersion=fixed, since a quasi-likelihood has no Jeffreys' prior"
    return None


FIRTH = Option(
    "firth",
    False,
    "`logistic`: add Jeffreys' penalty, which gives finite estimates under separation.",
    bool,
    needs=_needs_a_plain_likelihood,
)


def fit_firth(training: Training, glm: BinomialGlm) -> Estimate:
    """As `brglm2::brglmFit(type = "MPL_Jeffreys")`. Errors, deviance and AIC are the plain ones at the estimate."""
    decomposition = Decomposition.of(training)
    fit = maximize_with_jeffreys(training.source, glm, decomposition.products, decomposition.basis)
    return with_inference(decomposition, glm, fit, partial(linear_predictor, glm=glm))
