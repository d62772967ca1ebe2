"""Whether counts or proportions vary more than a Poisson's or a binomial's."""

import numpy as np

from betaline.engine.arrays import Floats
from betaline.engine.diagnostics.examination import Examination
from betaline.engine.diagnostics.significance import Test
from betaline.engine.dispersion import score_sums, score_test

_ENOUGH_FOR_CHI_SQUARED = 5


def overdispersion(exam: Examination) -> Test | str:
    """Pearson's χ², whose p-value is that of `score_test` unless every row's count has a variance of 5 or more.

    Shrinkage would pass for overdispersion, so a penalised fit is tested without its penalty where it can be.
    """
    exam = exam.unpenalized or exam
    if exam.is_out_of_range:
        return exam.why_no_basis
    leverage: Floats = np.zeros(exam.count)
    freedom = exam.count
    if exam.is_training and not exam.is_shrunk:
        if exam.basis is None:
            return exam.why_no_basis
        leverage = exam.leverage(exam.basis)
        freedom -= exam.basis.rank
    if freedom < 1:
        return "There are too few rows for the number of terms."
    statistic = float(exam.pearson @ exam.pearson)
    sizes = np.ones(exam.count) if exam.has_case_weights else exam.weights
    variances = sizes * exam.variances
    if variances.min() >= _ENOUGH_FOR_CHI_SQUARED and not exam.has_case_weights:
        return Test.chi_squared("overdispersion", statistic, freedom, statistic / freedom - 1)
    residuals = sizes * (exam.y - exam.fitted)
    if exam.model.classes is None:
        sums = score_sums(residuals, variances, leverage)
    else:
        sums = score_sums(residuals, variances, leverage, sizes, 1 - 2 * exam.fitted)
    p_value, excess = score_test(sums)
    return Test("overdispersion", statistic, p_value, freedom, excess)
