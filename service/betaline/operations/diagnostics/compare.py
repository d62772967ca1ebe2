"""Compare a challenger with a champion."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from betaline.datasets.frames import row_filter, scoring_frame
from betaline.datasets.rows import Rows, Sent, check_ranking_fits, first_of_each, open_rows, side_by_side
from betaline.engine.data.folds import group_keys
from betaline.engine.data.frame import Frame
from betaline.engine.diagnostics.comparison import (
    ROLES,
    ComparedRows,
    Comparison,
    better_model,
    check_comparable,
    compare,
    compare_rows,
    why_untested,
)
from betaline.engine.diagnostics.evaluation import why_undefined
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.training_rows import are_training_rows
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Ints
from betaline.errors import ConflictError, InvalidInputError, invalid, listing
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.overlap import Overlap
from betaline.operations.diagnostics.row_names import name_rows
from betaline.operations.models.averages import load_to_evaluate
from betaline.operations.services import Services, StoredModel
from betaline.reports import conventions
from betaline.schemas.monitoring import ComparisonRequest
from betaline.tables.table import Table
from betaline.tables.writing import ResultTable


@np.errstate(all="ignore")
def compare_models(services: Services, request: ComparisonRequest, rows_name: str = "") -> Answer:
    """`rows_name` is what the page calls the rows, if `data` does not tell."""
    stored = [load_to_evaluate(services, ref) for ref in request.models]
    models = [each.model for each in stored]
    champion, challenger = models
    check_comparable(champion, challenger)
    where = row_filter(request.where)
    with ExitStack() as stack:
        # Each model reads the table with its own codes for missing, so it is read twice if those differ.
        codes = dict.fromkeys(model.recipe.na_values for model in models)
        views = [
            stack.enter_context(open_rows(services, Sent(request, each))).for_scoring(models, where) for each in codes
        ]
        if views[0].origin != views[-1].origin:
            raise ConflictError("dataset_damaged", "The dataset was replaced while it was read. Try again.")
        check_ranking_fits(views[0].table, models)
        sent = [views[0], views[-1]]
        overlap = Overlap.of(list(zip(stored, sent, strict=True)), where)
        overlap = overlap.kept() if request.include_training else overlap
        if overlap.is_complete and not request.include_training:
            raise _only_training_rows(overlap)
        parts = side_by_side(views, partial(_compare_partition, champion, challenger, where, overlap))
        comparison = compare(champion, challenger, parts, views[0].table.rows)
        if untraced := [
            each.version.ref
            for each, table, matches in zip(stored, sent, comparison.fit_matches, strict=True)
            if each.version.ref not in overlap.traced and (matches or _solve_given_coefficients(each, table, where))
        ]:
            overlap = Overlap(comparison.completeness.used, fitted=tuple(dict.fromkeys([*overlap.fitted, *untraced])))
            if not request.include_training:
                raise _only_training_rows(overlap)
        lacking = [name for name in _group_columns(models, views[0].table) if not views[0].table.find(name)]
    comparison = _untested(comparison) if lacking else comparison
    is_fair = not (request.include_training and overlap.count)
    notices = [
        *views[0].notices,
        *first_of_each(each for each in comparison.notices if each not in views[0].notices),
        *overlap.notices(),
    ]
    tables = {
        "differences": _differences(comparison, request.confidence, is_fair=is_fair),
        "metrics": _metrics(comparison),
    }
    document = {
        "models": [
            {"role": role, "model": each.version.ref, "metrics": evaluation.metrics}
            for role, each, evaluation in zip(ROLES, stored, comparison.evaluations, strict=True)
        ],
        "differences": tables["differences"],
        "rows": overlap.counted(comparison.completeness.counts).stated(),
        "confidence": request.confidence,
        "positive_class": champion.positive_class,
        "prediction_scale": champion.prediction_scale,
        "conventions": conventions.of_comparison(champion),
        "unavailable": _unavailable(models, comparison, lacking, is_fair=is_fair),
        "reading": views[0].readings,
        "warnings": notices,
    }

    def page() -> str:
        from betaline.reports.comparison_page import comparison_page

        named = rows_name or name_rows(request.data, request.where)
        return comparison_page(models, comparison, document, tables["metrics"], named)

    refs = ",".join(each.version.ref for each in stored)
    return Answer(lambda: document, lambda: tables[request.table], notices, refs, html=page)


def _only_training_rows(overlap: Overlap) -> InvalidInputError:
    detail = (
        f"All of these rows are training rows of {' or '.join(overlap.fitted)}, which favour the larger model. "
        "Send rows that neither model has seen, or set `include_training` to get the figures with no verdict."
    )
    return invalid("training_rows", detail, field="data")


def _solve_given_coefficients(stored: StoredModel, sent: Rows, where: RowFilter | None) -> bool:
    """Bare coefficients have no record of their rows, but show them by being the best fit to them."""
    model = stored.model
    if model.rows is None and not sent.is_streamed:
        with suppress(InvalidInputError):
            frame = scoring_frame(sent.table, model, with_target=True, where=where)
            return are_training_rows(Sample.of(model, frame))
    return False


def _compare_partition(
    champion: Model, challenger: Model, where: RowFilter | None, overlap: Overlap, tables: list[Table], rows_before: int
) -> ComparedRows:
    frames = [scoring_frame(tables[0], champion, with_target=True, where=where), scoring_frame(tables[-1], challenger)]
    notices = tables[0].context.notices
    first, second = (replace(frame, rows_before=rows_before, notices=notices) for frame in frames)
    return compare_rows(champion, challenger, [overlap.applied(first), second], _clusters(champion, challenger, tables))


def _clusters(champion: Model, challenger: Model, tables: list[Table]) -> Ints | None:
    table = tables[0]
    names = _group_columns([champion, challenger], table)
    if not names or not all(map(table.find, names)):
        return None
    return group_keys(Frame(table.rows, categories={name: table.column(name).labels() for name in names}), names)


def _group_columns(models: Sequence[Model], table: Table) -> Sequence[str]:
    """The first `cluster`, or else `panel`, of the models that the rows have. Failing that, the first of all."""
    named: list[Sequence[str]] = [[name] for model in models for name in model.recipe.clusters]
    named += [panel for model in models if (panel := model.recipe.ordering.panel)]
    return next((names for names in named if all(map(table.find, names))), named[0] if named else ())


def _untested(comparison: Comparison) -> Comparison:
    return replace(comparison, differences=[replace(each, std_error=np.nan) for each in comparison.differences])


def _differences(comparison: Comparison, confidence: float, *, is_fair: bool) -> ResultTable:
    differences = comparison.differences
    lows, highs = np.array([difference.interval(confidence) for difference in differences]).T
    return ResultTable(
        {
            "name": [difference.name for difference in differences],
            "estimate": np.array([difference.estimate for difference in differences]),
            "ci_low": lows,
            "ci_high": highs,
            "p_value": np.array([difference.p_value for difference in differences]),
            "std_error": np.array([difference.std_error for difference in differences]),
            "better": [better_model(difference, confidence) if is_fair else None for difference in differences],
        }
    )


def _metrics(comparison: Comparison) -> ResultTable:
    names = list(comparison.evaluations[0].metrics)
    values = [np.array([evaluation.metrics[name] for name in names]) for evaluation in comparison.evaluations]
    return ResultTable({"name": names, **dict(zip(ROLES, values, strict=True))})


def _unavailable(
    models: Sequence[Model], comparison: Comparison, lacking: list[str], *, is_fair: bool
) -> list[dict[str, str]]:
    reasons = {
        f"the {role}'s {names}": reason
        for role, model, evaluation in zip(ROLES, models, comparison.evaluations, strict=True)
        for names, reason in why_undefined(model, evaluation.metrics).items()
    }
    for difference in comparison.differences:
        if lacking:
            reasons[f"the test of {difference.name}"] = (
                f"A model says that rows are related within groups, so the test needs the column {listing(lacking)}."
            )
        elif reason := why_untested(difference):
            reasons[f"the test of {difference.name}"] = reason
    if not is_fair:
        reasons["better"] = "Training rows favour the larger model, and the tests do not allow for that."
    return [{"figure": name, "reason": reason} for name, reason in reasons.items()]
