"""The rows that stand out: far from the fit, far from the other rows, or both."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from betaline.engine.diagnostics.design_effects import class_weights
from betaline.engine.diagnostics.out_of_sample import training_dispersion
from betaline.engine.diagnostics.residuals import Residuals
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.significance import LEVEL
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.numerics.huber import NORMAL_QUARTILE
from betaline.engine.numerics.significance import two_sided_p

_KINDS = np.array(["influential", "leverage_point", "vertical_outlier", "bad_leverage_point"])


@dataclass(frozen=True)
class UnusualRows:
    """Positions among the rows in use, most influential first.

    `positions` and `kinds` are a short list. `outliers` are all the rows that chance does not put so far from the fit,
    after Bonferroni's correction for having searched every row.
    """

    positions: Ints
    kinds: list[str]
    outliers: Ints


def unusual_rows(sample: Sample, residuals: Residuals, *, overdispersed: bool, limit: int = 25) -> UnusualRows:
    """A vertical outlier is far from the fit; a leverage point is far from the training rows; a bad one is both."""
    rows, rank = _size_of_fit(sample)
    distance = _distances(sample, residuals)
    leverage = residuals.leverage
    cooks = residuals.cooks_distance
    if overdispersed:  # then the model's own variance is no yardstick
        distance = distance / np.fmax(np.median(np.nan_to_num(distance)) / NORMAL_QUARTILE, 1)
    outlying = distance > 3
    levered = leverage > min(3 * rank / rows, 0.99)
    flagged = np.flatnonzero(outlying | levered | (cooks > 4 * sample.mean_design_effect / rows))
    pull = leverage / (1 - leverage) if sample.is_training else leverage
    influence = np.nan_to_num(distance**2 * np.where(np.isnan(leverage), 1, pull), nan=np.inf)
    influence = np.where(np.isnan(cooks), influence, cooks)
    farthest = flagged[np.argsort(-np.nan_to_num(distance[flagged]))[:5]]
    chosen = np.union1d(flagged[np.argsort(-influence[flagged])[: limit - 5]], farthest)
    chosen = chosen[np.argsort(-influence[chosen], kind="stable")]
    freedom = rows - rank - sample.is_training if sample.estimates_dispersion else np.inf
    far = np.flatnonzero(outlying)
    outliers = far[sample.count * two_sided_p(distance[far], freedom) < LEVEL]
    if sample.estimates_dispersion and not sample.has_additive_errors and sample.model.classes is None:
        outliers = outliers[_beyond_the_quantiles(sample, outliers)]
    outliers = outliers[np.argsort(-influence[outliers], kind="stable")]
    return UnusualRows(chosen, _KINDS[2 * outlying[chosen] + levered[chosen]].tolist(), outliers)


def _beyond_the_quantiles(sample: Sample, rows: Ints) -> Bools:
    """The tails of a very skewed distribution are no normal's, so its own quantiles have the last word.

    A wild row would hide behind its own dispersion, so they are taken at that of the other rows, plus three standard
    errors, since a few large rows decide it.
    """
    squares = sample.pearson**2
    others = max(sample.count - 1, 1)
    dispersion = (squares.sum() - squares[rows]) / others
    spread = np.sqrt(np.maximum((squares @ squares - squares[rows] ** 2) / others - dispersion**2, 0))
    if not sample.is_training:
        dispersion = np.full(len(rows), training_dispersion(sample))
    dispersion += 3 * spread / np.sqrt(_size_of_fit(sample)[0])
    quantile = partial(
        sample.glm.distribution.quantile, mean=sample.fitted[rows], dispersion=dispersion / sample.weights[rows]
    )
    tail = LEVEL / (2 * sample.count)
    return np.asarray(~((quantile(tail) <= sample.y[rows]) & (sample.y[rows] <= quantile(1 - tail))))


def _size_of_fit(sample: Sample) -> tuple[int, int]:
    """The rows and the coefficients that the leverages refer to."""
    model = sample.model
    if sample.is_training:
        basis = None if sample.is_shrunk else sample.basis
        return sample.count, round(sample.freedom(basis.kept).leverage) if basis else 0
    if model.rows is None or model.estimate.factor is None:
        return sample.count, 0
    return max(model.rows.used, 1), model.estimate.factor.shape[1] + round(model.estimate.effects)


def _distances(sample: Sample, residuals: Residuals) -> Floats:
    """From the fit, in deviations of the noise, by the best residual that the model has."""
    if sample.has_case_weights and sample.has_one_mean:
        return _unweighted_distances(sample)
    if sample.is_off_center:
        spread = np.abs(sample.pearson - np.median(sample.pearson))
        return np.asarray(spread / np.sqrt(np.mean(spread**2)))
    if sample.is_out_of_range and residuals.deviance is not None:
        return np.abs(residuals.deviance)
    if np.isfinite(residuals.standardized).any() or not sample.has_one_mean or sample.is_exact:
        return np.abs(np.where(np.isnan(residuals.studentized), residuals.standardized, residuals.studentized))
    raw = np.abs(sample.pearson if residuals.deviance is None else residuals.deviance)
    return np.asarray(raw / np.sqrt(np.mean(raw**2))) if sample.estimates_dispersion else raw


def _unweighted_distances(sample: Sample) -> Floats:
    """Each row's deviance residual as one observation. Class weights multiply the odds, which is undone first."""
    if sample.model.classes is None:
        deviances = sample.deviances / sample.weights
        return np.asarray(np.sqrt(deviances / deviances.mean() if sample.estimates_dispersion else deviances))
    scores = sample.model.predictor.class_scores(sample.scores)
    logs = scipy.special.log_softmax(scores - np.log(class_weights(sample.y, sample.weights))[:, None], axis=0)
    return np.asarray(np.sqrt(-2 * np.where(sample.y > 0, logs[1], logs[0])))
