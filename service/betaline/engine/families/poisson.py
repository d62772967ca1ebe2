"""Poisson regression of counts, or of rates through an exposure."""

import math
from dataclasses import replace

from betaline.engine.dispersion import is_excessive
from betaline.engine.estimate import Estimate, Problem
from betaline.engine.families import INFERENCE_OPTIONS, PENALTY_OPTIONS, Family
from betaline.engine.fitting.generalized import fit_generalized
from betaline.engine.losses import PoissonLoss
from betaline.errors import Notice


def fit(problem: Problem) -> Estimate:
    estimate = fit_generalized(problem, "log", PoissonLoss())
    notices = list(estimate.notices)
    if math.isnan(estimate.statistics["log_likelihood"]):
        message = "The target is not all whole numbers, so it has no likelihood, AIC or BIC. For rates, fit the counts "
        notices.append(Notice("non_integer_counts", message + "with `exposure`."))
    dispersion, freedom = estimate.statistics["dispersion"], estimate.statistics["df_residual"]
    if problem.options.covariance == "classical" and is_excessive(dispersion, freedom):
        message = (
            f"The counts vary {dispersion:.3g} times as much as a Poisson's would, so the standard errors are about "
            f"{dispersion**0.5:.2g} times too small. Refit with covariance=hc0."
        )
        notices.append(Notice("overdispersion", message))
    return replace(estimate, notices=tuple(notices))


FAMILY = Family(
    fit, "count", PENALTY_OPTIONS | INFERENCE_OPTIONS | {"weights", "offset", "exposure"}, likelihood=True, streams=True
)
