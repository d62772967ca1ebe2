"""How good predictions are."""

from dataclasses import dataclass, field

import numpy as np
import scipy

from betaline.engine.diagnostics.classification import (
    Calibration,
    Roc,
    calibration,
    class_rates,
    confusion,
    log_odds_of,
)
from betaline.engine.diagnostics.predictions import Predictions
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.models.model import Classes, Model
from betaline.engine.numerics.arrays import Floats, Ints, ratio
from betaline.engine.solvers.interior_point import check_loss

_OF_PROBABILITIES = ("auc", "gini", "ks", "log_loss", "brier", "mean_deviance")


@dataclass(frozen=True)
class Evaluation:
    """With several classes the rates are macro averages, and calibration is of the likeliest class."""

    metrics: dict[str, float]
    counts: Floats | None = None
    per_class: dict[str, Floats] = field(default_factory=dict)
    curves: dict[int, Roc] = field(default_factory=dict)  # by class; of two, only the event's
    calibration: Calibration | None = None


def evaluate(model: Model, predictions: Predictions, threshold: float = 0.5) -> Evaluation:
    """Weighted means over the rows, as in scikit-learn's `metrics`. R² is 1 − Σ w (y − μ)² / Σ w (y − ȳ)²."""
    if model.classes is not None:
        return _of_classifier(
            model.classes, predictions, threshold, has_probabilities=model.predictor.has_probabilities
        )
    y = predictions.y
    weights = predictions.weights
    errors = y - model.predictor.means(predictions.scores)
    squared = float(np.average(errors**2, weights=weights))
    spread = np.average(np.square(y - y[0] - np.average(y - y[0], weights=weights)), weights=weights)
    of_quantile = {}
    if (quantile := model.recipe.fitted_quantile) is not None:
        of_quantile["check_loss"] = float(np.average(check_loss(errors, quantile), weights=weights))
        of_quantile["share_below"] = float(np.average(errors < 0, weights=weights))
    return Evaluation(
        {
            "rmse": squared**0.5,
            "mae": float(np.average(np.abs(errors), weights=weights)),
            "r_squared": 1 - ratio(squared, spread),
            "mean_deviance": float(np.average(model.predictor.loss.deviance(predictions.scores, y), weights=weights)),
            **of_quantile,
        }
    )


def explain_undefined(sample: Sample, evaluation: Evaluation) -> None:
    """Record in `sample.unavailable` why metrics are not finite."""
    model = sample.model
    undefined = [name for name, value in evaluation.metrics.items() if not np.isfinite(value)]
    if model.class_count > 2 and model.predictor.has_probabilities:
        undefined.remove("ks")
        sample.unavailable["ks, thresholds, best_threshold"] = "They need exactly two classes."
    if not undefined:
        return
    if model.classes is not None and not model.predictor.has_probabilities:
        reason = "The model gives no probabilities."
    elif model.classes:
        reason = "A class is absent from these rows, from the predictions or from the fit of a fold."
    elif np.isfinite(evaluation.metrics["rmse"]):
        reason = "The target does not vary."
    elif not model.predictor.takes_any_score:
        reason = "Some predictions overflow, or leave the range in which the link gives a mean."
    else:
        reason = "Some predictions, or their squared errors, overflow."
    sample.unavailable[", ".join(undefined)] = reason


def _as_labels(classes: Classes, predictions: Predictions) -> tuple[Ints, Floats, Floats]:
    """A share of successes stands for two weighted rows, one of each class."""
    y = predictions.y
    scores = predictions.scores
    weights = predictions.weights
    if not classes.shares:
        return np.array(classes.order)[y.astype(np.intp)], scores, weights
    return np.repeat([1, 0], len(y)), np.hstack([scores, scores]), np.concatenate([weights * y, weights * (1 - y)])


def _of_classifier(
    classes: Classes, predictions: Predictions, threshold: float, *, has_probabilities: bool
) -> Evaluation:
    actual, logs, weights = _as_labels(classes, predictions)
    log_odds = log_odds_of(logs)
    probabilities = scipy.special.expit(log_odds)
    event = classes.positive
    count = len(classes.labels)
    predicted = logs.argmax(axis=0)
    if event is not None and has_probabilities:
        predicted = np.where(probabilities[event] >= threshold, event, 1 - event)
    counts = confusion(actual, predicted, weights, count)
    per_class = class_rates(counts)
    present = counts.sum(axis=1) > 0
    # A class that occurs but is never predicted counts as a precision of 0 in the macro average.
    metrics = {
        name: float(np.nan_to_num(values[present]).mean() if event is None else values[event])
        for name, values in per_class.items()
    }
    accuracy = float(np.trace(counts) / counts.sum())
    metrics |= {"accuracy": accuracy, "error_rate": 1 - accuracy, **dict.fromkeys(_OF_PROBABILITIES, np.nan)}
    per_class = {"support": counts.sum(axis=1)} | {
        name: per_class[name] for name in ("precision", "recall", "specificity", "f1")
    }
    if not has_probabilities:
        return Evaluation(metrics, counts, per_class)
    wanted = range(count) if event is None else [event]
    curves = {at: Roc.of(log_odds[at], (actual == at).astype(float), weights) for at in wanted}
    areas = np.array([curve.auc for curve in curves.values()])
    auc = ratio(np.nansum(areas), np.isfinite(areas).sum())
    own = logs[actual, np.arange(len(actual))]
    log_loss = -float(np.average(np.where(weights > 0, own, 0), weights=weights))
    brier = float(np.average(np.square(probabilities).sum(axis=0) - 2 * np.exp(own) + 1, weights=weights))
    metrics |= {"auc": auc, "gini": 2 * auc - 1, "log_loss": log_loss, "mean_deviance": 2 * log_loss, "brier": brier}
    if event is None:
        groups = calibration(probabilities.max(axis=0), (predicted == actual).astype(float), weights, are_trials=False)
    else:
        metrics |= {"ks": curves[event].ks, "brier": brier / 2}
        groups = calibration(probabilities[event], (actual == event).astype(float), weights, are_trials=classes.shares)
    return Evaluation(metrics, counts, per_class | {"auc": np.resize(areas, count)}, curves, groups)
