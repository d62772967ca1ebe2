"""Plots of a model's residuals."""

import numpy as np
import scipy

from betaline.engine.data.frame import Input
from betaline.engine.diagnostics.findings import Diagnosis
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.reports import charts, model_notes
from betaline.reports.canvas import BLUE, GREY, ORANGE, Chart, Plot

_MOST_LEVELS = 20
_BINNED = "observed − predicted rate"


class ResidualPlots:
    """They show Pearson's residuals, which for additive errors are the residuals times the root of their weight.

    The residuals of yes-or-no rows only form two stripes, so those are averaged in bins.
    """

    def __init__(self, diagnosis: Diagnosis) -> None:
        self._sample = diagnosis.sample
        self._residuals = diagnosis.residuals
        self._unusual = diagnosis.unusual
        self._values = self._sample.pearson
        self._name = "residual" if self._sample.has_additive_errors else "Pearson residual"
        classes = self._sample.model.classes
        self._binned = classes is not None and not classes.shares

    def _against(self, title: str, x: Floats, x_name: str, caption: str) -> Chart:
        """Rows whose `x` is missing are left out."""
        shown = ~np.isnan(x)
        x = x[shown]
        values = self._values[shown]

        def draw(axes: Plot) -> None:
            axes.axhline(0, color=GREY, linewidth=1)
            if self._binned:
                groups = charts.bins_along(x, int(np.clip(len(x) ** 0.5, 2, 40)))
                middles = np.bincount(groups, x) / np.bincount(groups)
                means, margins = self._group_means(groups, shown)
                axes.fill_between(middles, -margins, margins, color=GREY, alpha=0.2, linewidth=0)
                charts.scatter(axes, middles, means)
            else:
                charts.scatter(axes, x, values)
                self._trend(axes, x, values)
            charts.name_axes(axes, x_name, _BINNED if self._binned else self._name)

        if self._binned:
            return Chart(title, "Binned: about 19 in 20 means should lie in the band of two standard errors.", draw)
        return Chart(title, caption, draw)

    def _trend(self, axes: Plot, x: Floats, values: Floats) -> None:
        """The line that a sound model keeps at 0: of the residuals' means, or of the quantile that it fits."""
        quantile = self._sample.quantile
        if quantile is None:
            charts.binned_means(axes, x, values)
            return
        groups = charts.bins_along(x, int(np.clip(len(x) * min(quantile, 1 - quantile) // 10, 3, 15)))
        members = [groups == group for group in np.unique(groups)]
        heights = [np.quantile(values[rows], quantile) for rows in members]
        axes.plot([x[rows].mean() for rows in members], heights, color=ORANGE, linewidth=1.5)

    def _group_means(self, groups: Ints, rows: Bools | slice = slice(None)) -> tuple[Floats, Floats]:
        """Each group's observed less predicted rate, and two standard errors of it under the model."""
        sample = self._sample
        weights = sample.weights[rows]
        totals = np.bincount(groups, weights)
        margins = 2 * np.sqrt(np.bincount(groups, weights * (sample.variances * sample.design_effects)[rows]))
        return np.bincount(groups, weights * self._residuals.residual[rows]) / totals, margins / totals

    def fitted(self) -> Chart:
        exposure = self._sample.model.recipe.roles.exposure
        name = "fitted probability" if self._sample.model.classes else "fitted"
        if exposure:
            name = f"{self._sample.glm.distribution.mean_name}, at the row's {exposure}"
        caption = f"The line of {model_notes.predicted(self._sample.model)}s should be flat."
        return self._against("Residuals and fitted values", self._sample.fitted, name, caption)

    def order(self) -> Chart:
        timeline = self._sample.frame.timeline
        if timeline is not None and timeline.times is not None:
            periods = 1.0 + timeline.periods[self._sample.observations.positions]
            return self._against("Residuals in time order", periods, "period", "Waves mean dependence.")
        return self._against(
            "Residuals in row order", self._sample.row_numbers.astype(float), "row", "Waves mean dependence."
        )

    def predictor(self, column: Input) -> Chart | None:
        sample = self._sample
        title = f"Residuals and {column.name}"
        if column.type == "number":
            is_term = column.name not in sample.model.recipe.roles.offsets
            caption = "A bend asks for ns() or poly()." if is_term else "A trend speaks against it as an offset."
            x = sample.source.used(sample.frame.numbers[column.name])
            return None if np.isnan(x).all() else self._against(title, x, column.name, caption)
        codes = sample.frame.categories[column.name].recode(column.positions)[sample.observations.positions]
        names = [*column.positions, "(missing or new)"]
        codes[codes < 0] = len(names) - 1
        counts = np.bincount(codes)
        common = np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(counts))]).tolist()
        places = np.arange(len(common))

        def draw(axes: Plot) -> None:
            axes.axhline(0, color=GREY, linewidth=1)
            if self._binned:
                means, margins = (values[common] for values in self._group_means(codes))
                axes.bar(places, 2 * margins, 0.5, -margins, color=GREY, alpha=0.2)
                charts.scatter(axes, places, means)
                axes.use_sticky_edges = False
            else:
                charts.boxes(axes, [self._values[codes == code] for code in common])
            charts.name_columns(axes, [names[code] for code in common], 16)
            charts.name_axes(axes, column.name, _BINNED if self._binned else self._name)

        shown = "The mean, within two standard errors," if self._binned else "Quartiles and outliers"
        cut = charts.cut_note(len(common), int(np.count_nonzero(counts)), "commonest levels")
        return Chart(title, f"{shown} for each level.", draw, cut=cut)

    @property
    def _scaled(self) -> Floats:
        """The deviance residuals of a skewed distribution lie below 0 on average, which is no defect."""
        deviance = self._residuals.deviance
        values = self._values if deviance is None else deviance - deviance.mean()
        return values / (values.std() or 1)

    def histogram(self) -> Chart:
        def draw(axes: Plot) -> None:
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
        def draw(axes: Plot) -> None:
            ordered = np.sort(self._scaled)
            shown = axes.sample("residuals", 1000, ordered)
            normal = scipy.special.ndtri((shown + 0.5) / len(ordered))
            charts.line_through(axes, normal, 0, 1)
            charts.scatter(axes, normal, ordered[shown])
            charts.name_axes(axes, "normal quantile", "residual, in deviations")

        caveat = (
            "" if self._sample.has_additive_errors else " Those of small counts, or of very skewed amounts, need not."
        )
        return Chart("Normal Q-Q", f"Normal residuals follow the line.{caveat}", draw)

    def leverage(self) -> Chart | None:
        leverage = self._residuals.leverage
        standardized = self._residuals.standardized
        defined = np.isfinite(standardized) & np.isfinite(leverage)
        if not defined.any():
            return None

        def draw(axes: Plot) -> None:
            axes.axhline(0, color=GREY, linewidth=1)
            charts.scatter(axes, leverage, standardized)
            chief = self._unusual.positions[defined[self._unusual.positions]][:4]
            charts.number_points(axes, leverage[chief], standardized[chief], self._sample.row_numbers[chief].tolist())
            charts.name_axes(axes, "leverage", "standardised residual")

        return Chart("Leverage", "Rows far right and far from 0 steer the fit; the chief ones are numbered.", draw)
