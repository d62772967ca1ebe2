"""Poisson regression of counts, or of rates through an exposure."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from betaline.engine.arrays import Floats
from betaline.engine.dispersion import excess_dispersion, score_sums, score_test
from betaline.engine.estimate import Estimate, Problem
from betaline.engine.families import INFERENCE_OPTIONS, PENALTY_OPTIONS, Family
from betaline.engine.fitting.generalized import fit_generalized
from betaline.engine.losses import PoissonLoss
from betaline.engine.solvers.source import Block, Source
from betaline.errors import Notice


def fit(problem: Problem) -> Estimate:
    estimate = _with_score_test(fit_generalized(problem, "log", PoissonLoss()), problem.source)
    notices = list(estimate.notices)
    if math.isnan(estimate.statistics["log_likelihood"]):
        message = "The target is not all whole numbers, so it has no likelihood, AIC or BIC. For rates, fit the counts "
        notices.append(Notice("non_integer_counts", message + "with `exposure`."))
    dispersion = excess_dispersion(estimate.statistics, problem.source.rows)
    if dispersion is not None and problem.options.covariance == "classical" and problem.options.penalty == 0:
        message = (
            f"The counts vary {dispersion:.3g} times as much as a Poisson's would, so the standard errors are about "
            f"{dispersion**0.5:.2g} times too small. Refit with covariance=hc0."
        )
        notices.append(Notice("overdispersion", message))
    return replace(estimate, notices=tuple(notices))


def _with_score_test(estimate: Estimate, source: Source) -> Estimate:
    """It costs a sweep, so it is run only to confirm an excess in Pearson's χ². Rows take the mean leverage."""
    statistics = estimate.statistics
    if excess_dispersion(statistics, source.rows) is None:
        return estimate
    leverage = float(np.nan_to_num(1 - statistics["df_residual"] / source.rows))
    are_rates = math.isnan(statistics["log_likelihood"])
    p_value, _ = score_test(source.sweep(partial(_score_sums, source.reshift(estimate.effective), leverage, are_rates)))
    return replace(estimate, statistics={**statistics, "dispersion_p_value": p_value})


def _score_sums(coefficients: Floats, leverage: float, are_rates: bool, block: Block) -> Floats:
    """The weights of rates are their exposures. Those of whole counts only say how much a row matters."""
    means = np.exp(block.predictor(coefficients)[0])
    exposures = block.weights if are_rates and block.weights is not None else 1.0
    return score_sums(exposures * (block.y - means), exposures * means, leverage)


FAMILY = Family(
    fit, "count", PENALTY_OPTIONS | INFERENCE_OPTIONS | {"weights", "offset", "exposure"}, likelihood=True, streams=True
)
