"""Whether counts or proportions vary more than a Poisson's or a binomial's."""

import numpy as np
import scipy

from betaline.engine.arrays import Floats, ratio
from betaline.engine.diagnostics.examination import Examination
from betaline.engine.diagnostics.significance import Test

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
        p_value, excess = score_test(residuals, variances, leverage)
    else:
        p_value, excess = score_test(residuals, variances, leverage, sizes, 1 - 2 * exam.fitted)
    return Test("overdispersion", statistic, p_value, freedom, excess)


def score_test(
    residuals: Floats,
    variances: Floats,
    leverage: Floats,
    trials: Floats | float = np.inf,
    asymmetry: Floats | float = 1.0,
) -> tuple[float, float]:
    """The one-sided p-value, and the dispersion less 1. Arrays are (rows,), on the scale of the counts.

    With residual r, variance V, leverage h, n trials and s = 1 − 2p (for a Poisson, n = ∞ and s = 1), a row's score is
    r² − s r − V + h V (1 − 1/n), as in Dean's and Tarone's tests. A lone event adds nothing to it, however unlikely,
    which is where Pearson's χ² fails. Scores are divided by max(V, 1), so large counts weigh as they do in that χ².
    Their sum is referred to the gamma distribution with the same three cumulants, with a continuity correction.
    """
    scales = np.maximum(variances, 1)
    shares = variances / scales
    pairs = np.maximum(1 - 1 / trials, 0)
    triples = np.maximum(1 - 2 / trials, 0)
    scores = (residuals**2 - asymmetry * residuals - variances * (1 - leverage * pairs)) / scales
    total = float(scores.sum())
    free = shares * pairs * (1 - leverage)
    variance = 2 * float(free @ shares)
    third_of_steps = 4 * float(free @ (shares * asymmetry**2 / scales))
    third = third_of_steps + 8 * float(free @ (shares**2 * triples))
    if not variance > 0:
        return (0.0, np.inf) if total > 1 else (1.0, 0.0)
    # Rare events move the sum in steps of 2. Half a step comes off, as far as such steps are what skews it.
    corrected = total - (third_of_steps / third if third > 0 else 1)
    scale = max(third / (2 * variance), 1e-3)
    shape = variance / scale**2
    p_value = float(scipy.special.gammaincc(shape, max(shape + corrected / scale, 0)))
    return p_value, ratio(total, free.sum())
