"""What each term adds: the fit without it, against the fit with it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy

from betaline.engine.diagnostics.sample import OFF_CENTER, Sample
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
    """Each term's q columns are dropped with the others unchanged, as in R's `drop1`, and the deviance rises by ΔD.

    The test is ΔD against χ²(q) or, with Pearson's estimate φ of a free dispersion, ΔD / (q φ) against F. Under a
    robust covariance it is Wald's, which agrees with the coefficients' own tests.
    """
    terms = sample.model.encoding.terms
    if reason := _obstacle(sample):
        sample.unavailable["terms"] = reason
        return [TermTest(term.label) for term in terms]
    fits = NestedFits(sample.source, sample.model.predictor.loss)
    every = np.arange(sample.source.width)
    full = fits.fit(every)
    tests = []
    for term in terms:
        reduced = fits.fit(np.delete(every, term.columns))
        freedom = full.parameters - reduced.parameters
        if freedom == 0:
            sample.unavailable["terms (with df 0)"] = "The other terms span the same columns, so nothing is lost."
            tests.append(TermTest(term.label, df=0))
            continue
        gain = max(reduced.deviance - full.deviance, 0)
        test = TermTest(term.label, df=freedom, partial_r_squared=ratio(gain, reduced.deviance))
        wald = _robust_wald(sample, every[term.columns], freedom)
        if wald is None:
            residual_freedom = sample.count - full.parameters if sample.estimates_dispersion else np.inf
            chi_squared = ratio(gain, sample.dispersion(residual_freedom))
            tests.append(_referred(test, chi_squared, residual_freedom, "f", "likelihood_ratio"))
        else:
            tests.append(_referred(test, wald, sample.model.estimate.degrees_of_freedom, "robust_f", "robust_wald"))
    return tests


def _referred(test: TermTest, chi_squared: float, freedom: float, as_f: TestKind, as_chi_squared: TestKind) -> TermTest:
    """To the F distribution or, where the denominator's degrees of `freedom` are infinite, to χ²."""
    assert test.df is not None
    if freedom == np.inf:
        p_value = scipy.special.chdtrc(test.df, chi_squared)
        return replace(test, test=as_chi_squared, statistic=chi_squared, p_value=float(p_value))
    statistic = chi_squared / test.df
    p_value = scipy.special.fdtrc(test.df, freedom, statistic)
    return replace(test, test=as_f, statistic=statistic, p_value=float(p_value))


def _obstacle(sample: Sample) -> str | None:
    loss = sample.model.predictor.loss
    size = sample.source.width * loss.outputs
    work = len(sample.model.encoding.terms) * size**2 * (size if loss.quadratic else 3 * (size + sample.count))
    if not sample.is_likelihood_fit:
        return "Drop-one tests hold only for unpenalised likelihoods."
    if not sample.is_training:
        return "Drop-one tests refit the model, so they need its training rows. To test these rows, fit them."
    if sample.lacks_scale:
        return "The fit is essentially perfect, so there is no error to test against."
    return "Refitting without each term would take too long." if work > _MOST_WORK else None


def _robust_wald(sample: Sample, columns: Ints, freedom: int) -> float | None:
    """bᵀC⁻¹b for these coefficients and their stored covariance; None where that is classical or cannot test them."""
    estimate = sample.model.estimate
    if not sample.model.recipe.covariance.is_robust or estimate.factor is None:
        return None
    columns = columns[~np.isnan(estimate.coefficients[0, columns])]
    errors = np.linalg.norm(estimate.factor[columns], axis=1)
    if len(columns) != freedom or not (errors > 0).all():
        return None
    unit_factor = estimate.factor[columns] / errors[:, None]
    whitened, _, rank, _ = np.linalg.lstsq(unit_factor, estimate.coefficients[0, columns] / errors, rcond=1e-7)
    return float(whitened @ whitened) if rank == freedom else None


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
    if not sample.is_least_squares and not abs(explained + error - total) <= 1e-9 * total:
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
    if loss.estimates_dispersion:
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
