"""A model's report, and its plots one at a time."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Literal

import numpy as np

from betaline.caching import cached_property
from betaline.engine.design.encoding import Input
from betaline.engine.diagnostics.evaluation import Evaluation, evaluate
from betaline.engine.diagnostics.findings import Diagnosis
from betaline.engine.diagnostics.outcomes import own_outcomes
from betaline.errors import NotFoundError, invalid, listing, quoted
from betaline.operations.answers import Answer
from betaline.operations.describe import describe
from betaline.operations.diagnostics import model_plots
from betaline.operations.diagnostics.diagnose import diagnostic_figures
from betaline.operations.diagnostics.evaluate import explain_undefined
from betaline.operations.diagnostics.residual_plots import ResidualPlots
from betaline.operations.diagnostics.subject import Subject, examine
from betaline.operations.services import Services
from betaline.reports.canvas import Chart
from betaline.reports.page import Section, render_page
from betaline.schemas.diagnostics import PlotName, PlotOptions, ReportOptions
from betaline.tables.writing import ResultTable

_TABLE_ROWS = 200
_PLOTTED_INPUTS = 10


class _Plots:
    def __init__(self, subject: Subject) -> None:
        self._exam = subject.exam
        self.inputs = [column for column in subject.exam.model.encoding.inputs if column.type != "text"]

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return Diagnosis.of(self._exam)

    @cached_property
    def evaluation(self) -> Evaluation:
        return evaluate(self._exam.model, own_outcomes(self._exam))

    def chart(self, name: PlotName, column: Input | None = None) -> Chart | None:
        """None where the plot does not suit the model."""
        exam, model = self._exam, self._exam.model
        makers: dict[PlotName, Callable[[], Chart | None]] = {
            "coefficients": lambda: model_plots.coefficients_plot(model),
            "cross_validation": lambda: model_plots.penalty_plot(model),
            "fit": lambda: model_plots.fit_plot(exam),
            "decision_boundary": lambda: model_plots.boundary_plot(exam),
            "roc": lambda: model_plots.roc_plot(model, self.evaluation),
            "calibration": lambda: model_plots.calibration_plot(self.evaluation),
            "confusion_matrix": lambda: model_plots.confusion_plot(model, self.evaluation),
        }
        if name in makers:
            return makers[name]()
        if not exam.has_one_mean or not np.abs(exam.pearson).max() < 1e150:
            return None
        residuals = ResidualPlots(self.diagnosis)
        makers = {
            "residuals_fitted": residuals.fitted,
            "residuals_order": residuals.order,
            "leverage": residuals.leverage,
        }
        if model.classes is None:
            makers |= {"histogram": residuals.histogram, "qq": residuals.qq}
        if column is not None:
            makers["residuals_predictor"] = lambda: residuals.predictor(column)
        return makers[name]() if name in makers else None

    def charts(self, *names: PlotName) -> list[Chart]:
        return [chart for name in names if (chart := self.chart(name))]


@np.errstate(all="ignore")
def draw_plot(
    services: Services, ref: str, name: PlotName, request: PlotOptions, image_format: Literal["svg", "png"]
) -> bytes:
    plots = _Plots(examine(services, ref, request))
    column = next((each for each in plots.inputs if request.column in (None, each.name)), None)
    if request.column is not None and column is None:
        detail = f"There is no input {quoted(request.column)}, only {listing([each.name for each in plots.inputs])}."
        raise invalid("unknown_column", detail, field="column")
    chart = plots.chart(name, column)
    if chart is None:
        raise NotFoundError(
            "plot_not_found", f"The plot {name} does not suit this model. Its report holds those that do."
        )
    return chart.render(image_format, titled=True)


def model_report(services: Services, ref: str, request: ReportOptions) -> Answer:
    with np.errstate(all="ignore"):
        subject = examine(services, ref, request)
    return Answer(dict, notices=subject.notices, model=subject.stored.version.ref, html=lambda: _page(subject))


def _table(title: str, text: str, table: ResultTable, charts: list[Chart] | None = None) -> Section:
    cut = f" The first {_TABLE_ROWS} of {table.rows} rows are shown." if table.rows > _TABLE_ROWS else ""
    return Section(title, text + cut, rows=table.take(slice(_TABLE_ROWS)).records(), charts=charts or [])


@np.errstate(all="ignore")
def _page(subject: Subject) -> str:
    plots, model, described = _Plots(subject), subject.stored.model, describe(subject.stored)
    figures, evaluation = diagnostic_figures(subject, plots.diagnosis), plots.evaluation
    explain_undefined(subject, evaluation)
    findings = plots.diagnosis.findings
    codes = {finding.code for finding in findings}
    cautions = [notice for notice in dict.fromkeys([*model.notices, *subject.notices]) if notice.code not in codes]
    rows = (
        "the training rows, which flatters a model; an evaluation with folds does not"
        if subject.is_training
        else "the posted rows"
    )
    per_class = ResultTable({"class": model.classes.labels, **evaluation.per_class}).records() if model.classes else []
    by_input = [
        chart for column in plots.inputs[:_PLOTTED_INPUTS] if (chart := plots.chart("residuals_predictor", column))
    ]
    facts = {
        key: described[key] for key in ("family", "created_at", "description", "positive_class", "prediction_scale")
    }
    sections = [
        Section(
            "Findings",
            "" if findings else "No check that applies to this model found a problem.",
            [*findings, *cautions],
        ),
        _table("Coefficients", "", figures["coefficients"], plots.charts("coefficients", "cross_validation")),
        Section(
            "Fit", facts=described["statistics"] | figures["anova"], charts=plots.charts("fit", "decision_boundary")
        ),
        Section(
            "Predictions",
            f"On {rows}.",
            facts=evaluation.metrics,
            rows=per_class,
            charts=plots.charts("roc", "calibration", "confusion_matrix"),
        ),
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
        _table(
            "Unusual rows", "The most influential first. Any table has some.", figures["influential"].take(slice(8))
        ),
        Section("Selection", rows=[asdict(step) for step in model.steps]),
        Section(
            "Not available", rows=[{"figure": name, "why": reason} for name, reason in subject.exam.unavailable.items()]
        ),
        Section(
            "Settings",
            facts=facts | described["options"] | {"rows": asdict(subject.exam.observations.selection.counts)},
        ),
    ]
    shown = [section for section in sections if section.title == "Findings" or section.has_content]
    return render_page(subject.stored.version.ref, described["formula"][:2000], shown)
