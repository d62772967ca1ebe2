"""Intervals about predictions, for a model that has one mean a row and a stored covariance."""

import numpy as np

from betaline.engine.glm.distributions import Glm, Interval
from betaline.engine.models.model import Model, row_spans
from betaline.engine.models.scoring import Scores
from betaline.engine.numerics.arrays import Floats, SparseRows
from betaline.engine.numerics.significance import critical_value

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


def link_errors(scores: Scores, confidence: float) -> Floats:
    """Each row's standard error of η, (rows,), as R's `predict(se.fit = TRUE)`; NaN where it rests on a lone row."""
    model = scores.model
    spans = row_spans(len(scores.valid))
    if not model.encoding.credibility:
        errors: Floats = np.concatenate([model.estimate.errors_of(scores.centered(span)) for span in spans])
        if (absorbed := model.estimate.absorbed) is None:
            return errors
        of_effects = absorbed.variances.at(absorbed.levels.of(scores.design))
        return np.asarray(np.sqrt(errors**2 + model.estimate.dispersion * of_effects))
    levels = model.levels_of(scores.design.frame)
    _widen_unseen(model, levels, confidence)
    errors_of = model.estimate.errors_with_levels
    return np.concatenate([errors_of(scores.centered(span), levels[span] if spans[1:] else levels) for span in spans])


def _widen_unseen(model: Model, levels: SparseRows, confidence: float) -> None:
    """A new level's deviation is known only from the q levels that were seen, so it gets a t of q − 1."""
    usual = critical_value(confidence, model.estimate.interval_freedom)
    unseen = -1
    for group in model.encoding.credibility:
        unseen += group.level_count + 1
        levels.data[levels.indices == unseen] = max(
            critical_value(confidence, max(group.level_count - 1, 1)) / usual, 1
        )


def confidence_interval(scores: Scores, glm: Glm, errors: Floats, confidence: float) -> Interval:
    """g⁻¹(η ± t × error), for the mean. The ends are in order under a falling link too."""
    margin = critical_value(confidence, scores.model.estimate.interval_freedom) * errors
    eta = scores.values[0]
    ends = glm.link.inverse(eta - margin), glm.link.inverse(eta + margin)
    falls = glm.link.derivative(eta) < 0
    return np.where(falls, ends[1], ends[0]), np.where(falls, ends[0], ends[1])


def prediction_interval(
    scores: Scores, glm: Glm, errors: Floats, confidence: float, weights: Floats | float
) -> Interval:
    """For a new target, from the model's own distribution. The mean's error is |dμ/dη| × error, by the delta method."""
    estimate = scores.model.estimate
    means, mean_errors = scores.means, np.abs(glm.link.derivative(scores.values[0])) * errors
    dispersion = estimate.dispersion / weights
    if scores.model.encoding.credibility and glm.link.takes_any_score and not glm.quadratic:
        # A thin or new level's error is too large for the delta method, so the moments come from quadrature.
        possible = glm.link.inverse(scores.values[0] + _NODES[:, None] * errors)
        means = np.average(possible, axis=0, weights=_WEIGHTS)
        mean_errors = np.sqrt(np.average(np.square(possible - means), axis=0, weights=_WEIGHTS))
    return glm.distribution.prediction_interval(means, mean_errors, dispersion, confidence, estimate.interval_freedom)
