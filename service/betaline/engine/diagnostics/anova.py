"""What each term adds: the fit without it, against the fit with it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from betaline.engine.diagnostics.sample import Sample
from betaline.engine.numerics.arrays import Ints, ratio
from betaline.engine.solvers.likelihood import null_deviance
from betaline.engine.solvers.nested import NestedFits

_MOST_WORK = 3e11  # multiply-adds, about a minute

TestKind = Literal["f", "likelihood_ratio", "robust_f", "robust_wald"]


@dataclass(frozen=True)
class TermTest:
    term: str
    test: TestKind | None = None
    df: int | None = None
    statistic: float = np.nan
    p_value: float = np.nan
    partial_r_squared: float = np.nan


def drop_one_tests(sample: Sample) -> list[TermTest]:
    """F tests for linear models and likelihood-ratio tests for the others, with the other columns unchanged.

    Under a robust covariance they are Wald tests, which agree with the coefficients' own.
    """
    terms, source, loss = sample.model.encoding.terms, sample.source, sample.model.predictor.loss
    if reason := _obstacle(sample):
        sample.unavailable["terms"] = reason
        return [TermTest(term.label) for term in terms]
    fits, every = NestedFits(source, loss), np.arange(source.width)
    full = fits.fit(every)
    residual_freedom = source.rows - full.parameters
    tests = []
    for term in terms:
        reduced = fits.fit(np.delete(every, term.columns))
        freedom, gain = full.parameters - reduced.parameters, max(reduced.deviance - full.deviance, 0)
        if freedom == 0:
            sample.unavailable["terms (with df 0)"] = "The other terms span the same columns, so nothing is lost."
            tests.append(TermTest(term.label, df=0))
            continue
        wald = _robust_wald(sample, every[term.columns], freedom)
        kind: TestKind
        if loss.quadratic:
            classical = ratio(gain, ratio(full.deviance, residual_freedom))
            kind, statistic = ("f", classical / freedom) if wald is None else ("robust_f", wald / freedom)
            p_value = scipy.special.fdtrc(freedom, residual_freedom, statistic)
        else:
            kind, statistic = ("likelihood_ratio", gain) if wald is None else ("robust_wald", wald)
            p_value = scipy.special.chdtrc(freedom, statistic)
        tests.append(TermTest(term.label, kind, freedom, statistic, float(p_value), ratio(gain, reduced.deviance)))
    return tests


def _obstacle(sample: Sample) -> str | None:
    source, loss = sample.source, sample.model.predictor.loss
    size = source.width * loss.outputs
    work = len(sample.model.encoding.terms) * size**2 * (size if loss.quadratic else 3 * (size + source.rows))
    if not sample.is_likelihood_fit:
        return "Drop-one tests hold only for unpenalised likelihoods."
    if not sample.is_training:
        return "Drop-one tests refit the model, so they need its training rows. To test these rows, fit them."
    if sample.is_linear and sample.is_exact:
        return "The fit is essentially perfect, so there is no error to test against."
    return "Refitting without each term would take too long." if work > _MOST_WORK else None


def _robust_wald(sample: Sample, columns: Ints, freedom: int) -> float | None:
    """χ² of these coefficients under the stored covariance; None where that is classical or cannot test them."""
    estimate = sample.model.estimate
    if not sample.model.recipe.covariance.is_robust or estimate.factor is None:
        return None
    columns = columns[~np.isnan(estimate.coefficients[0, columns])]
    errors = np.linalg.norm(estimate.factor[columns], axis=1)
    if len(columns) != freedom or not (errors > 0).all():
        return None
    unit_factor, scaled = estimate.factor[columns] / errors[:, None], estimate.coefficients[0, columns] / errors
    whitened, _, rank, _ = np.linalg.lstsq(unit_factor, scaled, rcond=1e-7)
    return float(whitened @ whitened) if rank == freedom else None


def sums_of_squares(sample: Sample) -> dict[str, float]:
    """Total, regression and error. Without an intercept they are uncentred."""
    y = sample.y if sample.source.offset is None else sample.y - sample.source.used(sample.source.offset)
    centered = y - y[0] - np.average(y - y[0], weights=sample.weights) if sample.source.intercept else y
    total, error = float(sample.weights @ centered**2), float(sample.pearson @ sample.pearson)
    regression = max(total - error, 0.0)
    explained = sample.weights @ np.square(centered - (sample.y - sample.fitted))
    if not sample.is_least_squares and not abs(explained + error - total) <= 1e-9 * total:
        sample.unavailable["ssr"] = "The total splits into two sums of squares only for least squares on its own rows."
        regression = np.nan
    return {"sst": total, "ssr": regression, "sse": error, "r_squared": 1 - ratio(error, total)}


def pseudo_r_squared(sample: Sample, deviance: float) -> dict[str, float]:
    loss = sample.model.predictor.loss
    null = null_deviance(sample.source, loss)
    likelihood = loss.log_likelihood(sample.source, deviance)
    null_likelihood = loss.log_likelihood(sample.source, null)
    count = sample.source.total_weight
    cox_snell = float(-np.expm1((deviance - null) / count))
    return {
        "deviance": 1 - ratio(deviance, null),
        "mcfadden": 1 - ratio(-likelihood, -null_likelihood),
        "cox_snell": cox_snell,
        "nagelkerke": ratio(cox_snell, -np.expm1(2 * null_likelihood / count)),
    }
