"""Which plots suit a model, by their names in the API."""

from collections.abc import Callable

from betaline.caching import cached_property
from betaline.engine.data.frame import Input
from betaline.engine.diagnostics.evaluation import Evaluation, evaluate
from betaline.engine.diagnostics.findings import Diagnosis
from betaline.engine.diagnostics.lift import Groups
from betaline.engine.diagnostics.predictions import fitted_predictions
from betaline.engine.diagnostics.sample import Sample
from betaline.reports import lift_plots, model_plots
from betaline.reports.canvas import Chart
from betaline.reports.effect_plot import effect_plot
from betaline.reports.residual_plots import ResidualPlots
from betaline.reports.thresholds import thresholds_plot
from betaline.schemas.diagnostics import PlotName


class ModelCharts:
    """The diagnosis and the evaluation are computed once, and only if a plot needs them."""

    def __init__(self, sample: Sample, threshold: float, groups: Groups | None = None) -> None:
        self.sample = sample
        self.threshold = threshold
        self.groups = groups
        self.inputs = [column for column in sample.model.encoding.inputs if column.type != "text"]

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return Diagnosis.of(self.sample)

    @cached_property
    def evaluation(self) -> Evaluation:
        return evaluate(self.sample.model, fitted_predictions(self.sample), self.threshold)

    def chart(self, name: PlotName, column: Input | None = None) -> Chart | None:
        """None where the plot does not suit the model."""
        sample = self.sample
        model = sample.model
        makers: dict[PlotName, Callable[[], Chart | None]] = {
            "coefficients": lambda: model_plots.coefficients_plot(model),
            "cross_validation": lambda: model_plots.penalty_plot(model),
            "fit": lambda: model_plots.fit_plot(sample),
            "decision_boundary": lambda: model_plots.boundary_plot(sample, self.threshold),
            "roc": lambda: model_plots.roc_plot(model, self.evaluation),
            "calibration": lambda: model_plots.calibration_plot(self.evaluation),
            "lift": lambda: lift_plots.lift_plot(self.evaluation.lift),
            "lorenz": lambda: lift_plots.lorenz_plot({"model": self.evaluation.lift}),
            "groups": lambda: lift_plots.groups_plot(self.groups),
            "thresholds": lambda: thresholds_plot(model, self.evaluation, self.threshold),
            "confusion_matrix": lambda: model_plots.confusion_plot(model, self.evaluation),
            "effect": lambda: None if column is None else effect_plot(sample, column.name),
        }
        if name in makers:
            return makers[name]()
        if not sample.has_one_mean or sample.is_out_of_range:
            return None
        residuals = ResidualPlots(self.diagnosis)
        makers = {
            "residuals_fitted": residuals.fitted,
            "residuals_order": residuals.order,
            "leverage": residuals.leverage,
        }
        if model.classes is None and not sample.is_off_center:
            makers |= {"histogram": residuals.histogram, "qq": residuals.qq}
        if column is not None:
            makers["residuals_predictor"] = lambda: residuals.predictor(column)
        return makers[name]() if name in makers else None

    def charts(self, *names: PlotName) -> list[Chart]:
        return [chart for name in names if (chart := self.chart(name))]
