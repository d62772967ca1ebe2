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
from betaline.operations.diagnostics import conventions, model_plots, report_notes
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
        if not exam.has_one_mean or exam.is_out_of_range:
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


def _brief(unusual: ResultTable) -> ResultTable:
    """The first rows, with one scaled residual, so that the table fits a printed page."""
    columns = dict(unusual.take(slice(8)).columns)
    scaled = [name for name in ("studentized", "standardized", "deviance") if name in columns]
    best = [name for name in scaled if np.isfinite(np.asarray(columns[name])).all()][:1]
    names = ["row", "kind", "fitted", "residual", *best, "leverage", "cooks_distance"]
    return ResultTable({name: columns[name] for name in names})


@np.errstate(all="ignore")
def _page(subject: Subject) -> str:
    plots, model, described = _Plots(subject), subject.stored.model, describe(subject.stored)
    figures, evaluation = diagnostic_figures(subject, plots.diagnosis), plots.evaluation
    explain_undefined(subject, evaluation)
    findings = plots.diagnosis.findings
    codes = {finding.code for finding in findings}
    cautions = [notice for notice in dict.fromkeys([*model.notices, *subject.notices]) if notice.code not in codes]
    per_class = ResultTable({"class": model.classes.labels, **evaluation.per_class}).records() if model.classes else []
    by_input = [
        chart for column in plots.inputs[:_PLOTTED_INPUTS] if (chart := plots.chart("residuals_predictor", column))
    ]
    exam, tests = subject.exam, plots.diagnosis.tests
    counts = exam.observations.selection.counts
    untested = any(np.isnan(test.statistic) for test in tests)
    verdict = "" if findings else "No check that applies to this model found a problem."
    stated = conventions.of_diagnostics(exam, [test.name for test in tests if np.isfinite(test.statistic)])
    sections = [
        Section(
            "Findings",
            verdict + " Some tests do not apply: see Not available." * untested,
            [*findings, *cautions],
        ),
        _table(
            "Coefficients",
            report_notes.of_coefficients(model),
            figures["coefficients"],
            plots.charts("coefficients", "cross_validation"),
        ),
        Section(
            "Fit",
            "" if subject.is_training else "These figures are of the training rows, and any plot of the posted rows.",
            facts=described["statistics"] | (figures["anova"] if subject.is_training else {}),
            charts=plots.charts("fit", "decision_boundary"),
        ),
        Section(
            "Predictions",
            report_notes.of_predictions(model, is_training=subject.is_training),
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
        _table("Unusual rows", "The most influential first. Any table has some.", _brief(figures["influential"])),
        Section("Selection", rows=[asdict(step) for step in model.steps]),
        Section(
            "Not available", rows=[{"figure": name, "why": reason} for name, reason in subject.exam.unavailable.items()]
        ),
        Section("Conventions", rows=[{"figure": name, "how": how} for name, how in stated.items()]),
        Section(
            "Settings",
            facts=report_notes.settings(model, described) | {"rows used": counts.used, "rows dropped": counts.dropped},
        ),
    ]
    shown = [section for section in sections if section.title == "Findings" or section.has_content]
    return render_page(subject.stored.version.ref, described["formula"][:2000], shown)
