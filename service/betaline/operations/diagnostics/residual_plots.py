"""Plots of a model's residuals."""

import numpy as np
import scipy
from matplotlib.axes import Axes

from betaline.engine.arrays import Floats
from betaline.engine.design.encoding import Input
from betaline.engine.diagnostics.findings import Diagnosis
from betaline.reports import charts
from betaline.reports.canvas import BLUE, GREY, ORANGE, Chart, label, thin

_MOST_LEVELS = 20


class ResidualPlots:
    """Linear models show residuals times the root of their weight, and others their Pearson residuals."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self._exam, self._residuals, self._unusual = diagnosis.exam, diagnosis.residuals, diagnosis.unusual
        self._values = self._exam.pearson
        self._name = "residual" if self._exam.is_linear else "Pearson residual"

    def _against(self, title: str, x: Floats, x_name: str, caption: str) -> Chart:
        def draw(axes: Axes) -> None:
            axes.axhline(0, color=GREY, linewidth=1)
            charts.scatter(axes, x, self._values)
            charts.binned_means(axes, x, self._values)
            charts.name_axes(axes, x_name, self._name)

        return Chart(title, caption, draw)

    def fitted(self) -> Chart:
        return self._against(
            "Residuals and fitted values", self._exam.fitted, "fitted", "The line of means should be flat."
        )

    def order(self) -> Chart:
        return self._against(
            "Residuals in row order", self._exam.row_numbers.astype(float), "row", "Waves mean dependence."
        )

    def predictor(self, column: Input) -> Chart:
        exam, title = self._exam, f"Residuals and {column.name}"
        if column.type == "number":
            return self._against(
                title, exam.source.used(exam.frame.numbers[column.name]), column.name, "A bend asks for poly()."
            )
        codes = exam.frame.categories[column.name].recode(column.positions)[exam.observations.positions]
        counts = np.bincount(codes)
        common = np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(counts))]).tolist()
        names = list(column.positions)

        def draw(axes: Axes) -> None:
            axes.axhline(0, color=GREY, linewidth=1)
            axes.boxplot(
                [self._values[codes == code] for code in common], showfliers=False, medianprops={"color": ORANGE}
            )
            axes.set_xticks(
                range(1, len(common) + 1), [label(names[code], 14) for code in common], rotation=60 * (len(common) > 5)
            )
            charts.name_axes(axes, column.name, self._name)

        return Chart(title, "Quartiles for each of the commonest levels.", draw)

    @property
    def _scaled(self) -> Floats:
        values = self._values if self._residuals.deviance is None else self._residuals.deviance
        return values / (values.std() or 1)

    def histogram(self) -> Chart:
        def draw(axes: Axes) -> None:
            values = self._scaled
            edges = np.linspace(
                min(values.min(), -3), max(values.max(), 3), int(np.clip(len(values) ** 0.5, 10, 50)) + 1
            )
            axes.stairs(np.histogram(values, edges, density=True)[0], edges, fill=True, color=BLUE, alpha=0.6)
            grid = np.linspace(-3.5, 3.5, 100)
            axes.plot(grid, np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi), color=ORANGE)
            charts.name_axes(axes, "residual, in deviations", "density")

        return Chart("Histogram", "The curve is the normal density.", draw)

    def qq(self) -> Chart:
        def draw(axes: Axes) -> None:
            ordered = np.sort(self._scaled)
            shown = thin(len(ordered), 1000, ordered)
            normal = scipy.special.ndtri((shown + 0.5) / len(ordered))
            charts.line_through(axes, normal, 0, 1)
            charts.scatter(axes, normal, ordered[shown])
            charts.name_axes(axes, "normal quantile", "residual, in deviations")

        return Chart("Normal Q-Q", "Normal residuals follow the line.", draw)

    def leverage(self) -> Chart | None:
        leverage, standardized = self._residuals.leverage, self._residuals.standardized
        if not np.isfinite(standardized).any():
            return None

        def draw(axes: Axes) -> None:
            axes.axhline(0, color=GREY, linewidth=1)
            charts.scatter(axes, leverage, standardized)
            for at in self._unusual.positions[:4].tolist():
                if np.isfinite(standardized[at]):
                    place = leverage[at], standardized[at]
                    axes.annotate(
                        str(self._exam.row_numbers[at]), place, xytext=(3, 3), textcoords="offset points", fontsize=8
                    )
            charts.name_axes(axes, "leverage", "standardised residual")

        return Chart("Leverage", "Rows far right and far from 0 steer the fit; the chief ones are numbered.", draw)
