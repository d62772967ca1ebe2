"""Figures of a classifier. `events` is 1 or 0, or a share; every count is a sum of weights."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from betaline.engine.diagnostics.design_effects import class_weights, design_effects
from betaline.engine.diagnostics.ranking import Ranking, area_under, outline, spans_of, steps_reaching
from betaline.engine.numerics.arrays import Bools, Floats, Ints, ratio


@dataclass(frozen=True)
class Calibration:
    """`n` is each group's total weight, and `effective_n` the number of trials that would tell as much."""

    n: Floats
    predicted: Floats
    observed: Floats
    effective_n: Floats


def calibration(probabilities: Floats, events: Floats | Bools, weights: Floats, *, are_trials: bool) -> Calibration:
    """The predicted and the observed share of events in each tenth of the probability. Tied rows stay together."""
    if (weights == weights[0]).all():
        edges = np.quantile(probabilities, np.arange(1, 10) / 10)
    else:
        edges = _weighted_quantiles(probabilities, weights, np.arange(1, 10) / 10)
    edges = np.unique(edges)
    means = class_weights(events, weights)
    sums = np.zeros((4, len(edges) + 1))
    for span in spans_of(len(events)):
        groups = np.searchsorted(edges, probabilities[span])
        effects = 1 if are_trials else design_effects(probabilities[span], events[span], weights[span], means)
        for total, values in zip(sums, (1.0, probabilities[span], events[span], effects), strict=True):
            total += np.bincount(groups, weights[span] * values, len(total))
    n, predicted, observed, inflated = sums[:, sums[0] > 0]
    return Calibration(n, predicted / n, observed / n, n * (n / inflated))


def _weighted_quantiles(values: Floats, weights: Floats, shares: Floats) -> Floats:
    """The least values at which the weight reaches each share: numpy's `inverted_cdf`, in a third of its memory."""
    order = np.argsort(values)
    running = weights[order]
    np.cumsum(running, out=running)
    running /= running[-1]
    return values[order[np.searchsorted(running, shares)]]


@dataclass(frozen=True)
class Roc:
    """True and false positives at each distinct score, from the highest down, after a first point that has none.

    Rows are ranked by log odds, which still differ where probabilities round to 0 or 1. `scores` are probabilities.
    `auc` is the chance that an event outranks a non-event: trapezoids give a tie half a point, so it is exact. `ks` is
    one-sided, so that a ranking that is the wrong way round earns nothing.
    """

    scores: Floats
    true_positives: Floats
    false_positives: Floats
    auc: float
    ks: float

    @classmethod
    def of(cls, log_odds: Floats, events: Bools, weights: Floats) -> "Roc":
        return cls.along(Ranking.of(log_odds), log_odds, events, weights)

    @classmethod
    def along(cls, ranking: Ranking, log_odds: Floats, events: Bools, weights: Floats) -> "Roc":
        """The curve with a point for each step of the ranking of `log_odds`."""
        scores = ranking.at_steps(log_odds)
        scipy.special.expit(scores[1:], out=scores[1:])
        hits = ranking.running(weights, events)
        alarms = ranking.running(weights, ~events)
        auc = ratio(area_under(hits, alarms), hits[-1] * alarms[-1])
        if np.isnan(auc):
            return cls(scores, hits, alarms, auc, np.nan)
        ks = max((hits[span] / hits[-1] - alarms[span] / alarms[-1]).max() for span in spans_of(len(hits)))
        return cls(scores, hits, alarms, auc, float(ks))

    @property
    def rates(self) -> tuple[Floats, Floats]:
        """False and true positive rates; NaN where a class is absent."""
        return self.false_positives / self.false_positives[-1], self.true_positives / self.true_positives[-1]

    def outline(self, points: int) -> Ints:
        """Positions of at most so many points, evenly spaced along the curve."""
        return outline(self.false_positives, self.true_positives, points)

    def thinned(self, points: int) -> "Roc":
        """The curve with few enough points for a chart. `auc` and `ks` stay those of the whole curve."""
        kept = self.outline(points)
        return replace(
            self,
            scores=self.scores[kept],
            true_positives=self.true_positives[kept],
            false_positives=self.false_positives[kept],
        )

    def flagging(self, shares: Floats) -> tuple[Floats, Floats]:
        """The highest thresholds that flag at least these shares of the weight, and the shares that they do flag."""
        flagged = self.true_positives + self.false_positives
        thresholds = self.scores[steps_reaching(flagged, shares)]
        return thresholds, flagged[self._reached(thresholds)] / flagged[-1]

    def _reached(self, thresholds: Floats) -> Ints:
        """The last point at or above each threshold."""
        return np.searchsorted(-self.scores, -thresholds, side="right") - 1

    def at(self, thresholds: Floats) -> dict[str, Floats]:
        """The `rates` of predicting the event at or above each threshold."""
        return rates(*self.counts_at(thresholds))

    def counts_at(self, thresholds: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """True and false positives, and false and true negatives."""
        reached = self._reached(thresholds)
        true_positives = self.true_positives[reached]
        false_positives = self.false_positives[reached]
        return (
            true_positives,
            false_positives,
            self.true_positives[-1] - true_positives,
            self.false_positives[-1] - false_positives,
        )

    def best_threshold(self, false_positive_cost: float, false_negative_cost: float) -> tuple[float, float]:
        """The threshold with the lowest mean cost on these rows, midway between two scores; and that cost."""
        costs = false_negative_cost * (self.true_positives[-1] - self.true_positives)
        costs += false_positive_cost * self.false_positives
        edges = np.concatenate([[1], self.scores[1:], [0]])
        costs[:-1][edges[:-2] == edges[1:-1]] = np.inf  # no threshold parts equal probabilities
        best = int(costs.argmin())
        above, below = edges[best : best + 2]
        middle = (above + below) / 2
        threshold = middle if middle > below else above
        return float(threshold), float(costs[best] / (self.true_positives[-1] + self.false_positives[-1]))


def log_odds_of(logs: Floats) -> Floats:
    """ln(p / (1 − p)) for each class, from log-probabilities. Both have the shape (classes, rows)."""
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
    """The total weight of each pair of classes, indexed [actual][predicted]: shape (classes, classes)."""
    return np.bincount(actual * classes + predicted, weights, classes**2).reshape(classes, classes).astype(float)


def class_rates(counts: Floats) -> dict[str, Floats]:
    """The `rates` of each class, taken as the event against all the others."""
    true_positives = counts.diagonal()
    false_positives = counts.sum(axis=0) - true_positives
    false_negatives = counts.sum(axis=1) - true_positives
    true_negatives = np.maximum(counts.sum() - true_positives - false_positives - false_negatives, 0)
    return rates(true_positives, false_positives, false_negatives, true_negatives)
