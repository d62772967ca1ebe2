"""Intervals about predictions, for a model that has one mean a row and a stored covariance."""

import numpy as np

from betaline.engine.glm.distributions import Glm, Interval
from betaline.engine.models.model import row_spans
from betaline.engine.models.scoring import Scores
from betaline.engine.numerics.arrays import Floats
from betaline.engine.numerics.significance import critical_value


def link_errors(scores: Scores) -> Floats:
    """Each row's standard error of η, (rows,), as R's `predict(se.fit = TRUE)`; NaN where it rests on a lone row."""
    errors_of = scores.model.estimate.errors_of
    return np.concatenate([errors_of(scores.centered(span)) for span in row_spans(len(scores.valid))])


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
    mean_errors = np.abs(glm.link.derivative(scores.values[0])) * errors
    return glm.distribution.prediction_interval(
        scores.means, mean_errors, estimate.dispersion / weights, confidence, estimate.interval_freedom
    )
