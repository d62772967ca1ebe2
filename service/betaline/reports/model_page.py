"""A model's report: findings first, then coefficients, fit, predictions, residuals and tests."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from betaline.engine.diagnostics.findings import Diagnosis
from betaline.errors import Notice
from betaline.reports import conventions, model_notes
from betaline.reports.canvas import Chart
from betaline.reports.lift_tables import groups_table, lift_table
from betaline.reports.model_charts import ModelCharts
from betaline.reports.page import Section, render_page
from betaline.tables.writing import ResultTable

_TABLE_ROWS = 200
_PLOTTED_INPUTS = 10


def _table(title: str, text: str, table: ResultTable, charts: list[Chart] | None = None) -> Section:
    cut = f" The first {_TABLE_ROWS} of {table.rows} rows are shown." if table.rows > _TABLE_ROWS else ""
    return Section(title, text + cut, rows=table.take(slice(_TABLE_ROWS)).records(), charts=charts or [])


def _brief(unusual: ResultTable) -> ResultTable:
    """The first rows, with one scaled residual, so that the table fits a printed page."""
    columns = dict(unusual.take(slice(8)).columns)
    scaled = [name for name in ("studentized", "standardized", "deviance") if name in columns]
    best = [name for name in scaled if np.isfinite(np.asarray(columns[name])).all()][:1]
    names = ["row", "kind", "fitted", "residual", *best, "leverage", "cooks_distance"]
    return ResultTable({name: columns[name] for name in names})


def _findings_section(diagnosis: Diagnosis, notices: Sequence[Notice]) -> Section:
    """Warnings follow the findings, unless a finding has the same code."""
    findings = diagnosis.findings
    codes = {finding.code for finding in findings}
    warnings = dict.fromkeys([*diagnosis.sample.model.notices, *notices])
    cautions = [notice for notice in warnings if notice.code not in codes]
    verdict = "" if findings else "No check that applies to this model found a problem."
    if any(np.isnan(test.statistic) for test in diagnosis.tests):
        verdict += " Some tests do not apply: see Not available."
    return Section("Findings", verdict, [*findings, *cautions])


def _actual_against_expected(plots: ModelCharts) -> list[Section]:
    sums = "actual and expected are weighted sums."
    sections = []
    if lift := plots.evaluation.lift:
        text = f"By tenths, from the highest prediction down; {sums}"
        sections.append(_table("Lift", text, lift_table(lift), plots.charts("lift", "lorenz")))
    if groups := plots.groups:
        text = f"A ratio far from 1 shows what the model misses; {sums}"
        sections.append(_table(f"By {groups.column}", text, groups_table(groups), plots.charts("groups")))
    return sections


def model_page(
    title: str, described: dict[str, Any], plots: ModelCharts, figures: dict[str, Any], notices: Sequence[Notice]
) -> str:
    """`described` and `figures` are what the routes of the model and of its diagnostics answer."""
    sample = plots.sample
    model = sample.model
    evaluation = plots.evaluation
    per_class = ResultTable({"class": model.classes.labels, **evaluation.per_class}).records() if model.classes else []
    by_input = [
        chart for column in plots.inputs[:_PLOTTED_INPUTS] if (chart := plots.chart("residuals_predictor", column))
    ]
    tests = plots.diagnosis.tests
    counts = sample.observations.selection.completeness.counts
    stated = conventions.of_diagnostics(sample, [test.name for test in tests if np.isfinite(test.statistic)])
    sections = [
        _table(
            "Coefficients",
            model_notes.of_coefficients(model),
            figures["coefficients"],
            plots.charts("coefficients", "cross_validation"),
        ),
        Section(
            "Fit",
            "" if sample.is_training else "These figures are of the training rows, and any plot of the posted rows.",
            facts=described["statistics"] | (figures["anova"] if sample.is_training else {}),
            charts=[*plots.charts("fit", "decision_boundary"), *plots.effect_charts(_PLOTTED_INPUTS)],
        ),
        Section(
            "Predictions",
            model_notes.of_predictions(model, plots.threshold, is_training=sample.is_training),
            facts=evaluation.metrics,
            rows=per_class,
            charts=plots.charts("roc", "calibration", "confusion_matrix"),
        ),
        *_actual_against_expected(plots),
        Section(
            "Residuals",
            charts=[
                *plots.charts("residuals_fitted", "residuals_order"),
                *by_input,
                *plots.charts("histogram", "qq", "leverage"),
            ],
        ),
        _table("Tests of assumptions", "A small p-value speaks against the assumption.", figures["tests"]),
        _table("Terms", "What is lost by dropping each one.", figures["terms"]),
        _table("Collinearity", "A VIF above 10 is flagged.", figures["vif"]),
        _table("Unusual rows", "The most influential first. Any table has some.", _brief(figures["influential"])),
        Section("Selection", rows=[asdict(step) for step in model.steps]),
        Section("Not available", rows=[{"figure": name, "why": reason} for name, reason in sample.unavailable.items()]),
        Section("Conventions", rows=[{"figure": name, "how": how} for name, how in stated.items()]),
        Section(
            "Settings",
            facts=model_notes.settings(model, described) | {"rows used": counts.used, "rows dropped": counts.dropped},
        ),
    ]
    filled = [section for section in sections if section.has_content]
    return render_page(title, described["formula"][:2000], [_findings_section(plots.diagnosis, notices), *filled])
