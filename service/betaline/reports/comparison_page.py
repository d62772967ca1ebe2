"""A champion beside its challenger, as a page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from betaline.engine.diagnostics.comparison import ROLES, Comparison
from betaline.engine.models.model import Model
from betaline.reports import charts
from betaline.reports.canvas import GREY, PALETTE, Chart, label
from betaline.reports.lift_plots import lift_plot, lorenz_plot
from betaline.reports.page import Section, render_page, warnings_section
from betaline.tables.writing import ResultTable

_PLOTTED_CLASSES = 10
_ADVANTAGES = {
    "auc": "ranks better",
    "mean_deviance": "has the lower deviance",
    "check_loss": "has the lower check loss",
}
_MEASURES = {"auc": "AUC", "mean_deviance": "mean deviance", "check_loss": "check loss"}


@np.errstate(all="ignore")
def comparison_page(
    models: Sequence[Model], comparison: Comparison, document: Mapping[str, Any], metrics: ResultTable
) -> str:
    """`document` is what the route answers in JSON."""
    refs = [each["model"] for each in document["models"]]
    differences = document["differences"].records()
    described = [
        {"role": role, "model": ref, "family": model.recipe.family_name, "formula": model.encoding.formula}
        for role, ref, model in zip(ROLES, refs, models, strict=True)
    ]
    settings = {f"rows {name}": count for name, count in document["rows"].items()}
    settings |= {
        name.replace("_", " "): document[name] for name in ("confidence", "positive_class", "prediction_scale")
    }
    sections = [
        *warnings_section(document["warnings"]),
        Section("Differences", _verdict(differences), rows=differences, charts=_charts(models[0], comparison)),
        Section("Models", rows=described, facts=settings),
        Section("Metrics", "On the rows that both can score.", rows=metrics.records()),
        Section("Not available", rows=document["unavailable"]),
        Section("Conventions", rows=[{"figure": name, "how": how} for name, how in document["conventions"].items()]),
    ]
    subtitle = f"champion {refs[0]}, challenger {refs[1]}"
    return render_page("Comparison", subtitle, [section for section in sections if section.has_content])


def _verdict(differences: Sequence[Mapping[str, Any]]) -> str:
    sentences = [
        f"The {row['better']} {_ADVANTAGES[row['name']]}."
        if row["better"]
        else f"These rows do not tell the models apart by {_MEASURES[row['name']]}."
        for row in differences
    ]
    return " ".join([*sentences, "Each estimate is the challenger's figure less the champion's."])


def _charts(champion: Model, comparison: Comparison) -> list[Chart]:
    evaluations = dict(zip(ROLES, comparison.evaluations, strict=True))
    if champion.classes is not None:
        ranked = list(dict.fromkeys(at for evaluation in evaluations.values() for at in evaluation.curves))
        return [_roc_plot(comparison, at, champion.classes.labels[at]) for at in ranked[:_PLOTTED_CLASSES]]
    plots = [
        *(lift_plot(evaluation.lift, f"Lift of the {role}") for role, evaluation in evaluations.items()),
        lorenz_plot({role: evaluation.lift for role, evaluation in evaluations.items()}),
    ]
    return [plot for plot in plots if plot]


def _roc_plot(comparison: Comparison, at: int, event: object) -> Chart:
    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
        for role, evaluation, color in zip(ROLES, comparison.evaluations, PALETTE, strict=False):
            if curve := evaluation.curves.get(at):
                axes.plot(*curve.rates, color=color, label=f"{role}: AUC {curve.auc:.3f}")
        charts.legend_below(axes, 2)
        charts.name_axes(axes, "false positive rate", "true positive rate")

    return Chart(f"ROC of {label(event)}", "Nearer the top left is better.", draw)
