"""Betas or loadings as a page: a table across assets, then each asset's charts."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from betaline.engine.arrays import Floats
from betaline.engine.risk.regressions import Status
from betaline.operations.risk.study import Study
from betaline.reports import charts
from betaline.reports.canvas import GREY, PALETTE, Chart, label
from betaline.reports.page import Section, render_page, warnings_section
from betaline.tables.writing import ResultTable

_TABLE_ASSETS = 500
_RANKED_ASSETS = 40
_CHARTED_ASSETS = 8


@np.errstate(all="ignore")
def risk_report(study: Study, confidence: float, adjusted: Floats | None, *, of_factors: bool) -> str:
    view = _View(study, confidence, of_factors=of_factors)
    count, conventions = len(study.panel.names), study.conventions
    cut = f" The first {_TABLE_ASSETS} of {count} assets are shown." if count > _TABLE_ASSETS else ""
    text = f"Each asset's latest window that could be fitted, with {confidence:.0%} intervals.{cut}"
    sections = warnings_section(study.notices)
    sections.append(Section("Across assets", text, rows=view.table(adjusted), charts=list(view.ranking())))
    fitted = np.flatnonzero(view.fitted).tolist()
    for asset in fitted[:_CHARTED_ASSETS]:
        sections.append(Section(study.panel.names[asset], charts=list(view.asset_charts(asset))))
    if len(fitted) > _CHARTED_ASSETS:
        sections.append(
            Section("Other assets", f"Only the first {_CHARTED_ASSETS} are charted. Choose others with `assets`.")
        )
    sections.append(Section("Conventions", facts=conventions))
    title = "Factor loadings" if of_factors else f"Betas against {study.factors[0]}"
    subtitle = f"{count} asset(s), {conventions['windows']} window(s), {conventions['start']} to {conventions['end']}"
    return render_page(title, subtitle, sections)


class _View:
    def __init__(self, study: Study, confidence: float, *, of_factors: bool) -> None:
        self._study, self._fits = study, study.fits
        self._names = study.factors if of_factors else ["beta"]
        self._of_factors = of_factors
        self._margins = self._fits.critical_values(confidence) * self._fits.errors[: len(self._names)]
        ok = self._fits.status == Status.ok
        self.fitted = ok.any(axis=1)
        self._latest = ok.shape[1] - 1 - ok[:, ::-1].argmax(axis=1)

    def _last(self, values: Any) -> Any:
        return values[np.arange(len(self._latest)), self._latest]

    def table(self, adjusted: Floats | None) -> list[dict[str, Any]]:
        study, fits, windows = self._study, self._fits, self._study.problem.windows
        columns: dict[str, Any] = {
            "asset": study.panel.names,
            "start": study.dates(windows.starts[self._latest]),
            "end": study.dates(windows.stops[self._latest] - 1),
            "n": self._last(fits.counts),
        }
        for row, name in enumerate(self._names):
            columns |= {f"{name} ": self._last(fits.estimates[row]), f"± {name}": self._last(self._margins[row])}
        if adjusted is not None:
            columns["adjusted"] = self._last(adjusted)
        if not self._of_factors and len(windows.firsts) > 1:
            with warnings.catch_warnings(action="ignore"):  # an asset may have no fitted window
                columns["median of windows"] = np.nanmedian(fits.estimates[0, :_TABLE_ASSETS], axis=1)
        if study.problem.intercept:
            columns["alpha"] = self._last(fits.estimates[-1])
        columns["R²"] = self._last(fits.r_squared)
        columns["status"] = [Status(code).name for code in self._last(fits.status).tolist()]
        return ResultTable(columns).take(slice(_TABLE_ASSETS)).records()

    def ranking(self) -> Iterator[Chart]:
        values, margins = self._last(self._fits.estimates[0]), self._last(self._margins[0])
        order = np.argsort(-values)[: int(self.fitted.sum())]
        caption = "From highest to lowest."
        if len(order) > _RANKED_ASSETS:
            order = np.concatenate([order[: _RANKED_ASSETS // 2], order[-_RANKED_ASSETS // 2 :]])
            caption = f"The {_RANKED_ASSETS // 2} highest and the {_RANKED_ASSETS // 2} lowest."
        names, middle = [self._study.panel.names[asset] for asset in order.tolist()], values[order]

        def draw(axes: Axes) -> None:
            charts.intervals(axes, names, middle, middle - margins[order], middle + margins[order], reference=1)

        if len(order) > 1:
            yield Chart(f"Latest {self._names[0]}", caption, draw, charts.intervals_size(len(order)))

    def asset_charts(self, asset: int) -> Iterator[Chart]:
        title = "Loadings" if self._of_factors else "Beta"
        if len(self._study.problem.windows.firsts) > 1:
            yield Chart(
                f"{title} over time",
                "By each window's last date, with its interval.",
                lambda axes: self._over_time(axes, asset),
            )
        elif self._of_factors:
            middle, margins = self._fits.estimates[: len(self._names), asset, 0], self._margins[:, asset, 0]
            yield Chart(
                title,
                "With their intervals.",
                lambda axes: charts.intervals(axes, self._names, middle, middle - margins, middle + margins, 0),
            )
        caption = "Excess returns in the latest window"
        caption += ", net of the other regressors." if len(self._study.problem.regressors) > 1 else "."
        yield Chart("Security characteristic line", caption, lambda axes: self._characteristic_line(axes, asset))

    def _over_time(self, axes: Axes, asset: int) -> None:
        ends = self._study.dates(self._study.problem.windows.stops - 1)
        axes.axhline(0 if self._of_factors else 1, color=GREY, linewidth=1)
        for row, (name, color) in enumerate(zip(self._names, PALETTE, strict=False)):
            middle, margins = self._fits.estimates[row, asset], self._margins[row, asset]
            charts.band(axes, ends, middle, middle - margins, middle + margins, color, label(name))
        axes.set_ylabel("loading" if self._of_factors else "beta")
        if self._of_factors:
            axes.legend(ncols=3)

    def _characteristic_line(self, axes: Axes, asset: int) -> None:
        problem, window = self._study.problem, self._latest[asset]
        dates = slice(problem.windows.starts[window], problem.windows.stops[window])
        estimates, regressors = self._fits.estimates[:, asset, window], problem.regressors[:, dates]
        y = problem.assets[asset, dates] - problem.rate[dates] - estimates[1 : len(regressors)] @ regressors[1:]
        present = np.isfinite(y + regressors[0])
        x, y = 100 * regressors[0][present], 100 * y[present]
        charts.scatter(axes, x, y)
        charts.line_through(axes, x, 100 * estimates[-1] * problem.intercept, estimates[0])
        charts.name_axes(axes, f"{self._study.factors[0]}, %", f"{self._study.panel.names[asset]}, %")
