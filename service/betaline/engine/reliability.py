"""How far to trust a prediction: intervals, extrapolation, and rows that the fit says nothing about."""

import numpy as np
import scipy

from betaline.engine.arrays import Bools, Floats
from betaline.engine.design.expressions import lagged
from betaline.engine.inference import critical_value
from betaline.engine.links import expected
from betaline.engine.model import row_spans
from betaline.engine.scoring import Scores
from betaline.errors import Notice, quoted


def predictor_variance(scores: Scores, factor: Floats) -> Floats:
    spans = row_spans(len(scores.valid))
    return np.concatenate([np.square(scores.centered(span).times(factor.T)).sum(axis=0) for span in spans])


def confidence_interval(scores: Scores, variance: Floats, confidence: float) -> tuple[Floats, Floats]:
    estimate = scores.model.estimate
    margin = critical_value(confidence, estimate.degrees_of_freedom) * np.sqrt(variance)
    return expected(estimate.link, scores.eta[0] - margin), expected(estimate.link, scores.eta[0] + margin)


def prediction_interval(
    scores: Scores, variance: Floats, confidence: float, weights: Floats | float
) -> tuple[Floats, Floats]:
    estimate = scores.model.estimate
    if estimate.link == "identity":
        noise = estimate.statistics.get("residual_std_error", np.nan) ** 2
        return confidence_interval(scores, variance + noise / weights, confidence)
    # A Poisson count whose mean has a gamma distribution is negative binomial.
    shape = 1 / np.maximum(variance, 1e-10)
    means = np.where(scores.means < 1e12, scores.means, np.nan)
    tail = (1 - confidence) / 2
    return scipy.stats.nbinom.ppf(tail, shape, shape / (shape + means)), scipy.stats.nbinom.isf(
        tail, shape, shape / (shape + means)
    )


def count_probabilities(means: Floats, counts: Floats) -> Floats:
    """Shape (rows, counts)."""
    return np.asarray(
        np.exp(scipy.special.xlogy(counts, means[:, None]) - means[:, None] - scipy.special.gammaln(counts + 1))
    )


def extrapolated(scores: Scores) -> tuple[Bools, list[Notice]]:
    """Rows with a value outside the training range."""
    frame, encoding = scores.design.frame, scores.model.encoding
    rows = np.zeros(frame.rows, dtype=bool)
    places = []
    for name, lag in encoding.reads:
        column = encoding.input_named[name]
        if column.low is None or column.high is None:
            continue
        values = frame.numbers[name]
        outside = lagged((values < column.low) | (values > column.high), lag, False) & scores.valid
        if outside.any():
            rows |= outside
            places.append(f"{quoted(column.name)} ({column.low:g} to {column.high:g})")
    message = f"{rows.sum()} row(s) lie outside the training range of {', '.join(dict.fromkeys(places[:10]))}."
    return rows, [Notice("extrapolation", message)] if places else []


def not_estimable(scores: Scores) -> list[Notice]:
    """Where columns depended on each other in training, a row that breaks the pattern has an arbitrary answer."""
    estimate = scores.model.estimate
    if estimate.dependencies is None or estimate.center is None:
        return []
    sizes = np.abs(estimate.center) + (0 if estimate.deviations is None else estimate.deviations)
    broken = []
    for span in row_spans(len(scores.valid)):
        x = scores.centered(span)
        tolerance = 1e-7 * np.abs(estimate.dependencies) @ (np.abs(x.to_dense()) + sizes[:, None])
        broken.append((np.abs(x.times(estimate.dependencies)) > tolerance).any(axis=0))
    rows = np.flatnonzero(np.concatenate(broken) & scores.valid)
    if not len(rows):
        return []
    first = rows[0] + 1 + scores.design.frame.rows_before
    message = (
        f"{len(rows)} row(s), the first being row {first}, break a dependency that held between terms in the "
        "training data, so their predictions rest on which term was left out."
    )
    return [Notice("not_estimable", message)]
