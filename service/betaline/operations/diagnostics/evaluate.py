"""Evaluate a model on its training rows, on new rows, or by cross-validation."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betaline.datasets.frames import scoring_frame
from betaline.datasets.rows import first_of_each, side_by_side
from betaline.engine.data.folds import Folds
from betaline.engine.diagnostics.classification import Roc
from betaline.engine.diagnostics.evaluation import Evaluation, evaluate, groups_of, why_undefined
from betaline.engine.diagnostics.lift import Groups
from betaline.engine.diagnostics.predictions import cross_validated_predictions, fitted_predictions, folds_of
from betaline.engine.diagnostics.sample import can_refit
from betaline.engine.diagnostics.streamed_evaluation import EvaluatedRows, evaluate_rows, evaluate_streamed
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.models.combination import refuse_combination
from betaline.engine.models.model import Classes, Model
from betaline.engine.models.predict import USUAL_THRESHOLD
from betaline.errors import invalid
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.overlap import Overlap
from betaline.operations.diagnostics.subject import (
    Account,
    ChosenRows,
    check_grouping,
    choose_rows,
    grouping_in,
    settled,
    subject_of,
)
from betaline.operations.models.averages import load_to_evaluate
from betaline.operations.services import Services, StoredModel
from betaline.reports import conventions
from betaline.reports.lift_tables import groups_table, lift_table
from betaline.schemas.diagnostics import EvaluationOptions, PlotOptions, ReportOptions
from betaline.tables.table import Table
from betaline.tables.writing import ResultTable

_ROC_POINTS = 500
_THRESHOLDS = np.arange(1, 20) / 20
_QUANTILES = np.append(_THRESHOLDS, [0.98, 0.99, 0.995, 0.999])


@dataclass(frozen=True)
class _Evaluated:
    account: Account
    evaluation: Evaluation
    groups: Groups | None
    rows_scored: int
    folds: Folds | None = None


@np.errstate(all="ignore")
def evaluate_model(services: Services, ref: str, request: EvaluationOptions) -> Answer:
    stored = load_to_evaluate(services, ref)
    model = stored.model
    threshold = threshold_of(model, request)
    check_grouping(model, request.by)
    evaluated = _evaluate(services, stored, request, threshold)
    account = evaluated.account
    evaluation = evaluated.evaluation
    figures = {
        "method": _method(request, account),
        "folds": evaluated.folds and evaluated.folds.count,
        "seed": request.folds and request.seed,
        "rows_scored": evaluated.rows_scored,
        "prediction_scale": model.prediction_scale,
        "metrics": evaluation.metrics,
        **({} if model.classes is None else class_figures(model.classes, evaluation, request, threshold)),
        "lift": evaluation.lift and lift_table(evaluation.lift),
        "groups": evaluated.groups and groups_table(settled(evaluated.groups)),
    }
    account.unavailable.update(why_undefined(model, evaluation.metrics))

    def table() -> ResultTable:
        if request.table == "metrics":
            return ResultTable({"name": list(evaluation.metrics), "value": np.array(list(evaluation.metrics.values()))})
        if request.table == "groups" and request.by is None:
            raise invalid("option_not_applicable", "The table groups needs a column in `by`.", field="table")
        chosen = figures.get(request.table)
        if not isinstance(chosen, ResultTable):
            raise invalid("option_not_applicable", f"This model has no table {request.table}.", field="table")
        return chosen

    stated = conventions.of_evaluation(model, evaluated.folds)
    return Answer(lambda: account.document(figures, stated), table, account.notices, account.ref)


def _method(request: EvaluationOptions, account: Account) -> str:
    if request.folds:
        return "cross_validation"
    if account.is_training:
        return "training"
    return "mixed" if request.include_training and account.rows.in_training else "new_data"


def threshold_of(model: Model, request: EvaluationOptions | ReportOptions | PlotOptions) -> float:
    """A threshold and the costs of errors are refused where the model could not use them."""
    if model.class_count != 2 or not model.predictor.has_probabilities:
        for name in request.model_fields_set & {"threshold", "false_positive_cost", "false_negative_cost"}:
            raise invalid(
                "option_not_applicable", f"`{name}` needs a model that gives probabilities of two classes.", field=name
            )
    return USUAL_THRESHOLD if request.threshold is None else request.threshold


def _evaluate(services: Services, stored: StoredModel, request: EvaluationOptions, threshold: float) -> _Evaluated:
    refits = request.folds is not None  # cross-validation needs every row in memory, and holds rows out by itself
    if refits:
        refuse_combination(stored.model, "cross-validation")
    chosen = choose_rows(services, stored, request, request.by, held_out=not refits, may_stream=not refits)
    if chosen.rows.is_streamed:
        return _streamed(chosen, request, threshold)
    subject = subject_of(chosen)
    del chosen  # the table's cells need not outlive the frame
    sample = subject.sample
    model = sample.model
    if request.folds is not None and model.rows is None:
        raise invalid(
            "option_not_applicable", "`folds` refits a model, and this one has given coefficients.", field="folds"
        )
    if request.folds is not None and not can_refit(model, sample.frame):
        raise invalid(
            "unknown_column", "`folds` repeats the selection, so it needs the full formula's columns.", field="data"
        )
    folds = None if request.folds is None else folds_of(sample, request.folds, request.seed)
    predictions = fitted_predictions(sample) if folds is None else cross_validated_predictions(sample, folds)
    subject.notices.extend(predictions.notices)
    groups = groups_of(model, predictions, subject.by) if subject.by else None
    return _Evaluated(subject.account, evaluate(model, predictions, threshold), groups, len(predictions.y), folds)


def _streamed(chosen: ChosenRows, request: EvaluationOptions, threshold: float) -> _Evaluated:
    model, rows, overlap = chosen.stored.model, chosen.rows, chosen.overlap or Overlap()
    parts = side_by_side([rows], partial(_evaluate_partition, model, threshold, chosen.where, overlap, request.by))
    found = evaluate_streamed(model, parts, rows.table.rows)
    is_training = overlap.is_complete if overlap.traced else found.is_training
    counts = overlap.counted(found.completeness.counts, is_training=is_training)
    notices = [*rows.notices, *first_of_each(found.notices), *([] if is_training else overlap.notices())]
    account = Account(chosen.stored.version.ref, is_training, counts, {}, rows.readings, notices)
    return _Evaluated(account, found.evaluation, found.groups, counts.used)


def _evaluate_partition(
    model: Model,
    threshold: float,
    where: RowFilter | None,
    overlap: Overlap,
    by: str | None,
    tables: list[Table],
    rows_before: int,
) -> EvaluatedRows:
    (table,) = tables
    frame = scoring_frame(table, model, with_target=True, where=where)
    frame = replace(frame, rows_before=rows_before, notices=table.context.notices)
    return evaluate_rows(model, overlap.applied(frame), threshold, grouping_in(table, by))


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
        **dict.fromkeys(("threshold", "thresholds", "quantile_thresholds", "best_threshold")),
    }
    if event in evaluation.curves:
        curve = evaluation.curves[event]
        alarm = request.false_positive_cost
        miss = request.false_negative_cost
        best, cost = curve.best_threshold(alarm, miss)
        figures |= {
            "threshold": threshold,
            "thresholds": ResultTable({"threshold": _THRESHOLDS, **curve.at(_THRESHOLDS)}),
            "quantile_thresholds": _quantile_thresholds(curve),
            "best_threshold": {
                "threshold": best,
                "mean_cost": cost,
                "if_calibrated": alarm / (alarm + miss),
                "false_positive_cost": alarm,
                "false_negative_cost": miss,
            },
        }
    return figures


def _quantile_thresholds(curve: Roc) -> ResultTable:
    thresholds, flagged = curve.flagging(1 - _QUANTILES)
    return ResultTable(
        {"quantile": _QUANTILES, "threshold": thresholds, "flagged_share": flagged, **curve.at(thresholds)}
    )


def _roc_table(classes: Classes, evaluation: Evaluation) -> ResultTable:
    labels = []
    parts = []
    for at, curve in evaluation.curves.items():
        shown = curve.thinned(max(_ROC_POINTS // len(evaluation.curves), 50))
        parts.append(np.stack([shown.scores, *shown.rates]))
        labels += [classes.labels[at]] * len(shown.scores)
    columns = dict(zip(("threshold", "false_positive_rate", "true_positive_rate"), np.hstack(parts), strict=True))
    return ResultTable(columns if classes.positive is not None else {"class": labels, **columns})
