"""What each term adds: the fit without it, against the fit with it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from betaline.engine.diagnostics.sample import Sample
from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Training
from betaline.engine.formula.encoding import CodedTerm, Encoding
from betaline.engine.glm.covariances import EstimatingEquations, unshifted
from betaline.engine.models.refitting import finite_coefficients
from betaline.engine.models.score_tests import score_tests
from betaline.engine.models.withheld import why_no_tests
from betaline.engine.numerics.arrays import Bools, Floats, Ints, ratio
from betaline.engine.numerics.significance import joint_p, wald_statistic
from betaline.engine.solvers.absorption import Panel
from betaline.engine.solvers.basis import find_basis
from betaline.engine.solvers.nested import NestedAbsorbingFits, NestedFits

_MOST_WORK = 3e11  # multiply-adds, about a minute

TestKind = Literal["f", "likelihood_ratio", "wald_f", "wald", "robust_f", "robust_wald", "score", "robust_score"]


@dataclass(frozen=True)
class DropOneTest:
    term: str
    test: TestKind | None = None
    df: int | None = None
    statistic: float = np.nan
    p_value: float = np.nan
    partial_r_squared: float = np.nan


def drop_one_tests(sample: Sample) -> list[DropOneTest]:
    """Type II tests, as R's `car::Anova`: a term is dropped from the model that lacks the interactions containing it.

    With q degrees of freedom fewer, the deviance rises by ΔD. The test is ΔD against χ²(q) or, with the whole model's
    estimate φ of a free dispersion, ΔD / (q φ) against F. Under a robust covariance it is Wald's. A term that was
    learnt from the target has a score test.
    """
    model = sample.model
    encoding = model.encoding
    if reason := _obstacle(sample):
        sample.unavailable["terms"] = reason
        return [DropOneTest(term.label) for term in encoding.terms]
    if encoding.credibility:
        return _wald_tests(sample)
    fits = _nested_fits(sample)
    every = np.arange(sample.source.width)
    dropped = [_dropped_with(encoding, term) for term in encoding.terms]
    # Each term compares the model that lacks the interactions above it with the one that lacks the term as well.
    absences = [(), *(columns for own, above in dropped for columns in ((*above,), (*own, *above)))]
    absences = list(dict.fromkeys(absences))
    without = dict(zip(absences, fits.fit([np.delete(every, list(each)) for each in absences]), strict=True))
    full = without[()]
    residual_freedom = sample.freedom(full.kept).residual if sample.estimates_dispersion else np.inf
    is_robust = model.recipe.covariance.is_robust
    wald = _Wald.of(sample) if is_robust else None
    scored = {term.start: test for term, test in score_tests(model, sample.source if _has_groups(sample) else None)}
    tests = []
    for term, (own, above) in zip(encoding.terms, dropped, strict=True):
        larger = without[(*above,)]
        smaller = without[(*own, *above)]
        freedom = round(sample.freedom(larger.kept).parameters - sample.freedom(smaller.kept).parameters)
        if len(larger.kept) == len(smaller.kept):
            sample.unavailable["terms (with df 0)"] = "The other terms span the same columns, so nothing is lost."
            tests.append(DropOneTest(term.label, df=0))
            continue
        gain = max(smaller.deviance - larger.deviance, 0)
        test = DropOneTest(term.label, df=freedom * model.outputs, partial_r_squared=ratio(gain, smaller.deviance))
        if (score := scored.get(term.start)) is not None:
            kind: TestKind = "robust_score" if is_robust else "score"
            test = replace(test, test=kind, df=score.df, statistic=score.chi_squared, p_value=score.p_value)
        elif not is_robust:
            chi_squared = ratio(gain, sample.dispersion(residual_freedom))
            test = _referred(test, chi_squared, residual_freedom, "f", "likelihood_ratio")
        elif wald is not None:
            chi_squared, tested = wald.beyond(own, above)
            if tested > 0:
                test = replace(test, df=tested)
                test = _referred(test, chi_squared, model.estimate.degrees_of_freedom, "robust_f", "robust_wald")
        if np.isnan(test.p_value):
            sample.unavailable["terms (without a p_value)"] = _UNTESTABLE
            test = replace(test, test=None)
        tests.append(test)
    return tests


def _dropped_with(encoding: Encoding, term: CodedTerm) -> tuple[Ints, Ints]:
    """A term's own columns, and those of the interactions that contain it."""
    every = np.arange(encoding.width)
    above = [every[other.columns] for other in encoding.terms if other.contains(term)]
    return every[term.columns], np.concatenate([every[:0], *above])


def _nested_fits(sample: Sample) -> NestedFits | NestedAbsorbingFits:
    model = sample.model
    effects = model.estimate.absorbed
    if effects is None or sample.loss.quadratic:
        return NestedFits(
            sample.within, model.predictor.loss, model.encoding.preferred_columns, finite_coefficients(model)
        )
    codes = effects.levels.of(sample.observations.design)
    panel = Panel(sample.level_codes, effects.levels.sizes, lambda _: codes)
    start = effects.level_offsets(model.estimate.center, model.coefficients[0])
    return NestedAbsorbingFits(sample.source, sample.glm, panel, start)


def _wald_tests(sample: Sample) -> list[DropOneTest]:
    """With credibility, where the REML criteria of different terms cannot be compared. Taught terms have no test."""
    estimate = sample.model.estimate
    encoding = sample.model.encoding
    wald = None if estimate.factor is None else _Wald.of(sample)
    tests = []
    for term in encoding.terms:
        test = DropOneTest(term.label)
        if wald is not None and not term.taught:
            own, above = _dropped_with(encoding, term)
            chi_squared, tested = wald.beyond(own, above)
            test = replace(test, df=tested)
            if tested:
                test = _referred(test, chi_squared, estimate.freedom_of(own), "wald_f", "wald")
        tests.append(test)
    sample.unavailable["terms (partial_r_squared)"] = "With credibility, terms are tested by their covariance alone."
    return tests


_UNTESTABLE = (
    "The model's covariance cannot test these terms. They have more columns than there are clusters, or rest on rows "
    "that decide their own fit, or mix what was learnt from the target with other columns."
)


def _referred(
    test: DropOneTest, chi_squared: float, freedom: float, as_f: TestKind, as_chi_squared: TestKind
) -> DropOneTest:
    """To the F distribution or, where the denominator's degrees of `freedom` are infinite, to χ²."""
    assert test.df is not None
    p_value = joint_p(chi_squared, test.df, freedom)
    if freedom == np.inf:
        return replace(test, test=as_chi_squared, statistic=chi_squared, p_value=p_value)
    return replace(test, test=as_f, statistic=chi_squared / test.df, p_value=p_value)


def _obstacle(sample: Sample) -> str | None:
    loss = sample.model.predictor.loss
    size = sample.source.width * loss.outputs
    work = len(sample.model.encoding.terms) * size**2 * (size if loss.quadratic else 3 * (size + sample.count))
    if not sample.is_likelihood_fit:
        return "Drop-one tests hold only for unpenalised likelihoods, with no coefficient on a bound."
    if not sample.is_training:
        return "Drop-one tests refit the model, so they need its training rows. To test these rows, fit them."
    if reason := why_no_tests(sample.model):
        return reason
    if sample.lacks_scale:
        return "The fit is essentially perfect, so there is no error to test against."
    return "Refitting without each term would take too long." if work > _MOST_WORK else None


def _has_groups(sample: Sample) -> bool:
    """Whether the rows have the columns that the covariance needs, to be estimated again."""
    return all(name in sample.source.groups for name in sample.model.recipe.covariance.groups)


def covariance_factor(sample: Sample) -> Floats | None:
    """Estimates again an F (outputs × width, rank) for which F Fᵀ is the covariance, where the model stores none.

    It is of the columns less the model's own `center`, and None where these training rows cannot give it.
    """
    if sample.absorbs or not _has_groups(sample):
        return None
    model = sample.model
    estimate = model.estimate
    source = sample.source
    loss = model.predictor.loss
    basis = find_basis(source, sample.products, np.argsort(np.isnan(estimate.coefficients[0]), kind="stable"))
    training = Training(source, model.encoding, model.class_count, model.recipe.options)
    fit = Decomposition(training, sample.products, basis, 0.0).maximum(loss, near=source.reshift(model.coefficients))
    equations = EstimatingEquations(loss, fit.coefficients, fit.factor, estimate.dispersion)
    factor = unshifted(source, model.recipe.covariance.estimate(source, equations).factor)
    return unshifted(replace(source, shift=estimate.center), factor, sign=-1)


@dataclass(frozen=True)
class _Wald:
    """Coefficients (outputs, width) and a factor (outputs, width, rank) of their covariance, for columns of unit size.

    Nothing is known of the coefficients along the `blind` directions (directions, width), which have unit length, and
    nothing of the `undefined` columns.
    """

    coefficients: Floats
    factor: Floats
    blind: Floats
    undefined: Bools

    @classmethod
    def of(cls, sample: Sample) -> "_Wald | None":
        """A model of several outputs stores no covariance, so that is estimated again."""
        model = sample.model
        estimate = model.estimate
        source = sample.source
        factor = estimate.factor
        undefined = np.zeros(source.width, dtype=bool)
        if factor is None:
            if (factor := covariance_factor(sample)) is None:
                return None
            undefined = estimate.unbounded
        norms = np.sqrt(sample.products.squares)
        sizes = np.where(norms > 0, norms, 1)
        unknown = [each for each in (estimate.dependencies, estimate.lone_directions) if each is not None]
        blind = np.vstack([np.empty((0, source.width)), *unknown]) * sizes
        return cls(
            model.coefficients * sizes,
            factor.reshape(model.outputs, source.width, factor.shape[1]) * sizes[:, None],
            blind / np.linalg.norm(blind, axis=1, keepdims=True),
            undefined,
        )

    def beyond(self, own: Ints, above: Ints) -> tuple[float, int]:
        """What a term's `own` columns add to the χ², and to the degrees of freedom, of the interactions `above` it."""
        both, tested = self._test(np.concatenate([own, above]))
        of_above, tested_above = self._test(above)
        return float(np.maximum(both - of_above, 0)), tested - tested_above

    def _test(self, columns: Ints) -> tuple[float, int]:
        """Of every contrast among these columns' coefficients that the data bear on."""
        contrasts = np.eye(len(columns))
        if len(self.blind) and len(columns):
            _, lengths, directions = np.linalg.svd(self.blind[:, columns])
            contrasts = directions[np.count_nonzero(lengths > 1e-6) :]
        values = (self.coefficients[:, columns] @ contrasts.T).ravel()
        factor = (contrasts @ self.factor[:, columns]).reshape(len(values), self.factor.shape[2])
        return np.nan if self.undefined[columns].any() else wald_statistic(values, factor), len(values)
