"""Poisson regression of counts, or of rates through an exposure."""

import math
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.families import Family
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.generalized import fit_glm
from betaline.engine.fitting.glm_options import DISPERSION
from betaline.engine.fitting.glm_warnings import with_count_warning
from betaline.engine.fitting.options import INFERENCE_OPTIONS, PENALTY, PENALTY_OPTIONS, covariance_of
from betaline.engine.fitting.overdispersion import excess_dispersion, score_sums, score_test
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.distributions.poisson import Poisson, QuasiPoisson
from betaline.engine.glm.links.log import Log
from betaline.engine.numerics.arrays import Floats
from betaline.engine.options import Options


def glm(options: Options) -> Glm:
    return (QuasiPoisson() if options[DISPERSION] == "estimated" else Poisson()).glm(Log())


def fit(training: Training) -> Estimate:
    likelihood = glm(training.options)
    estimate = fit_glm(training, likelihood)
    if likelihood.estimates_dispersion:
        return estimate
    estimate = with_count_warning(_with_score_test(estimate, training.source))
    dispersion = excess_dispersion(estimate.statistics, training.source.rows)
    if dispersion is not None and training.options[PENALTY] == 0 and not covariance_of(training.options).is_robust:
        message = (
            f"The counts vary {dispersion:.3g} times as much as a Poisson's would, so the standard errors are about "
            f"{dispersion**0.5:.2g} times too small. Refit with family=negative_binomial or dispersion=estimated, "
            "which widen the prediction intervals too, or with covariance=hc0 for the errors alone."
        )
        estimate = estimate.warning("overdispersion", message)
    return estimate


def _with_score_test(estimate: Estimate, source: Source) -> Estimate:
    """It costs a sweep, so it is run only to confirm an excess in Pearson's χ². Rows take the mean leverage."""
    statistics = estimate.statistics
    if excess_dispersion(statistics, source.rows) is None:
        return estimate
    leverage = float(np.nan_to_num(1 - statistics["df_residual"] / source.rows))
    are_rates = math.isnan(statistics["log_likelihood"])
    p_value, _ = score_test(
        source.sweep(partial(_score_sums, source.reshift(estimate.predictor.effective), leverage, are_rates))
    )
    return estimate.with_statistics(dispersion_p_value=p_value)


def _score_sums(coefficients: Floats, leverage: float, are_rates: bool, block: Block) -> Floats:
    """The weights of rates are their exposures. Those of whole counts only say how much a row matters."""
    means = np.exp(block.predictor(coefficients)[0])
    exposures = block.weights if are_rates and block.weights is not None else 1.0
    return score_sums(exposures * (block.y - means), exposures * means, leverage)


FAMILY = Family(
    fit,
    "number",
    glm,
    options=(*PENALTY_OPTIONS, *INFERENCE_OPTIONS, DISPERSION),
    roles=("weights", "offset", "exposure"),
    likelihood=True,
    streams=True,
)
