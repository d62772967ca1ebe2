"""Figures of a classifier. `events` is 1 or 0, or a share; every count is a sum of weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from betaline.engine.arrays import Floats, Ints, ratio


@dataclass(frozen=True)
class Calibration:
    n: Floats
    predicted: Floats
    observed: Floats


def calibration(probabilities: Floats, events: Floats, weights: Floats) -> Calibration:
    """In tenths of the predicted probability. Tied rows stay together."""
    if (weights == weights[0]).all():
        edges = np.quantile(probabilities, np.arange(1, 10) / 10)
    else:
        edges = np.quantile(probabilities, np.arange(1, 10) / 10, weights=weights, method="inverted_cdf")
    groups = np.searchsorted(np.unique(edges), probabilities)
    n, predicted, observed = (np.bincount(groups, weights * values) for values in (1, probabilities, events))
    return Calibration(n[n > 0].astype(float), predicted[n > 0] / n[n > 0], observed[n > 0] / n[n > 0])


@dataclass(frozen=True)
class Roc:
    """True and false positives at each distinct score, from the highest down, after a first point that has none."""

    scores: Floats
    hits: Floats
    alarms: Floats

    @classmethod
    def of(cls, scores: Floats, events: Floats, weights: Floats) -> "Roc":
        order = np.argsort(-scores)
        ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
        hits, alarms = (np.cumsum((weights * share)[order])[ends] for share in (events, 1 - events))
        return cls(np.append(np.inf, scores[order][ends]), np.append(0, hits), np.append(0, alarms))

    @property
    def rates(self) -> tuple[Floats, Floats]:
        """False and true positive rates; NaN where a class is absent."""
        return self.alarms / self.alarms[-1], self.hits / self.hits[-1]

    @property
    def auc(self) -> float:
        """Trapezoids give a tie half a point, so this is exact."""
        return ratio(np.trapezoid(self.hits, self.alarms), self.hits[-1] * self.alarms[-1])

    @property
    def ks(self) -> float:
        return float(np.abs(np.subtract(*self.rates)).max())

    def outline(self, points: int) -> Ints:
        """Positions of at most so many points, evenly spaced along the curve."""
        if len(self.scores) <= points:
            return np.arange(len(self.scores))
        length = np.nansum(self.rates, axis=0)
        inner = np.searchsorted(length, np.linspace(0, length[-1], points)[:-1])
        return np.unique(np.append(inner, len(length) - 1))

    def at(self, thresholds: Floats) -> dict[str, Floats]:
        reached = np.searchsorted(-self.scores, -thresholds, side="right") - 1
        hits, alarms = self.hits[reached], self.alarms[reached]
        return rates(hits, alarms, self.hits[-1] - hits, self.alarms[-1] - alarms)

    def cheapest(self, alarm_cost: float, miss_cost: float) -> tuple[float, float]:
        """The threshold with the lowest mean cost on these rows, midway between two scores; and that cost."""
        costs = alarm_cost * self.alarms + miss_cost * (self.hits[-1] - self.hits)
        best = int(costs.argmin())
        bounds = np.concatenate([[1], self.scores[1:], [0]])
        return float((bounds[best] + bounds[best + 1]) / 2), float(costs[best] / (self.hits[-1] + self.alarms[-1]))


def rates(hits: Any, alarms: Any, misses: Any, passes: Any) -> dict[str, Any]:
    """From true and false positives, and false and true negatives. NaN where there is nothing to divide by."""
    total = hits + alarms + misses + passes
    return {
        "accuracy": (hits + passes) / total,
        "error_rate": (alarms + misses) / total,
        "precision": hits / (hits + alarms),
        "recall": hits / (hits + misses),
        "specificity": passes / (passes + alarms),
        "false_positive_rate": alarms / (passes + alarms),
        "false_negative_rate": misses / (hits + misses),
        "f1": 2 * hits / (2 * hits + alarms + misses),
    }


def confusion(actual: Ints, predicted: Ints, weights: Floats, classes: int) -> Floats:
    """counts[actual][predicted]."""
    return np.bincount(actual * classes + predicted, weights, classes**2).reshape(classes, classes).astype(float)


def class_rates(counts: Floats) -> dict[str, Floats]:
    """Each class against the rest."""
    hits = counts.diagonal()
    alarms, misses = counts.sum(axis=0) - hits, counts.sum(axis=1) - hits
    return rates(hits, alarms, misses, np.maximum(counts.sum() - hits - alarms - misses, 0))
