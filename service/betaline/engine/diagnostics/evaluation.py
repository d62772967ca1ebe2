"""Evaluate predictions, a partition at a time. Rows in memory are one partition."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import scipy

from betaline.engine.diagnostics.classification import Calibration, Roc, calibration
from betaline.engine.diagnostics.lift import Grouping, Groups, Lift, lift, lift_of_rows
from betaline.engine.diagnostics.metrics import ClassSums, ErrorSums, LabelledRows
from betaline.engine.diagnostics.predictions import Predictions, actual_and_expected
from betaline.engine.diagnostics.ranking import Columns, Ranking, RowColumns
from betaline.engine.models.averages import missing_average
from betaline.engine.models.logarithms import LogarithmicTarget
from betaline.engine.models.model import Classes, Model
from betaline.engine.numerics.arrays import Floats, Ints

# The curves of several classes would outweigh the rows, so each is thinned once its area is known.
_OF_RANKS = ("auc", "gini", "ks", "average_precision")
_MOST_POINTS = 100_000

Sums: TypeAlias = ErrorSums | ClassSums


@dataclass(frozen=True)
class Evaluation:
    """With several classes the rates are macro averages, and calibration is of the likeliest class."""

    metrics: dict[str, float]
    counts: Floats | None = None
    per_class: dict[str, Floats] = field(default_factory=dict)
    curves: dict[int, Roc] = field(default_factory=dict)  # by class; of two, only the event's
    calibration: Calibration | None = None
    lift: Lift | None = None


@dataclass(frozen=True)
class Summary:
    """What an evaluation keeps of a partition: sums, and the few `columns` that rank its rows."""

    sums: Sums
    columns: Columns


def evaluate(model: Model, predictions: Predictions, threshold: float = 0.5) -> Evaluation:
    evaluator = Evaluator(model, len(predictions.y))
    evaluator.add(summarize(model, predictions, threshold))
    found = evaluator.finish()
    if not any(notice.code == "fold_lacks_class" for notice in predictions.notices):
        return found
    # Each fold's fit leans towards the class that the fold lacks, so rows of different folds do not rank fairly.
    return replace(
        found,
        metrics={name: np.nan if name in _OF_RANKS else value for name, value in found.metrics.items()},
        per_class={name: values * np.nan if name in _OF_RANKS else values for name, values in found.per_class.items()},
    )


def summarize(model: Model, predictions: Predictions, threshold: float) -> Summary:
    predictor = model.predictor
    is_weighted = has_weights(model)
    if model.classes is None:
        y = predictions.y
        means = predictor.means(predictions.scores)
        deviances = predictor.loss.deviance(predictions.scores, y)
        sums = ErrorSums.of(y, means, deviances, predictions.weights, model.recipe.fitted_quantile)
        actual, expected = (y, means) if predictions.amounts is None else predictions.amounts
        columns: Columns = {
            "scores": expected if predictions.rates is None else predictions.rates,
            "weights": predictions.sizes if is_weighted or predictions.exposure is not None else None,
            "actual": predictions.weights * actual,
        }
        return Summary(sums, columns)
    rows = LabelledRows.of(model.classes, predictions)
    event = model.classes.positive
    class_sums = ClassSums.of(rows, event, threshold, has_probabilities=predictor.has_probabilities)
    if not predictor.has_probabilities:
        return Summary(class_sums, {})
    log_odds = rows.log_odds[ranked_classes(model.classes)]
    return Summary(
        class_sums, {"scores": log_odds, "weights": rows.weights if is_weighted else None, "actual": rows.actual}
    )


def outcomes_of(model: Model, predictions: Predictions) -> tuple[Floats, Floats]:
    """Each row's weight times its target, and times its one mean. With two classes, the event is counted."""
    classes = model.classes
    if classes is None:
        actual, expected = actual_and_expected(model, predictions)
    else:
        actual, expected = predictions.y, np.exp(predictions.scores[classes.order[1]])
    if lacks_smearing(model):
        expected = np.full_like(expected, np.nan)
    return predictions.weights * actual, predictions.weights * expected


def groups_of(model: Model, predictions: Predictions, by: Grouping) -> Groups:
    """Actual and expected totals by group."""
    labels = replace(by.labels, codes=by.labels.codes[predictions.positions])
    return Groups.of(by.column, labels, predictions.sizes, *outcomes_of(model, predictions))


def has_weights(model: Model) -> bool:
    return model.recipe.roles.weights is not None or model.recipe.counts_trials


def ranked_classes(classes: Classes) -> list[int]:
    """The classes that get a ROC curve."""
    return list(range(len(classes.labels))) if classes.positive is None else [classes.positive]


def added(total: Sums | None, more: Sums) -> Sums:
    if isinstance(more, ErrorSums):
        return total + more if isinstance(total, ErrorSums) else more
    return total + more if isinstance(total, ClassSums) else more


def room_for(model: Model, rows: int) -> RowColumns:
    return RowColumns(rows * _labelled_rows_a_row(model))


def _labelled_rows_a_row(model: Model) -> int:
    return 2 if model.classes is not None and model.classes.shares else 1


class Evaluator:
    """Takes the summaries of partitions, and ranks all their rows at the end."""

    def __init__(self, model: Model, most_rows: int) -> None:
        self._model = model
        self._sums: Sums | None = None
        self._columns = room_for(model, most_rows)

    def add(self, summary: Summary) -> None:
        self._sums = added(self._sums, summary.sums)
        self._columns.add(summary.columns)

    def finish(self) -> Evaluation:
        sums = self._sums
        assert sums is not None
        if isinstance(sums, ErrorSums):
            take = self._columns.take
            return of_numbers(self._model, sums, take("scores"), take("weights"), take("actual"))
        classes = self._model.classes
        assert classes is not None
        if not self._model.predictor.has_probabilities:
            return Evaluation(sums.metrics(classes.positive, {}), sums.counts, sums.per_class({}))
        return self._of_probabilities(classes, sums)

    def _of_probabilities(self, classes: Classes, sums: ClassSums) -> Evaluation:
        log_odds = self._columns.take("scores")
        actual = self._columns.take("actual")
        weights = self._columns.take("weights")
        event = classes.positive
        groups = _calibration(classes, log_odds, actual, weights)
        by_tenths = None
        if event is None:
            curves = {at: Roc.of(row, actual == at, weights).thinned(_MOST_POINTS) for at, row in enumerate(log_odds)}
        else:
            ranking = Ranking.of(log_odds[0])
            curve = Roc.along(ranking, log_odds[0], actual == event, weights)
            del log_odds, weights  # to make room
            curves = {event: curve}
            weight = curve.true_positives + curve.false_positives
            copies = _labelled_rows_a_row(self._model)
            by_tenths = lift(ranking, curve.scores, weight, curve.true_positives, are_amounts=True, copies=copies)
        return Evaluation(sums.metrics(event, curves), sums.counts, sums.per_class(curves), curves, groups, by_tenths)


def lacks_smearing(model: Model) -> bool:
    """Whether it predicts a logarithm, and cannot say what the mean of the column is."""
    return missing_average(model, mean=True) is not None


def of_numbers(model: Model, sums: ErrorSums, rates: Floats, weights: Floats, actual: Floats) -> Evaluation:
    """The last three are as for `lift_of_rows`. Only counts and amounts in their column's own units have a `gini`."""
    in_own_units = model.prediction_scale is None or LogarithmicTarget.of(model) is not None
    are_amounts = in_own_units and not (actual < 0).any()
    by_tenths = lift_of_rows(rates, weights, actual, are_amounts=are_amounts)
    if lacks_smearing(model):
        unknown = np.full_like(by_tenths.tenths.expected, np.nan)
        by_tenths = replace(by_tenths, tenths=replace(by_tenths.tenths, expected=unknown))
    return Evaluation(sums.metrics | ({"gini": by_tenths.gini} if are_amounts else {}), lift=by_tenths)


def _calibration(classes: Classes, log_odds: Floats, actual: Ints, weights: Floats) -> Calibration:
    claimed = log_odds.argmax(axis=0) if classes.positive is None else classes.positive
    return calibration(scipy.special.expit(log_odds.max(axis=0)), actual == claimed, weights, are_trials=classes.shares)


def why_undefined(model: Model, metrics: dict[str, float]) -> dict[str, str]:
    """The reasons for metrics that are not finite, by their names."""
    undefined = [name for name, value in metrics.items() if not np.isfinite(value)]
    reasons = {}
    if lacks_smearing(model):
        reasons["expected, ratio"] = "They need the smearing factor of the training rows. Refit the model to get it."
    if model.class_count > 2 and model.predictor.has_probabilities:
        undefined.remove("ks")
        reasons["ks, thresholds, best_threshold"] = "They need exactly two classes."
    if not undefined:
        return reasons
    if model.classes is not None and not model.predictor.has_probabilities:
        reason = "The model gives no probabilities."
    elif model.classes:
        reason = "A class is absent from these rows, from the predictions, or from a fold or its fit."
    elif np.isfinite(metrics["rmse"]):
        reason = "The target does not vary."
    elif not model.predictor.takes_any_score:
        reason = "Some predictions overflow, or leave the range in which the link gives a mean."
    else:
        reason = "Some predictions, or their squared errors, overflow."
    return reasons | {", ".join(undefined): reason}
