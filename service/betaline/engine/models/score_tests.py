"""Tests of terms whose values were learnt from the target, such as weights of evidence.

Such a term fits its own noise, so Wald's test would find any column of many levels significant. A score test fits the
model without the term, and asks whether the residuals differ among the groups of rows that the term gave values to.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import scipy

from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Block, Source
from betaline.engine.formula.design import Design
from betaline.engine.formula.encoding import CodedTerm, Encoding
from betaline.engine.formula.syntax import columns_of
from betaline.engine.formula.transforms import TargetLearner
from betaline.engine.glm.covariances import EstimatingEquations, Sandwich, square_root
from betaline.engine.glm.distributions import Glm
from betaline.engine.models.model import Model
from betaline.engine.models.refitting import SmallerModel, fit_without
from betaline.engine.numerics.arrays import Bools, Floats, Ints, ratio
from betaline.engine.numerics.matrix import Matrix, SparsePart
from betaline.engine.numerics.significance import joint_p, wald_statistic

_MOST_JOINT_GROUPS = 500  # whose covariance with each other is formed
_THIN = 10  # rows of either outcome
_ROWS, _WEIGHTS, _EXPECTED = slice(3, 5), slice(5, 7), slice(7, 9)  # among the `_score_totals`


@dataclass(frozen=True)
class ScoreTest:
    df: int
    chi_squared: float = np.nan
    p_value: float = np.nan


def taught_terms(encoding: Encoding) -> Iterator[tuple[CodedTerm, TargetLearner | None]]:
    """The terms that the usual tests do not hold for, each with the transform whose groups can test it, if one can.

    An interaction is not among them where its main effect is in the model, since that takes up what was learnt.
    Of nested transforms, as in woe(monotone(x)), only the innermost has groups that the target did not choose.
    """
    seen: set[str] = set()
    for term in encoding.terms:
        if not term.taught:
            continue
        read = {column.name for part in term.parts for column in columns_of(part.variable)}
        whole = [each for each in term.taught.values() if read == {column.name for column in columns_of(each.call)}]
        if whole or term.taught.keys() - seen:
            yield term, whole[0] if whole and whole[0].pool_count else None
        seen |= term.taught.keys()


def with_score_tests(model: Model, source: Source | None) -> Model:
    """The model with a score test for each term that learnt from the target. Without training rows, those are NaN."""
    estimate = model.estimate
    if estimate.std_errors is None or not model.encoding.taught_by_target:
        return model
    figures = np.full((3, model.encoding.width), np.nan)
    for term, test in score_tests(model, source):
        figures[:, term.columns] = np.array([[test.chi_squared], [test.df], [test.p_value]])
    figures[:, np.isnan(estimate.coefficients[0])] = np.nan
    return replace(model, estimate=replace(estimate, score_tests=figures))


def score_tests(model: Model, source: Source | None) -> Iterator[tuple[CodedTerm, ScoreTest]]:
    """A test of each of the `taught_terms`, against the model without any term that uses the same transform."""
    encoding = model.encoding
    glm = model.predictor.glm
    testable = []
    for term, transform in taught_terms(encoding):
        if transform is None or transform.degrees_of_freedom < 1 or glm is None or source is None:
            yield term, ScoreTest(sum(each.degrees_of_freedom for each in term.taught.values()))
        else:
            testable.append((term, transform))
    if not testable:
        return
    assert source is not None
    assert glm is not None
    every = np.arange(source.width)
    transforms = [transform for _, transform in testable]
    users = [
        np.concatenate([every[each.columns] for each in encoding.terms if transform.call.text in each.taught])
        for transform in transforms
    ]
    smaller = fit_without(model, source, glm, users)
    covariance = model.recipe.covariance
    if isinstance(covariance, Sandwich):
        pairs = zip(transforms, smaller, strict=True)
        statistics = [_robust_statistic(model, source, covariance, *pair) for pair in pairs]
    else:
        statistics = _classical_statistics(model, source, glm, transforms, smaller)
    residual = model.estimate.degrees_of_freedom
    for (term, _), (chi_squared, df) in zip(testable, statistics, strict=True):
        yield term, ScoreTest(df, chi_squared, joint_p(chi_squared, df, residual)) if df else ScoreTest(0)


def _classical_statistics(
    model: Model, source: Source, glm: Glm, transforms: list[TargetLearner], smaller: list[SmallerModel]
) -> list[tuple[float, int]]:
    """Σ (Σ w (y − μ))² / (φ Σ w V(μ)) over each transform's groups, and its degrees of freedom."""
    coefficients = np.vstack([each.coefficients for each in smaller])
    misses, variances = source.deferring_shift().sweep(partial(_misses, glm, transforms, coefficients))
    ends = np.cumsum([transform.pool_count for transform in transforms])
    shares = np.split(misses**2 / np.maximum(variances, 1e-300), ends[:-1])
    return [
        (ratio(float(share.sum()), model.estimate.dispersion), transform.degrees_of_freedom)
        for share, transform in zip(shares, transforms, strict=True)
    ]


def _groups(transform: TargetLearner, block: Block) -> Ints:
    assert isinstance(block.builder, Design)
    return block.builder.pooled_rows(transform, block.rows)


def _totals(transform: TargetLearner, block: Block, amounts: Sequence[Floats]) -> Floats:
    """Each of the (rows,) amounts, added up by group: shape (amounts, groups)."""
    groups = _groups(transform, block)
    return np.array([np.bincount(groups, each, transform.pool_count) for each in amounts], dtype=float)


def _misses(glm: Glm, transforms: list[TargetLearner], coefficients: Floats, block: Block) -> Floats:
    """Σ w (y − μ) and Σ w V(μ) in the groups of each transform in turn, under its own row of `coefficients`."""
    totals = [
        _totals(transform, block, [block.weigh(block.y - glm.link.inverse(eta)), block.weigh(glm.variance(eta))])
        for transform, eta in zip(transforms, block.predictor(coefficients), strict=True)
    ]
    return np.hstack(totals)


def _robust_statistic(
    model: Model, source: Source, covariance: Sandwich, transform: TargetLearner, smaller: SmallerModel
) -> tuple[float, int]:
    """Boos's (1992) generalised score statistic UᵀV⁻¹U, and its degrees of freedom.

    U holds the groups' summed gradients. V is the sandwich's meat for them, less what the smaller model's columns
    account for. A thin group may hold one outcome only, and then its residuals understate its variance. So its rows
    count with the squared gradients that they are expected to have. Where rows depend on each other, that is a floor.
    """
    count = transform.pool_count
    totals = source.sweep(partial(_score_totals, transform, smaller))
    scores, information, squares = totals[:3]
    is_thin, of_outcome = _thin_groups(totals, are_labels=model.classes is not None and not model.classes.shares)
    pooled = np.where(is_thin, of_outcome @ totals[_EXPECTED], squares)
    if count > _MOST_JOINT_GROUPS and not covariance.allows_dependence:
        # Beside so many groups, the few columns of the smaller model account for next to nothing.
        return float(np.sum(scores**2 / np.maximum(pooled, 1e-300))), count - 1
    if count > min(_MOST_JOINT_GROUPS, model.estimate.statistics.get("clusters", np.inf)):
        return np.nan, count - 1
    width = source.width
    of_information, of_gradients = source.sweep(partial(_joint_grams, transform, smaller, is_thin, of_outcome))
    factor = smaller.bread_from(of_information[:width, :width])
    explained = factor.T @ of_information[:width, width:]
    slopes = factor @ explained
    if covariance.allows_dependence:
        rows = replace(source, in_place=None) if isinstance(source, MemorySource) else source
        bread = np.eye(count)
        equations = _GroupEquations(smaller.loss, smaller.coefficients, bread, transform=transform, slopes=slopes)
        meat = covariance.meat(rows, equations) + np.diag(np.maximum(pooled - squares, 0))
    else:
        residual = np.vstack([-slopes, np.eye(count)])
        meat = residual.T @ of_gradients @ residual
    if not np.isfinite(meat).all():
        return np.nan, count - 1
    scales = 1 / np.sqrt(np.where(information > 0, information, np.inf))
    left, directions = np.linalg.eigh((np.diag(information) - explained.T @ explained) * np.outer(scales, scales))
    contrasts = directions[:, left > 1e-8].T * scales
    return wald_statistic(contrasts @ scores, square_root(contrasts @ meat @ contrasts.T)), len(contrasts)


def _derivatives(equations: EstimatingEquations, block: Block) -> tuple[Floats, Floats]:
    """Each row's weighted gradient by η, and its weighted information."""
    terms = equations.loss.fisher.terms(block.predictor(equations.coefficients), block.y)
    return block.weigh(terms.gradient[0]), block.weigh(terms.curvature)


def _outcomes(block: Block) -> Floats:
    """Each row's share of events, and of others: shape (2, rows)."""
    return np.stack([block.y, 1 - block.y])


def _score_totals(transform: TargetLearner, equations: EstimatingEquations, block: Block) -> Floats:
    """Gradients, information and squared gradients, and then the three pairs of sums by outcome."""
    gradients, information = _derivatives(equations, block)
    outcomes = _outcomes(block)
    by_outcome = [*outcomes, *block.weigh(outcomes), *block.weigh(outcomes * information)]
    return _totals(transform, block, [gradients, information, gradients**2, *by_outcome])


def _thin_groups(totals: Floats, *, are_labels: bool) -> tuple[Bools, Floats]:
    """The thin groups, and for each outcome the factor from a row's weight × information to its expected g².

    A weight is its class's mean weight c times a part that does not depend on the outcome. The variance of g goes as
    the square of that part, whichever the outcome, so the factor goes as 1 / c². It is right for the average group.
    """
    rows = totals[_ROWS]
    if not are_labels:  # each share or count has a residual of its own to go by
        return np.zeros(rows.shape[1], dtype=bool), np.zeros(2)
    factors = np.square(rows.sum(axis=1) / totals[_WEIGHTS].sum(axis=1))
    return rows.min(axis=0) < _THIN, factors * np.mean(totals[2] / np.maximum(factors @ totals[_EXPECTED], 1e-300))


def _joint_grams(
    transform: TargetLearner, equations: EstimatingEquations, is_thin: Bools, of_outcome: Floats, block: Block
) -> Floats:
    """Of the design's columns followed by the groups' indicators: under the information, and the squared gradients."""
    groups = _groups(transform, block)
    rows = block.x.rows
    width = block.x.width
    count = transform.pool_count
    indicators = scipy.sparse.csr_array((np.ones(rows), groups, np.arange(rows + 1)), (rows, count))
    joint = Matrix(block.x.to_dense(), SparsePart(indicators, width + np.arange(count), np.arange(width)))
    gradients, information = _derivatives(equations, block)
    squares = np.where(is_thin[groups], block.weigh(of_outcome @ _outcomes(block) * information), gradients**2)
    return np.array([joint.gram(information), joint.gram(squares)])


@dataclass(frozen=True)
class _GroupEquations(EstimatingEquations):
    """The gradients of the groups' indicators, less their regression on the design by these (width, groups) slopes."""

    transform: TargetLearner = field(kw_only=True)
    slopes: Floats = field(kw_only=True)

    def gradients(self, block: Block) -> Floats:
        return self.scores(block).T

    def scores(self, block: Block, leverage_power: float = 0) -> Floats:
        residuals = -block.x.times(self.slopes.T)
        residuals[_groups(self.transform, block), np.arange(block.x.rows)] += 1
        return residuals * _derivatives(self, block)[0]
