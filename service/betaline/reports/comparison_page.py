"""A champion beside its challenger, as a page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from betaline.engine.diagnostics.comparison import ROLES, Comparison
from betaline.engine.models.model import Model
from betaline.reports import charts
from betaline.reports.canvas import GREY, PALETTE, Chart, Plot
from betaline.reports.formats import figure, level
from betaline.reports.lift_plots import lift_plot, lorenz_plot
from betaline.reports.page import (
    PageTable,
    Section,
    conventions_section,
    render_page,
    unavailable_section,
    warnings_section,
)
from betaline.reports.words import heading, in_words, rows_in_words, words
from betaline.tables.writing import ResultTable

_PLOTTED_CLASSES = 10
_NO_VERDICT = "Training rows cannot show which model is better. Compare on new rows before you promote one."
_ADVANTAGES = {
    "auc": "ranks better",
    "mean_deviance": "has the lower deviance",
    "check_loss": "has the lower check loss",
}


@np.errstate(all="ignore")
def comparison_page(
    models: Sequence[Model], comparison: Comparison, document: Mapping[str, Any], metrics: ResultTable, rows_name: str
) -> str:
    """`document` is what the route answers in JSON."""
    refs = [each["model"] for each in document["models"]]
    differences = document["differences"].records()
    described = [
        {"role": role, "model": ref, "family": model.recipe.family_name, "formula": model.encoding.formula}
        for role, ref, model in zip(ROLES, refs, models, strict=True)
    ]
    settings = {f"rows_{name}": count for name, count in document["rows"].items()} | {
        "confidence": level(document["confidence"]),
        "positive_class": None if document["positive_class"] is None else str(document["positive_class"]),
        "prediction_scale": document["prediction_scale"],
    }
    is_fair = all(row["figure"] != "better" for row in document["unavailable"])
    cut = charts.cut_note(_PLOTTED_CLASSES, len(_ranked_classes(comparison)), "first classes' curves")
    sections = [
        *warnings_section(document["warnings"]),
        Section(
            "Differences",
            f"{_verdict(differences) if is_fair else _NO_VERDICT} {cut}",
            tables=[_by_measure(differences)],
            charts=_charts(models[0], comparison),
        ),
        Section("Models", facts=in_words(settings), tables=[PageTable(rows_in_words(described, ["family"]))]),
        Section("Metrics", "On the rows that both can score.", tables=[_by_measure(metrics.records())]),
        unavailable_section({row["figure"]: row["reason"] for row in document["unavailable"]}),
        conventions_section(document["conventions"]),
    ]
    subtitle = f"champion {refs[0]}, challenger {refs[1]}"
    return render_page("Comparison", subtitle, [section for section in sections if section.has_content], rows_name)


def _by_measure(records: Sequence[Mapping[str, Any]]) -> PageTable:
    return PageTable(rows_in_words(({**row, "name": heading(row["name"])} for row in records), name="Measure"))


def _ranked_classes(comparison: Comparison) -> list[int]:
    return list(dict.fromkeys(at for evaluation in comparison.evaluations for at in evaluation.curves))


def _verdict(differences: Sequence[Mapping[str, Any]]) -> str:
    sentences = [
        f"The {row['better']} {_ADVANTAGES[row['name']]}."
        if row["better"]
        else f"These rows do not tell the models apart by {words(row['name'])}."
        for row in differences
    ]
    return " ".join([*sentences, "Each estimate is the challenger's figure less the champion's."])


def _charts(champion: Model, comparison: Comparison) -> list[Chart]:
    evaluations = dict(zip(ROLES, comparison.evaluations, strict=True))
    if champion.classes is not None:
        ranked = _ranked_classes(comparison)
        return [_roc_plot(comparison, at, champion.classes.labels[at]) for at in ranked[:_PLOTTED_CLASSES]]
    plots = [
        *(lift_plot(evaluation.lift, f"Lift of the {role}") for role, evaluation in evaluations.items()),
        lorenz_plot({role: evaluation.lift for role, evaluation in evaluations.items()}),
    ]
    return [plot for plot in plots if plot]


def _roc_plot(comparison: Comparison, at: int, event: object) -> Chart:
    def draw(axes: Plot) -> None:
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
        for role, evaluation, color in zip(ROLES, comparison.evaluations, PALETTE, strict=False):
            if curve := evaluation.curves.get(at):
                axes.plot(*curve.rates, color=color, label=f"{role}: AUC {figure(curve.auc)}")
        charts.legend_below(axes)
        charts.name_axes(axes, "false positive rate", "true positive rate")

    return Chart(f"ROC of {event}", "Nearer the top left is better.", draw)
