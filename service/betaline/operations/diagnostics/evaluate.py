"""Evaluate a model on its training rows, on new rows, or by cross-validation."""

import numpy as np

from betaline.engine.diagnostics.evaluation import Evaluation, evaluate, explain_undefined
from betaline.engine.diagnostics.predictions import cross_validated_predictions, fitted_predictions
from betaline.engine.diagnostics.sample import can_refit
from betaline.engine.models.model import Classes
from betaline.errors import invalid
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.subject import examine
from betaline.operations.services import Services
from betaline.reports import conventions
from betaline.schemas.diagnostics import EvaluationOptions
from betaline.tables.writing import ResultTable

_ROC_POINTS = 500
_THRESHOLDS = np.arange(1, 20) / 20


@np.errstate(all="ignore")
def evaluate_model(services: Services, ref: str, request: EvaluationOptions) -> Answer:
    subject = examine(services, ref, request)
    sample = subject.sample
    model = sample.model
    if model.class_count != 2 or not model.predictor.has_probabilities:
        for name in request.model_fields_set & {"threshold", "false_positive_cost", "false_negative_cost"}:
            raise invalid(
                "option_not_applicable", f"`{name}` needs a model that gives probabilities of two classes.", field=name
            )
    if request.folds is not None and model.rows is None:
        raise invalid(
            "option_not_applicable", "`folds` refits a model, and this one has given coefficients.", field="folds"
        )
    if request.folds is not None and not can_refit(model, sample.frame):
        raise invalid(
            "unknown_column", "`folds` repeats the selection, so it needs the full formula's columns.", field="data"
        )
    predictions = (
        fitted_predictions(sample)
        if request.folds is None
        else cross_validated_predictions(sample, request.folds, request.seed)
    )
    subject.notices.extend(predictions.notices)
    threshold = 0.5 if request.threshold is None else request.threshold
    evaluation = evaluate(model, predictions, threshold)
    method = "cross_validation" if request.folds else "training" if subject.is_training else "new_data"
    figures = {
        "method": method,
        "folds": request.folds,
        "seed": request.folds and request.seed,
        "rows_scored": len(predictions.y),
        "prediction_scale": model.prediction_scale,
        "metrics": evaluation.metrics,
        **({} if model.classes is None else class_figures(model.classes, evaluation, request, threshold)),
    }
    explain_undefined(sample, evaluation)

    def table() -> ResultTable:
        if request.table == "metrics":
            return ResultTable({"name": list(evaluation.metrics), "value": np.array(list(evaluation.metrics.values()))})
        chosen = figures.get(request.table)
        if not isinstance(chosen, ResultTable):
            raise invalid("option_not_applicable", f"This model has no table {request.table}.", field="table")
        return chosen

    stated = conventions.of_evaluation(sample, cross_validated=request.folds is not None)
    return Answer(lambda: subject.document(figures, stated), table, subject.notices, subject.stored.version.ref)


def class_figures(
    classes: Classes, evaluation: Evaluation, request: EvaluationOptions, threshold: float
) -> dict[str, object]:
    counts = evaluation.counts
    groups = evaluation.calibration
    event = classes.positive
    assert counts is not None
    whole = bool((counts == counts.round()).all() and counts.max() < 2**53)
    figures: dict[str, object] = {
        "positive_class": None if event is None else classes.labels[event],
        "confusion_matrix": {"classes": classes.labels, "counts": (counts.astype(int) if whole else counts).tolist()},
        "per_class": ResultTable({"class": classes.labels, **evaluation.per_class}),
        "roc": _roc_table(classes, evaluation) if evaluation.curves else None,
        "calibration": groups
        and ResultTable({"n": groups.n, "predicted": groups.predicted, "observed": groups.observed}),
        **dict.fromkeys(("threshold", "thresholds", "best_threshold")),
    }
    if event in evaluation.curves:
        curve = evaluation.curves[event]
        alarm = request.false_positive_cost
        miss = request.false_negative_cost
        best, cost = curve.best_threshold(alarm, miss)
        figures |= {
            "threshold": threshold,
            "thresholds": ResultTable({"threshold": _THRESHOLDS, **curve.at(_THRESHOLDS)}),
            "best_threshold": {
                "threshold": best,
                "mean_cost": cost,
                "if_calibrated": alarm / (alarm + miss),
                "false_positive_cost": alarm,
                "false_negative_cost": miss,
            },
        }
    return figures


def _roc_table(classes: Classes, evaluation: Evaluation) -> ResultTable:
    labels = []
    parts = []
    for at, curve in evaluation.curves.items():
        shown = curve.outline(max(_ROC_POINTS // len(evaluation.curves), 50))
        parts.append(np.stack([curve.scores, *curve.rates])[:, shown])
        labels += [classes.labels[at]] * len(shown)
    columns = dict(zip(("threshold", "false_positive_rate", "true_positive_rate"), np.hstack(parts), strict=True))
    return ResultTable(columns if classes.positive is not None else {"class": labels, **columns})
