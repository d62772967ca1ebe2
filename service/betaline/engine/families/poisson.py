"""Poisson regression of counts, or of rates through an exposure."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.families import Family
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.generalized import fit_glm
from betaline.engine.fitting.glm_options import DISPERSION
from betaline.engine.fitting.glm_warnings import with_count_warning
from betaline.engine.fitting.options import COVARIANCE, INFERENCE_OPTIONS, PENALTY, PENALTY_OPTIONS, covariance_of
from betaline.engine.fitting.overdispersion import excess_dispersion, score_sums, score_test
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.distributions.poisson import Poisson, QuasiPoisson, WidenedPoisson
from betaline.engine.glm.links.log import Log
from betaline.engine.numerics.arrays import Floats
from betaline.engine.options import Options
from betaline.engine.predictors.linear import linear_predictor


def glm(options: Options) -> Glm:
    return (QuasiPoisson() if options[DISPERSION] == "estimated" else Poisson()).glm(Log())


def fit(training: Training) -> Estimate:
    likelihood = glm(training.options)
    estimate = fit_glm(training, likelihood)
    if likelihood.estimates_dispersion:
        return estimate
    estimate = with_count_warning(_with_score_test(estimate, training.source))
    dispersion = excess_dispersion(estimate.statistics, training.source.rows)
    if dispersion is None:
        return estimate
    options = training.options
    is_robust = covariance_of(options).is_robust
    seen = f"The counts vary {dispersion:.3g} times as much as a Poisson's would, so"
    if options.is_open(DISPERSION):
        estimate = _widened(estimate, dispersion, is_robust=is_robust)
        widened = "prediction intervals" if is_robust else "the errors, tests, intervals"
        message = (
            f"{seen} {widened} and count probabilities are those of dispersion=estimated. The estimates, the "
            "likelihood and AIC are still the Poisson's. The family negative_binomial has a likelihood that fits."
        )
    else:
        message = (
            f"{seen} intervals and count probabilities are too sure, and classical errors about {dispersion**0.5:.2g} "
            "times too small. Leave out dispersion=fixed, or refit with family=negative_binomial."
        )
    # Whoever chose a penalty or a sandwich gets no figure that this bears on, until a prediction asks for one.
    is_silent = options[PENALTY] != 0 or (is_robust and not options.is_open(COVARIANCE))
    return estimate if is_silent else estimate.warning("overdispersion", message)


def _widened(estimate: Estimate, dispersion: float, *, is_robust: bool) -> Estimate:
    """The classical covariance grows φ times. A sandwich has allowed for the spread already, and keeps its tests."""
    estimate = estimate.with_statistics(dispersion=dispersion, widened=1, normal_tests=int(is_robust))
    estimate = replace(estimate, predictor=linear_predictor(estimate.coefficients, WidenedPoisson().glm(Log())))
    if is_robust:
        return estimate.with_statistics(design_effect=estimate.statistics.get("design_effect", np.nan) / dispersion)
    scale = math.sqrt(dispersion)
    return replace(
        estimate,
        std_errors=None if estimate.std_errors is None else estimate.std_errors * scale,
        factor=None if estimate.factor is None else estimate.factor * scale,
    )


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
    batches=True,
    absorbs=True,
)
