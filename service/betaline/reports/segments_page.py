"""The report of a model that has a fit for each group: the average, the groups, and how well they predict together."""

from collections.abc import Mapping, Sequence
from typing import Any

from betaline.errors import Notice
from betaline.reports.model_charts import ModelCharts
from betaline.reports.model_page import prediction_sections
from betaline.reports.page import PageTable, Section, render_page, warnings_section
from betaline.reports.thresholds import ErrorCosts
from betaline.reports.words import rows_in_words

_TABLE_ROWS = 200
_GROUP_FIGURES = ("r_squared", "pseudo_r_squared", "residual_std_error", "deviance")


def segments_page(
    title: str,
    described: Mapping[str, Any],
    plots: ModelCharts,
    costs: ErrorCosts,
    notices: Sequence[Notice],
    rows_name: str,
) -> str:
    """`described` is what the model's own route answers."""
    model = plots.sample.model
    assert model.segments is not None
    groups = [
        {"group": each["group"], "rows": each["rows"]}
        | {name: (each["statistics"] or {}).get(name) for name in _GROUP_FIGURES}
        | {"warnings": ", ".join(notice.code for notice in each["warnings"]) or None, "reason": each["reason"]}
        for each in described["groups"]
    ]
    coefficients = int(model.segments.is_fitted.sum()) * model.coefficients.size * model.predictor.has_coefficients
    of_groups = (
        f"Each value of {', '.join(described['by'])} has a fit of its own. For the findings, residuals and tests of "
        "one, ask for the report with its name in `group`."
    )
    of_average = "The mean over the groups, each counted once. Its error comes from how much they differ."
    sections = [
        *warnings_section(list(dict.fromkeys([*model.notices, *notices]))),
        Section("Groups", of_groups, tables=[_table(groups, described["group_count"])]),
        Section("Average", of_average, tables=[_table(described["average"], len(described["average"]))]),
        Section("Coefficients", tables=[_table(described["coefficients"], coefficients)]),
        *prediction_sections(plots, costs),
    ]
    return render_page(title, described["formula"], [section for section in sections if section.has_content], rows_name)


def _table(records: Sequence[Mapping[str, Any]], total: int) -> PageTable:
    """A group or a class is a name even where it is a number, so it is not rounded."""
    rows = [{key: str(value) if key in ("group", "class") else value for key, value in row.items()} for row in records]
    return PageTable(rows_in_words(rows[:_TABLE_ROWS]), total=total)
