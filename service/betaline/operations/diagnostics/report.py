"""A model's report, and its plots one at a time."""

from functools import partial
from typing import Literal

import numpy as np

from betaline.engine.diagnostics.evaluation import groups_of, why_undefined
from betaline.engine.diagnostics.predictions import fitted_predictions
from betaline.errors import NotFoundError, invalid, listing, quoted
from betaline.operations.answers import Answer
from betaline.operations.descriptions import describe
from betaline.operations.diagnostics.diagnose import diagnostic_figures
from betaline.operations.diagnostics.evaluate import threshold_of
from betaline.operations.diagnostics.row_names import name_rows, name_training_rows
from betaline.operations.diagnostics.subject import Subject, examine, settled
from betaline.operations.services import Services
from betaline.reports.model_charts import ModelCharts
from betaline.reports.model_page import model_page
from betaline.reports.segments_page import segments_page
from betaline.reports.thresholds import ErrorCosts
from betaline.schemas.diagnostics import PlotName, PlotOptions, ReportOptions, ReportRequest

_OF_PREDICTIONS = ("roc", "calibration", "lift", "lorenz", "groups", "thresholds", "confusion_matrix")


@np.errstate(all="ignore")
def draw_plot(
    services: Services, ref: str, name: PlotName, request: PlotOptions, image_format: Literal["svg", "png"]
) -> bytes:
    if name == "groups" and request.by is None:
        raise NotFoundError("plot_not_found", "There is no plot groups without a column in `by`.")
    subject = examine(services, ref, request, request.by, whole=name in _OF_PREDICTIONS)
    plots = _charts_of(subject, threshold_of(subject.sample.model, request))
    column = next((each for each in plots.inputs if request.column in (None, each.name)), None)
    if request.column is not None and column is None:
        detail = f"There is no input {quoted(request.column)}, only {listing([each.name for each in plots.inputs])}."
        raise invalid("unknown_column", detail, field="column")
    chart = plots.chart(name, column)
    if chart is None:
        raise NotFoundError(
            "plot_not_found", f"The plot {name} does not suit this model. Its report holds those that do."
        )
    return chart.render(image_format, titled=True).content


def _charts_of(subject: Subject, threshold: float) -> ModelCharts:
    sample = subject.sample
    if subject.by is None:
        return ModelCharts(sample, threshold)
    return ModelCharts(sample, threshold, settled(groups_of(sample.model, fitted_predictions(sample), subject.by)))


def model_report(services: Services, ref: str, request: ReportOptions) -> Answer:
    with np.errstate(all="ignore"):
        subject = examine(services, ref, request, request.by, held_out=True, whole=True)
    if subject.overlap and subject.overlap.is_complete and not subject.sample.is_training:
        subject.notices.extend(subject.overlap.notices())
    costs = ErrorCosts(request.false_positive_cost, request.false_negative_cost)
    rows = (
        name_rows(request.data, request.where)
        if isinstance(request, ReportRequest)
        else name_training_rows(subject.stored.version.ref)
    )
    page = partial(_page, subject, threshold_of(subject.sample.model, request), costs, rows)
    return Answer(dict, notices=subject.notices, model=subject.stored.version.ref, html=page)


@np.errstate(all="ignore")
def _page(subject: Subject, threshold: float, costs: ErrorCosts, rows: str) -> str:
    plots = _charts_of(subject, threshold)
    if subject.sample.model.segments is not None:
        return segments_page(subject.stored.version.ref, describe(subject.stored), plots, costs, subject.notices, rows)
    figures = diagnostic_figures(subject, plots.diagnosis)
    subject.sample.unavailable.update(why_undefined(subject.sample.model, plots.evaluation.metrics))
    return model_page(
        subject.stored.version.ref, describe(subject.stored), plots, figures, costs, subject.notices, rows
    )
