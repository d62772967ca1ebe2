"""Whether counts or proportions vary more than their distribution allows."""

import numpy as np

from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.significance import Test
from betaline.engine.fitting.overdispersion import score_sums, score_test
from betaline.engine.numerics.arrays import Floats

_ENOUGH_FOR_CHI_SQUARED = 5


def overdispersion(sample: Sample) -> Test | str:
    """Pearson's χ², whose p-value is that of `score_test` unless every row's count has a variance of 5 or more.

    The variance function is taken to be quadratic, V(μ) = μ + c μ²: c is 0 for a Poisson and −1 for a binomial.
    Shrinkage would pass for overdispersion, so a penalised fit is tested without its penalty where it can be.
    """
    distribution = sample.glm.distribution
    if distribution.extra_parameters:
        return "The fit estimated how much the counts vary, so it allows for any excess."
    sample = sample.unpenalized or sample
    if sample.is_out_of_range:
        return sample.why_no_basis
    leverage: Floats = np.zeros(sample.count)
    freedom = sample.count
    if sample.is_training and not sample.is_shrunk:
        if sample.basis is None:
            return sample.why_no_basis
        leverage = sample.leverage(sample.basis)
        freedom = round(sample.freedom(sample.basis.kept).unspanned)
    if freedom < 1:
        return "There are too few rows for the number of terms."
    statistic = float(sample.pearson @ sample.pearson)
    sizes = np.ones(sample.count) if sample.has_case_weights else sample.weights
    variances = sizes * sample.variances
    bend = float(np.diff(distribution.variance_slope(np.array([0.0, 1.0])))[0]) / 2
    if variances.min() >= _ENOUGH_FOR_CHI_SQUARED and bend <= 0 and not sample.has_case_weights:
        return Test.chi_squared("overdispersion", statistic, freedom, statistic / freedom - 1)
    residuals = sizes * (sample.y - sample.fitted)
    trials = -sizes / bend if bend else np.inf
    sums = score_sums(residuals, variances, leverage, trials, distribution.variance_slope(sample.fitted))
    p_value, excess = score_test(sums)
    return Test("overdispersion", statistic, p_value, freedom, excess)
