"""A fitted quantile claims only that a share τ of the targets lies below it, so its residuals' signs test it."""

import numpy as np
import scipy

from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.significance import Test
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.interior_point import check_loss


def sign_scores(sample: Sample, quantile: float) -> Floats:
    """τ − [y < q], (rows,): the slope of the check loss (Koenker 2005, chapter 3). It is 0 for a row on the fit."""
    residuals = sample.y - sample.fitted
    is_on_fit = np.abs(residuals) <= 1e-8 * np.median(np.abs(residuals)) + 1e-13 * np.abs(sample.y)
    return np.where(is_on_fit, 0, quantile - (residuals < 0))


def coverage(sample: Sample, quantile: float) -> Test:
    """Whether the share τ of targets lies below the predictions, by the binomial test. Ties may count on either side.

    Unequal weights and the fit's own error make for fewer trials. The effect is the shift of a normal target, in its
    deviations, that would move the share so far.
    """
    weights = sample.weights
    scores = sign_scores(sample, quantile)
    share = float(np.clip(quantile, np.average(scores < 0, weights=weights), np.average(scores <= 0, weights=weights)))
    rows = sample.model.rows
    trials = weights.sum() ** 2 / (weights @ weights) / (1 + (sample.count / rows.used if rows and rows.used else 0))
    count = share * trials
    at_most = scipy.special.betainc(trials - count, count + 1, 1 - quantile)
    at_least = scipy.special.betainc(count, trials - count + 1, quantile)
    statistic = float((quantile - share) * np.sqrt(trials / (quantile * (1 - quantile))))
    effect = float(abs(scipy.special.ndtri(share) - scipy.special.ndtri(quantile)))
    return Test("bias", statistic, min(2 * float(np.fmin(at_most, at_least)), 1), effect=effect)


def losses(sample: Sample, quantile: float) -> tuple[float, float]:
    """The check loss Σ w ρ(y − q) of the fit on these rows, and that of their own quantile, net of any offset."""
    y = sample.y if sample.source.offset is None else sample.y - sample.source.used(sample.source.offset)
    of_fit = sample.weights @ check_loss(sample.y - sample.fitted, quantile)
    constant = np.quantile(y, quantile, weights=sample.weights, method="inverted_cdf")
    of_constant = sample.weights @ check_loss(y - constant, quantile)
    return float(of_fit), float(of_constant)
