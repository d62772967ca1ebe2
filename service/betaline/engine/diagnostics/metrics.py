"""The sums behind an evaluation's metrics. Those of partitions add up, so that any number of rows can be evaluated."""

from dataclasses import dataclass, field

import numpy as np
import scipy

from betaline.engine.diagnostics.classification import Roc, class_rates, confusion, log_odds_of
from betaline.engine.diagnostics.predictions import Predictions
from betaline.engine.models.model import Classes
from betaline.engine.numerics.arrays import Bools, Floats, Ints, Moments, ratio
from betaline.engine.solvers.interior_point import check_loss

_OF_PROBABILITIES = ("auc", "gini", "ks", "log_loss", "brier", "mean_deviance")


@dataclass(frozen=True)
class ErrorSums:
    """Of a numeric target: its moments, and the weighted sums of squared errors, absolute errors and deviances.

    A model of a quantile also has `of_quantile`: the sums of its check losses, and of the weight of the rows below it.
    """

    target: Moments = field(default_factory=Moments)
    squared: float = 0.0
    absolute: float = 0.0
    deviance: float = 0.0
    of_quantile: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, y: Floats, means: Floats, deviances: Floats, weights: Floats, quantile: float | None) -> "ErrorSums":
        errors = y - means
        terms: dict[str, Floats | Bools] = (
            {} if quantile is None else {"check_loss": check_loss(errors, quantile), "share_below": errors < 0}
        )
        return cls(
            Moments.of(y, weights),
            float(np.sum(weights * errors**2)),
            float(np.sum(weights * np.abs(errors))),
            float(np.sum(weights * deviances)),
            {name: float(np.sum(weights * values)) for name, values in terms.items()},
        )

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        return ErrorSums(
            self.target + other.target,
            self.squared + other.squared,
            self.absolute + other.absolute,
            self.deviance + other.deviance,
            {name: total + other.of_quantile[name] for name, total in self.of_quantile.items()},
        )

    @property
    def metrics(self) -> dict[str, float]:
        """Weighted means over the rows, as in scikit-learn's `metrics`. R² is 1 − Σ w (y − μ)² / Σ w (y − ȳ)²."""
        weight = self.target.weight
        return {
            "rmse": ratio(self.squared, weight) ** 0.5,
            "mae": ratio(self.absolute, weight),
            "r_squared": 1 - ratio(self.squared, self.target.squares),
            "mean_deviance": ratio(self.deviance, weight),
            **{name: ratio(total, weight) for name, total in self.of_quantile.items()},
        }


@dataclass(frozen=True)
class LabelledRows:
    """A classifier's rows, each with one class: `actual` and `weights` are (rows,), and the others (classes, rows).

    A share of successes stands for two weighted rows, one of each class.
    """

    actual: Ints
    weights: Floats
    logs: Floats
    log_odds: Floats

    @classmethod
    def of(cls, classes: Classes, predictions: Predictions) -> "LabelledRows":
        y = predictions.y
        weights = predictions.weights
        logs = predictions.scores
        order = np.array(classes.order, dtype=np.min_scalar_type(len(classes.labels)))
        if not classes.shares:
            return cls(order[y.astype(np.intp)], weights, logs, log_odds_of(logs))
        logs = np.hstack([logs, logs])
        outcomes = np.concatenate([weights * y, weights * (1 - y)])
        return cls(np.repeat(order[::-1], len(y)), outcomes, logs, log_odds_of(logs))

    @property
    def log_losses(self) -> Floats:
        """−ln of the probability given to what happened; 0 in a row of no weight."""
        return -np.where(self.weights > 0, self.logs[self.actual, np.arange(len(self.actual))], 0)


@dataclass(frozen=True)
class ClassSums:
    """`counts` are [actual][predicted]. The others are weighted sums of log losses and of squared errors."""

    counts: Floats
    log_loss: float = 0.0
    brier: float = 0.0

    @classmethod
    def of(cls, rows: LabelledRows, event: int | None, threshold: float, *, has_probabilities: bool) -> "ClassSums":
        probabilities = scipy.special.expit(rows.log_odds)
        if event is not None and has_probabilities:
            predicted = np.where(probabilities[event] >= threshold, event, 1 - event)
        else:
            predicted = rows.logs.argmax(axis=0)
        log_losses = rows.log_losses
        squared_errors = np.square(probabilities).sum(axis=0) - 2 * np.exp(-log_losses) + 1
        return cls(
            confusion(rows.actual.astype(np.intp), predicted, rows.weights, len(rows.logs)),
            float(np.sum(rows.weights * log_losses)),
            float(np.sum(rows.weights * squared_errors)),
        )

    def __add__(self, other: "ClassSums") -> "ClassSums":
        return ClassSums(self.counts + other.counts, self.log_loss + other.log_loss, self.brier + other.brier)

    def metrics(self, event: int | None, curves: dict[int, Roc]) -> dict[str, float]:
        """Of the event, or else macro averages. A model without probabilities has no `curves`."""
        weight = self.counts.sum()
        present = self.counts.sum(axis=1) > 0
        # A class that occurs but is never predicted counts as a precision of 0 in the macro average.
        metrics = {
            name: float(np.nan_to_num(values[present]).mean() if event is None else values[event])
            for name, values in class_rates(self.counts).items()
        }
        accuracy = float(np.trace(self.counts) / weight)
        metrics |= {"accuracy": accuracy, "error_rate": 1 - accuracy, **dict.fromkeys(_OF_PROBABILITIES, np.nan)}
        if not curves:
            return metrics
        areas = np.array([curve.auc for curve in curves.values()])
        auc = ratio(np.nansum(areas), np.isfinite(areas).sum())
        log_loss = ratio(self.log_loss, weight)
        brier = ratio(self.brier, weight)
        metrics |= {"auc": auc, "gini": 2 * auc - 1, "log_loss": log_loss, "mean_deviance": 2 * log_loss}
        return metrics | ({"brier": brier} if event is None else {"brier": brier / 2, "ks": curves[event].ks})

    def per_class(self, curves: dict[int, Roc]) -> dict[str, Floats]:
        rates = class_rates(self.counts)
        figures = {"support": self.counts.sum(axis=1)}
        figures |= {name: rates[name] for name in ("precision", "recall", "specificity", "f1")}
        if curves:
            figures["auc"] = np.resize([curve.auc for curve in curves.values()], len(self.counts))
        return figures
