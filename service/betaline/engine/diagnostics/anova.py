"""How much of the target's variation a model explains."""

import numpy as np

from betaline.engine.diagnostics.sample import OFF_CENTER, Sample
from betaline.engine.numerics.arrays import ratio
from betaline.engine.solvers.likelihood import null_deviance


def sums_of_squares(sample: Sample) -> dict[str, float]:
    """SST = Σ w (y − ȳ)², SSE = Σ w (y − μ)², SSR = SST − SSE and R² = 1 − SSE / SST, as R's `summary.lm`.

    y is net of any offset, and ȳ is 0 without an intercept.
    """
    if sample.is_off_center:
        sample.unavailable["anova, r_squared"] = OFF_CENTER
        return dict.fromkeys(("sst", "ssr", "sse", "r_squared"), np.nan)
    y = sample.y if sample.source.offset is None else sample.y - sample.source.used(sample.source.offset)
    centered = y - y[0] - np.average(y - y[0], weights=sample.weights) if sample.source.intercept else y
    total = float(sample.weights @ centered**2)
    error = float(sample.pearson @ sample.pearson)
    regression = max(total - error, 0.0)
    explained = sample.weights @ np.square(centered - (sample.y - sample.fitted))
    splits = sample.is_least_squares and not sample.model.encoding.credibility
    if not splits and not abs(explained + error - total) <= 1e-9 * total:
        sample.unavailable["ssr"] = "The total splits into two sums of squares only for least squares on its own rows."
        regression = np.nan
    return {"sst": total, "ssr": regression, "sse": error, "r_squared": 1 - ratio(error, total)}


def pseudo_r_squared(sample: Sample, deviance: float) -> dict[str, float]:
    """From the deviance D and log-likelihood L, those of a constant, D₀ and L₀, and the total weight n.

    They are 1 − D / D₀, McFadden's 1 − L / L₀, Cox and Snell's 1 − exp((D − D₀) / n), and that over its maximum
    1 − exp(2 L₀ / n), which is Nagelkerke's (1991).
    """
    loss = sample.model.predictor.loss
    null = null_deviance(sample.source, loss)
    explained = {"deviance": 1 - ratio(deviance, null)}
    if not sample.has_fixed_likelihood:
        reason = "They need the probability of each outcome, which a model with an estimated dispersion does not give."
        sample.unavailable["mcfadden, cox_snell, nagelkerke"] = reason
        return explained | dict.fromkeys(("mcfadden", "cox_snell", "nagelkerke"), np.nan)
    likelihood = loss.log_likelihood(sample.source, deviance)
    null_likelihood = loss.log_likelihood(sample.source, null)
    count = sample.source.total_weight
    cox_snell = float(-np.expm1((deviance - null) / count))
    return explained | {
        "mcfadden": 1 - ratio(-likelihood, -null_likelihood),
        "cox_snell": cox_snell,
        "nagelkerke": ratio(cox_snell, -np.expm1(2 * null_likelihood / count)),
    }
