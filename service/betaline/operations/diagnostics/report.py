"""A model's report, and its plots one at a time."""

from typing import Literal

import numpy as np

from betaline.engine.diagnostics.evaluation import explain_undefined
from betaline.errors import NotFoundError, invalid, listing, quoted
from betaline.operations.answers import Answer
from betaline.operations.describe import describe
from betaline.operations.diagnostics.diagnose import diagnostic_figures
from betaline.operations.diagnostics.subject import Subject, examine
from betaline.operations.services import Services
from betaline.reports.model_charts import ModelCharts
from betaline.reports.model_page import model_page
from betaline.schemas.diagnostics import PlotName, PlotOptions, ReportOptions


@np.errstate(all="ignore")
def draw_plot(
    services: Services, ref: str, name: PlotName, request: PlotOptions, image_format: Literal["svg", "png"]
) -> bytes:
    plots = ModelCharts(examine(services, ref, request).sample)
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


@np.errstate(all="ignore")
def _page(subject: Subject) -> str:
    plots = ModelCharts(subject.sample)
    figures = diagnostic_figures(subject, plots.diagnosis)
    explain_undefined(subject.sample, plots.evaluation)
    return model_page(subject.stored.version.ref, describe(subject.stored), plots, figures, subject.notices)
