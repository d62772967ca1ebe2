"""A model's report: findings first, then coefficients, fit, predictions, residuals and tests."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from betaline.engine.diagnostics.findings import Diagnosis
from betaline.errors import Notice
from betaline.reports import conventions, model_notes
from betaline.reports.charts import cut_note
from betaline.reports.effect_plot import curved_inputs, effect_plot
from betaline.reports.formats import share_cell
from betaline.reports.lift_tables import groups_table, lift_table
from betaline.reports.model_charts import ModelCharts
from betaline.reports.page import PageTable, Section, conventions_section, render_page, unavailable_section
from betaline.reports.thresholds import ErrorCosts, thresholds_section
from betaline.reports.words import in_words, rows_in_words
from betaline.tables.writing import ResultTable

_TABLE_ROWS = 200
_CREDIBLE_LEVELS = 30
_UNUSUAL_ROWS = 8
_PLOTTED_INPUTS = 10


def model_page(
    title: str,
    described: Mapping[str, Any],
    plots: ModelCharts,
    figures: Mapping[str, Any],
    costs: ErrorCosts,
    notices: Sequence[Notice],
    rows_name: str,
) -> str:
    """`described` and `figures` are what the routes of the model and of its diagnostics answer."""
    sample = plots.sample
    model = sample.model
    counts = sample.observations.selection.completeness.counts
    tested = [test.name for test in plots.diagnosis.tests if np.isfinite(test.statistic)]
    tests = _table(figures["tests"], ["name"], name="Test")
    steps = PageTable.first(_TABLE_ROWS, rows_in_words(map(asdict, model.steps)))
    rows = {"Rows used": counts.used, "Rows dropped": counts.dropped}
    sections = [
        _coefficients(plots, figures["coefficients"]),
        *_credibility(plots),
        _fit(plots, described["statistics"] | (figures["anova"] if sample.is_training else {})),
        *prediction_sections(plots, costs),
        _residuals(plots),
        Section("Tests of assumptions", "A small p-value speaks against the assumption.", tables=[tests]),
        Section("Terms", "What is lost by dropping each one.", tables=[_table(figures["terms"], ["test"])]),
        Section("Collinearity", "A VIF above 10 is flagged.", tables=[_table(figures["vif"])]),
        _unusual_rows(figures["influential"]),
        Section("Selection", tables=[steps]),
        unavailable_section(sample.unavailable),
        conventions_section(conventions.of_diagnostics(sample, tested)),
        Section("Settings", facts=model_notes.settings(model, described) | rows),
    ]
    filled = [section for section in sections if section.has_content]
    return render_page(title, described["formula"], [_findings(plots.diagnosis, notices), *filled], rows_name)


def prediction_sections(plots: ModelCharts, costs: ErrorCosts) -> list[Section]:
    """Those that need nothing of a model but its predictions."""
    thresholds = thresholds_section(plots.sample.model, plots.evaluation, plots.threshold, costs)
    return [_predictions(plots), *thresholds, *_actual_against_expected(plots)]


def _table(table: ResultTable, coded: Collection[str] = (), **headings: str) -> PageTable:
    """A class is a name even where it is a number, so it is not rounded. Shares are percentages."""
    records = table.take(slice(_TABLE_ROWS)).records()
    for key, written in (("class", str), ("share_captured", share_cell)):
        records = [row | {key: written(row[key])} if key in row else row for row in records]
    return PageTable(rows_in_words(records, coded, **headings), total=table.rows)


def _findings(diagnosis: Diagnosis, notices: Sequence[Notice]) -> Section:
    """Warnings follow the findings, unless a finding has the same code."""
    findings = diagnosis.findings
    codes = {finding.code for finding in findings}
    warnings = dict.fromkeys([*diagnosis.sample.model.notices, *notices])
    cautions = [notice for notice in warnings if notice.code not in codes]
    verdict = "" if findings else "No check that applies to this model found a problem."
    if any(np.isnan(test.statistic) for test in diagnosis.tests):
        verdict += " Some tests do not apply: see Not available."
    return Section("Findings", verdict, [*findings, *cautions])


def _coefficients(plots: ModelCharts, coefficients: ResultTable) -> Section:
    model = plots.sample.model
    tables = [_table(coefficients)]
    if coefficients.rows:
        caption = "The estimate of a level is its difference from the reference level of its category."
        tables.append(PageTable.first(_TABLE_ROWS, model_notes.reference_levels(model), caption))
    charts = plots.charts("coefficients", "cross_validation")
    return Section("Coefficients", model_notes.of_coefficients(model), tables=tables, charts=charts)


def _credibility(plots: ModelCharts) -> list[Section]:
    text = (
        "Each level's effect is on the scale of the coefficients. Its credibility is the weight that its own rows get, "
        "against an effect of 0. The largest effects come first."
    )
    sections = []
    for group in plots.sample.model.encoding.credibility:
        facts = group.described()
        levels = sorted(facts.pop("levels"), key=lambda level: -abs(level["effect"]))
        table = PageTable(rows_in_words(levels[:_CREDIBLE_LEVELS]), total=len(levels))
        sections.append(Section(f"Credibility: {group.label}", text, facts=in_words(facts), tables=[table]))
    return sections


def _fit(plots: ModelCharts, statistics: Mapping[str, object]) -> Section:
    sample = plots.sample
    curved = curved_inputs(sample.model)
    effects = [chart for name in curved[:_PLOTTED_INPUTS] if (chart := effect_plot(sample, name))]
    text = "" if sample.is_training else "These figures are of the training rows, and any plot of the posted rows. "
    text += cut_note(len(effects), len(curved), "first inputs' effects") if effects else ""
    charts = [*plots.charts("fit", "decision_boundary"), *effects]
    return Section("Fit", text, facts=in_words(statistics), charts=charts)


def _predictions(plots: ModelCharts) -> Section:
    model = plots.sample.model
    evaluation = plots.evaluation
    tables = []
    if model.classes:
        per_class = ResultTable({"class": model.classes.labels, **evaluation.per_class})
        tables.append(_table(per_class, support="Actual count"))
    return Section(
        "Predictions",
        model_notes.of_predictions(model, plots.threshold, is_training=plots.sample.is_training),
        facts=in_words(evaluation.metrics),
        tables=tables,
        charts=plots.charts("roc", "calibration", "confusion_matrix", "thresholds"),
    )


def _actual_against_expected(plots: ModelCharts) -> list[Section]:
    sums = "actual and expected are weighted sums."
    sections = []
    if lift := plots.evaluation.lift:
        text = f"By tenths, from the highest prediction down; {sums}"
        sections.append(Section("Lift", text, tables=[_table(lift_table(lift))], charts=plots.charts("lift", "lorenz")))
    if groups := plots.groups:
        text = f"A ratio far from 1 shows what the model misses; {sums}"
        table = _table(groups_table(groups), name="Group")
        sections.append(Section(f"By {groups.column}", text, tables=[table], charts=plots.charts("groups")))
    return sections


def _residuals(plots: ModelCharts) -> Section:
    inputs = plots.inputs
    by_input = [chart for column in inputs[:_PLOTTED_INPUTS] if (chart := plots.chart("residuals_predictor", column))]
    charts = [
        *plots.charts("residuals_fitted", "residuals_order"),
        *by_input,
        *plots.charts("histogram", "qq", "leverage"),
    ]
    return Section("Residuals", cut_note(_PLOTTED_INPUTS, len(inputs), "first inputs"), charts=charts)


def _unusual_rows(unusual: ResultTable) -> Section:
    """With one scaled residual, so that the table fits a printed page."""
    columns = dict(unusual.take(slice(_UNUSUAL_ROWS)).columns)
    scaled = [name for name in ("studentized", "standardized", "deviance") if name in columns]
    best = [name for name in scaled if np.isfinite(np.asarray(columns[name])).all()][:1]
    names = ["row", "kind", "fitted", "residual", *best, "leverage", "cooks_distance"]
    table = _table(ResultTable({name: columns[name] for name in names}), ["kind"])
    if unusual.rows > _UNUSUAL_ROWS:
        table = replace(table, caption=f"Only the first {_UNUSUAL_ROWS} are shown. The diagnostics list more.")
    return Section("Unusual rows", "The most influential come first. Any table has some.", tables=[table])
