"""Figures of a classifier. `events` is 1 or 0, or a share; every count is a sum of weights."""

from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.diagnostics.weighting import design_effects
from betaline.engine.numerics.arrays import Floats, Ints, ratio


@dataclass(frozen=True)
class Calibration:
    """`n` is each group's total weight, and `effective_n` the number of trials that would tell as much."""

    n: Floats
    predicted: Floats
    observed: Floats
    effective_n: Floats


def calibration(probabilities: Floats, events: Floats, weights: Floats, *, are_trials: bool) -> Calibration:
    """In tenths of the predicted probability. Tied rows stay together."""
    if (weights == weights[0]).all():
        edges = np.quantile(probabilities, np.arange(1, 10) / 10)
    else:
        edges = np.quantile(probabilities, np.arange(1, 10) / 10, weights=weights, method="inverted_cdf")
    groups = np.searchsorted(np.unique(edges), probabilities)
    effects = 1 if are_trials else design_effects(probabilities, events, weights)
    sums = np.array([np.bincount(groups, weights * values) for values in (1.0, probabilities, events, effects)])
    n, predicted, observed, inflated = sums[:, sums[0] > 0]
    return Calibration(n, predicted / n, observed / n, n * (n / inflated))


@dataclass(frozen=True)
class Roc:
    """True and false positives at each distinct score, from the highest down, after a first point that has none.

    Rows are ranked by log odds, which still differ where probabilities round to 0 or 1. `scores` are probabilities.
    """

    scores: Floats
    true_positives: Floats
    false_positives: Floats

    @classmethod
    def of(cls, log_odds: Floats, events: Floats, weights: Floats) -> "Roc":
        order = np.argsort(-log_odds)
        ranked = log_odds[order]
        ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(ranked) - 1)
        true_positives = np.cumsum((weights * events)[order])[ends]
        false_positives = np.cumsum((weights * (1 - events))[order])[ends]
        return cls(
            np.append(np.inf, scipy.special.expit(ranked[ends])),
            np.append(0, true_positives),
            np.append(0, false_positives),
        )

    @property
    def rates(self) -> tuple[Floats, Floats]:
        """False and true positive rates; NaN where a class is absent."""
        return self.false_positives / self.false_positives[-1], self.true_positives / self.true_positives[-1]

    @property
    def auc(self) -> float:
        """The chance that an event outranks a non-event. Trapezoids give a tie half a point, so this is exact."""
        return ratio(
            np.trapezoid(self.true_positives, self.false_positives), self.true_positives[-1] * self.false_positives[-1]
        )

    @property
    def ks(self) -> float:
        """One-sided, so that a ranking that is the wrong way round earns nothing."""
        false_positive_rates, true_positive_rates = self.rates
        return float((true_positive_rates - false_positive_rates).max())

    def outline(self, points: int) -> Ints:
        """Positions of at most so many points, evenly spaced along the curve."""
        if len(self.scores) <= points:
            return np.arange(len(self.scores))
        length = np.nansum(self.rates, axis=0)
        inner = np.searchsorted(length, np.linspace(0, length[-1], points)[:-1])
        return np.unique(np.append(inner, len(length) - 1))

    def at(self, thresholds: Floats) -> dict[str, Floats]:
        """The `rates` of predicting the event at or above each threshold."""
        reached = np.searchsorted(-self.scores, -thresholds, side="right") - 1
        true_positives = self.true_positives[reached]
        false_positives = self.false_positives[reached]
        return rates(
            true_positives,
            false_positives,
            self.true_positives[-1] - true_positives,
            self.false_positives[-1] - false_positives,
        )

    def best_threshold(self, false_positive_cost: float, false_negative_cost: float) -> tuple[float, float]:
        """The threshold with the lowest mean cost on these rows, midway between two scores; and that cost."""
        false_negatives = self.true_positives[-1] - self.true_positives
        costs = false_positive_cost * self.false_positives + false_negative_cost * false_negatives
        above = np.append(1, self.scores[1:])
        below = np.append(self.scores[1:], 0)
        costs[:-1][(above == below)[:-1]] = np.inf  # no threshold parts equal probabilities
        best = int(costs.argmin())
        middle = (above[best] + below[best]) / 2
        threshold = middle if middle > below[best] else above[best]
        return float(threshold), float(costs[best] / (self.true_positives[-1] + self.false_positives[-1]))


def log_odds_of(logs: Floats) -> Floats:
    """Of each class against the rest, from log-probabilities of shape (classes, rows)."""
    if len(logs) == 2:
        return logs - logs[::-1]
    likeliest = logs.argmax(axis=0) == np.arange(len(logs))[:, None]
    others = scipy.special.logsumexp(np.where(likeliest, -np.inf, logs), axis=0)
    return logs - np.where(likeliest, others, np.log1p(-np.exp(logs)))


def rates(
    true_positives: Floats, false_positives: Floats, false_negatives: Floats, true_negatives: Floats
) -> dict[str, Floats]:
    """From true and false positives, and false and true negatives. NaN where there is nothing to divide by."""
    total = true_positives + false_positives + false_negatives + true_negatives
    return {
        "accuracy": (true_positives + true_negatives) / total,
        "error_rate": (false_positives + false_negatives) / total,
        "precision": true_positives / (true_positives + false_positives),
        "recall": true_positives / (true_positives + false_negatives),
        "specificity": true_negatives / (true_negatives + false_positives),
        "false_positive_rate": false_positives / (true_negatives + false_positives),
        "false_negative_rate": false_negatives / (true_positives + false_negatives),
        "f1": 2 * true_positives / (2 * true_positives + false_positives + false_negatives),
    }


def confusion(actual: Ints, predicted: Ints, weights: Floats, classes: int) -> Floats:
    """counts[actual][predicted]."""
    return np.bincount(actual * classes + predicted, weights, classes**2).reshape(classes, classes).astype(float)


def class_rates(counts: Floats) -> dict[str, Floats]:
    """Each class against the rest."""
    true_positives = counts.diagonal()
    false_positives = counts.sum(axis=0) - true_positives
    false_negatives = counts.sum(axis=1) - true_positives
    true_negatives = np.maximum(counts.sum() - true_positives - false_positives - false_negatives, 0)
    return rates(true_positives, false_positives, false_negatives, true_negatives)
