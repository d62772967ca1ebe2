"""Tests of the difference between two models on the same rows: the paired t, and DeLong's test of two AUCs."""

from dataclasses import dataclass, field, replace

import numpy as np

from betaline.engine.diagnostics.classification import Roc
from betaline.engine.diagnostics.ranking import Ranking, spans_of
from betaline.engine.numerics.arrays import Bools, Floats, Ints, Moments, ratio
from betaline.engine.numerics.significance import critical_value, two_sided_p


@dataclass(frozen=True)
class Difference:
    """A figure that is undefined is NaN."""

    name: str
    estimate: float = np.nan
    std_error: float = np.nan
    freedom: float = np.inf

    def interval(self, confidence: float) -> tuple[float, float]:
        margin = critical_value(confidence, self.freedom) * self.std_error
        return self.estimate - margin, self.estimate + margin

    @property
    def p_value(self) -> float:
        """The two-sided p-value of the difference over its standard error."""
        return float(two_sided_p(np.array(ratio(self.estimate, self.std_error)), self.freedom))


@dataclass(frozen=True)
class WeightedValues:
    """The moments of some values d under their weights w, and under w². Those of partitions add up."""

    rows: int = 0
    moments: Moments = field(default_factory=Moments)
    squared_moments: Moments = field(default_factory=Moments)

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "WeightedValues":
        if not weights.any():
            return cls()
        moments = Moments.of(values, weights)
        return cls(len(values), moments, moments if (weights == 1).all() else Moments.of(values, weights**2))

    def __add__(self, other: "WeightedValues") -> "WeightedValues":
        return WeightedValues(
            self.rows + other.rows, self.moments + other.moments, self.squared_moments + other.squared_moments
        )

    def observations(self, *, are_trials: bool) -> float:
        return self.moments.weight if are_trials else self.rows

    def variance_of_sum(self, *, are_trials: bool) -> float:
        """Of Σ w d: n / (n − 1) × Σ w² (d − d̄)² over n rows. If the weights are trials, Σ w (d − d̄)² and n = Σ w."""
        count = self.observations(are_trials=are_trials)
        squared = self.squared_moments
        about_the_mean = squared.squares + squared.weight * (squared.mean - self.moments.mean) ** 2
        return ratio(count, count - 1) * (self.moments.squares if are_trials else about_the_mean)


def paired_t(name: str, differences: WeightedValues, *, are_trials: bool) -> Difference:
    """Tests the weighted mean difference Σ w d / Σ w against 0. Without weights it is R's `t.test(paired = TRUE)`."""
    error = ratio(np.sqrt(differences.variance_of_sum(are_trials=are_trials)), differences.moments.weight)
    return Difference(name, differences.moments.mean, error, differences.observations(are_trials=are_trials) - 1)


def clustered(difference: Difference, influences: Floats, clusters: Ints) -> Difference:
    """With the error √(G / (G − 1) Σ sₖ²) and G − 1 degrees of freedom, for G clusters; but never a smaller error.

    sₖ is the sum over a cluster of the rows' `influences` on the estimate. Both arrays are (rows,).
    """
    totals = np.bincount(np.unique(clusters, return_inverse=True)[1], influences)
    if len(totals) < 2 or not difference.std_error > 0:
        return difference
    error = float(np.sqrt(totals @ totals * len(totals) / (len(totals) - 1)))
    return replace(difference, std_error=max(error, difference.std_error), freedom=len(totals) - 1)


class DeLong:
    """The variance of a sum of AUCs on the same rows (DeLong, DeLong and Clarke-Pearson, 1988), as pROC's `roc.test`.

    A row's placement is the share of the other class that it is rightly ordered against, a tie counting half. An AUC
    is the mean placement of either class, and varies as the sum of those two means does. Placements are read off the
    curve's running sums, so the sort is all that it costs. `actual` and `weights` are (rows,).
    """

    def __init__(self, actual: Ints, weights: Floats) -> None:
        self._actual = actual
        self._weights = weights
        self._influences = np.zeros(len(actual))

    def add(self, ranking: Ranking, curve: Roc, events: Bools, multiple: float) -> None:
        """Adds a multiple of the area under this curve, which must have a point for each step of the ranking."""
        hits = curve.true_positives
        alarms = curve.false_positives
        for rows, steps in ranking.steps_of_rows():
            hits_above = (hits[steps - 1] + hits[steps]) / 2
            alarms_below = alarms[-1] - (alarms[steps - 1] + alarms[steps]) / 2
            # A placement over the weight of the row's own class.
            influences = np.where(events[rows], alarms_below, hits_above) / hits[-1] / alarms[-1]
            self._influences[rows] += multiple * influences

    def influences(self) -> Floats:
        """Each row's weighted influence, centred within its class: (rows,)."""
        weighted = self._weights * self._influences
        means = np.bincount(self._actual, weighted) / np.bincount(self._actual, self._weights)
        return np.asarray(weighted - self._weights * means[self._actual])

    def std_error(self, *, are_trials: bool) -> float:
        by_class: dict[int, WeightedValues] = {}
        for span in spans_of(len(self._actual)):
            actual = self._actual[span]
            for label in np.flatnonzero(np.bincount(actual)).tolist():
                rows = np.flatnonzero(actual == label)
                more = WeightedValues.of(self._influences[span][rows], self._weights[span][rows])
                by_class[label] = by_class.get(label, WeightedValues()) + more
        return float(np.sqrt(sum(values.variance_of_sum(are_trials=are_trials) for values in by_class.values())))
