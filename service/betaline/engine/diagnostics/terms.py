"""What each term adds: the fit without it, against the fit with it."""

from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.arrays import ratio
from betaline.engine.diagnostics.examination import Examination
from betaline.engine.nested import NestedFits
from betaline.engine.solvers.likelihood import null_deviance

_MOST_WORK = 3e11  # multiply-adds, about a minute


@dataclass(frozen=True)
class TermTest:
    term: str
    df: int | None = None
    statistic: float = np.nan
    p_value: float = np.nan
    partial_r_squared: float = np.nan


def drop_one_tests(exam: Examination) -> list[TermTest]:
    """F tests for linear models and likelihood-ratio tests for the others, with the other columns unchanged."""
    terms, source, loss = exam.model.encoding.terms, exam.source, exam.model.loss
    size = source.width * loss.outputs
    work = len(terms) * size**2 * (size if loss.quadratic else 3 * (size + source.rows))
    if not exam.is_likelihood_fit or work > _MOST_WORK:
        reason = "Refitting without each term would take too long." if exam.is_likelihood_fit else None
        exam.unavailable["terms"] = reason or "Drop-one tests hold only for unpenalised likelihoods."
        return [TermTest(term.label) for term in terms]
    fits, every = NestedFits(source, loss), np.arange(source.width)
    full = fits.fit(every)
    tests = []
    for term in terms:
        reduced = fits.fit(np.delete(every, term.columns))
        freedom, gain = full.parameters - reduced.parameters, max(reduced.deviance - full.deviance, 0)
        if freedom == 0:
            tests.append(TermTest(term.label, 0))
            continue
        if loss.quadratic:
            residual_freedom = source.rows - full.parameters
            statistic = ratio(gain / freedom, ratio(full.deviance, residual_freedom))
            p_value = scipy.special.fdtrc(freedom, residual_freedom, statistic)
        else:
            statistic, p_value = gain, scipy.special.chdtrc(freedom, gain)
        tests.append(TermTest(term.label, freedom, statistic, float(p_value), ratio(gain, reduced.deviance)))
    return tests


def sums_of_squares(exam: Examination) -> dict[str, float]:
    """Total, regression and error. Without an intercept they are uncentred."""
    y = exam.y if exam.source.offset is None else exam.y - exam.source.used(exam.source.offset)
    centered = y - y[0] - np.average(y - y[0], weights=exam.weights) if exam.source.intercept else y
    total, error = float(exam.weights @ centered**2), float(exam.pearson @ exam.pearson)
    return {"sst": total, "ssr": total - error, "sse": error, "r_squared": 1 - ratio(error, total)}


def pseudo_r_squared(exam: Examination, deviance: float) -> dict[str, float]:
    loss, weights = exam.model.loss, exam.source.weights
    null = null_deviance(exam.source, loss)
    saturated = loss.saturated_log_likelihood(exam.y, None if weights is None else exam.weights)
    count, null_likelihood = exam.source.total_weight, saturated - null / 2
    cox_snell = float(-np.expm1((deviance - null) / count))
    return {
        "deviance": 1 - ratio(deviance, null),
        "mcfadden": 1 - ratio(deviance / 2 - saturated, -null_likelihood),
        "cox_snell": cox_snell,
        "nagelkerke": ratio(cox_snell, -np.expm1(2 * null_likelihood / count)),
    }
