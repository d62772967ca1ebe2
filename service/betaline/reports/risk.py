"""Betas or loadings as a page: a table across assets, then each asset's charts."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.estimation import Estimates
from betaline.engine.risk.regressions import Status
from betaline.errors import Notice
from betaline.reports import charts
from betaline.reports.canvas import GREY, PALETTE, Chart, label
from betaline.reports.page import Section, render_page, warnings_section

_TABLE_ASSETS = 500
_RANKED_ASSETS = 40
_CHARTED_ASSETS = 8


@np.errstate(all="ignore")
def risk_report(found: Estimates, conventions: Mapping[str, object], notices: Sequence[Notice]) -> str:
    view = _View(found)
    panel = found.panel
    count = len(panel.names)
    cut = f" The first {_TABLE_ASSETS} of {count} assets are shown." if count > _TABLE_ASSETS else ""
    text = f"Each asset's latest window that could be fitted, with {found.options.confidence:.0%} intervals.{cut}"
    rows = [view.row(asset) for asset in range(min(count, _TABLE_ASSETS))]
    sections = [*warnings_section(notices), Section("Across assets", text, rows=rows, charts=list(view.ranking()))]
    for asset in view.fitted[:_CHARTED_ASSETS]:
        sections.append(Section(panel.names[asset], charts=list(view.asset_charts(asset))))
    if len(view.fitted) > _CHARTED_ASSETS:
        text = f"Only the first {_CHARTED_ASSETS} are charted. Choose others with `assets`."
        sections.append(Section("Other assets", text))
    sections.append(Section("Conventions", facts=conventions))
    title = "Factor loadings" if found.options.of_factors else f"Betas against {panel.factor_names[0]}"
    subtitle = f"{count} asset(s), {len(found.regressions.windows)} window(s), {panel.date(0)} to {panel.date(-1)}"
    return render_page(title, subtitle, sections)


class _View:
    def __init__(self, found: Estimates) -> None:
        self._found = found
        self._fits = found.fits
        self._windows = found.regressions.windows
        self._of_factors = found.options.of_factors
        self._names = found.panel.factor_names if self._of_factors else ["beta"]
        self._margins = np.stack([found.margins(factor) for factor in range(len(self._names))])
        ok = found.fits.status == Status.ok
        self._latest = len(self._windows) - 1 - ok[:, ::-1].argmax(axis=1)
        self.fitted: list[int] = np.flatnonzero(ok.any(axis=1)).tolist()

    def row(self, asset: int) -> dict[str, object]:
        found = self._found
        window = self._latest[asset]
        figures: dict[str, Floats | Ints] = {"n": self._fits.counts}
        for name, slopes, margins in zip(self._names, self._fits.estimates, self._margins, strict=False):
            figures |= {f"{name} ": slopes, f"± {name}": margins}  # the space keeps a factor from replacing a column
        if found.shrinkage and not self._of_factors:
            figures["adjusted"] = found.shrinkage.slopes[0]
        numbers = {name: values[asset, window].item() for name, values in figures.items()}
        if not self._of_factors and len(self._windows) > 1:
            betas = self._fits.estimates[0, asset]
            numbers["median of windows"] = np.nan if np.isnan(betas).all() else float(np.nanmedian(betas))
        if found.options.intercept:
            numbers["alpha"] = float(self._fits.estimates[-1, asset, window])
        numbers["R²"] = float(self._fits.r_squared[asset, window])
        return {
            "asset": found.panel.names[asset],
            "start": found.panel.date(self._windows.starts[window]),
            "end": found.panel.date(self._windows.stops[window] - 1),
            **{name: number if np.isfinite(number) else None for name, number in numbers.items()},
            "status": Status(self._fits.status[asset, window]).name,
        }

    def ranking(self) -> Iterator[Chart]:
        latest = self._fits.estimates[0, np.arange(len(self._latest)), self._latest]
        order = np.argsort(-latest)[: len(self.fitted)]
        caption = "From highest to lowest."
        if len(order) > _RANKED_ASSETS:
            order = np.concatenate([order[: _RANKED_ASSETS // 2], order[-_RANKED_ASSETS // 2 :]])
            caption = f"The {_RANKED_ASSETS // 2} highest and the {_RANKED_ASSETS // 2} lowest."
        if len(order) > 1:
            names = [self._found.panel.names[asset] for asset in order]
            draw = partial(_intervals, names, latest[order], self._margins[0, order, self._latest[order]], 1)
            yield Chart(f"Latest {self._names[0]}", caption, draw, charts.intervals_size(len(order)))

    def asset_charts(self, asset: int) -> Iterator[Chart]:
        title = "Loadings" if self._of_factors else "Beta"
        if len(self._windows) > 1:
            caption = "By each window's last date, with its interval."
            yield Chart(f"{title} over time", caption, partial(self._over_time, asset))
        elif self._of_factors:
            loadings = self._fits.estimates[: len(self._names), asset, 0]
            draw = partial(_intervals, self._names, loadings, self._margins[:, asset, 0], 0)
            yield Chart(title, "With their intervals.", draw)
        caption = "Excess returns in the latest window"
        caption += ", net of the other regressors." if len(self._found.regressions.regressors) > 1 else "."
        yield Chart("Security characteristic line", caption, partial(self._characteristic_line, asset))

    def _over_time(self, asset: int, axes: Axes) -> None:
        ends = self._found.panel.dates[self._windows.stops - 1]
        axes.axhline(0 if self._of_factors else 1, color=GREY, linewidth=1)
        bands = zip(self._names, self._fits.estimates[:, asset], self._margins[:, asset], PALETTE, strict=False)
        for name, slopes, margins, color in bands:
            charts.band(axes, ends, slopes, slopes - margins, slopes + margins, color, label(name))
        axes.set_ylabel("loading" if self._of_factors else "beta")
        if self._of_factors:
            axes.legend(ncols=3)

    def _characteristic_line(self, asset: int, axes: Axes) -> None:
        regressions = self._found.regressions
        window = self._latest[asset]
        dates = slice(self._windows.starts[window], self._windows.stops[window])
        estimates = self._fits.estimates[:, asset, window]
        regressors = regressions.regressors[:, dates]
        y = regressions.assets[asset, dates] - regressions.rate[dates] - estimates[1 : len(regressors)] @ regressors[1:]
        present = np.isfinite(y + regressors[0])
        x = 100 * regressors[0][present]
        charts.scatter(axes, x, 100 * y[present])
        charts.line_through(axes, x, 100 * estimates[-1] * regressions.intercept, estimates[0])
        charts.name_axes(axes, f"{self._found.panel.factor_names[0]}, %", f"{self._found.panel.names[asset]}, %")


def _intervals(names: Sequence[str], middle: Floats, margins: Floats, reference: float, axes: Axes) -> None:
    charts.intervals(axes, names, middle, middle - margins, middle + margins, reference)
