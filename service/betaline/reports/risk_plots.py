"""Charts of betas or loadings: across the assets, and for one of them."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.estimation import Estimates
from betaline.engine.risk.latest import latest_fits
from betaline.reports import charts
from betaline.reports.canvas import GREY, HEIGHT, PALETTE, WIDTH, Chart, Plot
from betaline.reports.formats import level
from betaline.reports.names import label, labels

_RANKED_ASSETS = 40


def both_ends(ranked: Ints, most: int) -> Ints:
    return ranked if len(ranked) <= most else np.concatenate([ranked[: most // 2], ranked[-(most // 2) :]])


class RiskPlots:
    """Assets and factors go by their positions. `slopes` and `margins` are of the latest fits: (factors, assets)."""

    def __init__(self, found: Estimates) -> None:
        self.found = found
        self.latest = latest_fits(found)
        self._of_factors = found.options.of_factors
        self._factors = found.panel.factor_names
        self._neutral = 0 if self._of_factors else 1
        self._margins = np.stack([found.margins(factor) for factor in range(len(self._factors))])
        self.slopes = self.at_latest(found.fits.estimates[: len(self._factors)])
        self.margins = self.at_latest(self._margins)

    def at_latest(self, values: charts.Array) -> charts.Array:
        """From (…, assets, windows) to (…, assets)."""
        windows = self.latest.windows
        return values[..., np.arange(len(windows)), windows]

    def measure(self, factor: int) -> str:
        return f"loading on {self._factors[factor]}" if self._of_factors else "beta"

    def ranked(self, factor: int) -> Ints:
        """The current assets, from the highest down."""
        current = np.flatnonzero(self.latest.current)
        return current[np.argsort(-self.slopes[factor, current], kind="stable")]

    def ranking(self, factor: int) -> Chart:
        panel = self.found.panel
        ranked = self.ranked(factor)
        shown = both_ends(ranked, _RANKED_ASSETS)
        half = _RANKED_ASSETS // 2
        cut = charts.cut_note(len(shown), len(ranked), f"at the ends, {half} on each side of the line,")

        def draw(axes: Plot) -> None:
            names = [panel.names[asset] for asset in shown]
            _intervals(names, self.slopes[factor, shown], self.margins[factor, shown], self._neutral, axes)
            axes.set_xlabel(label(self.measure(factor)))
            if cut:
                axes.axhline(half - 0.5, color=GREY, linewidth=1, linestyle="--")

        as_of = self.latest.as_of[shown]
        dates = " to ".join(dict.fromkeys(str(panel.date(each)) for each in (as_of.min(), as_of.max())))
        caption = f"As of {dates}, from the highest down, with {level(self.found.options.confidence)} intervals."
        caption += " Stale assets are left out." if self.latest.stale.any() else ""
        return Chart(f"Latest {self.measure(factor)}", caption, draw, charts.intervals_size(len(shown)), cut)

    def of_asset(self, asset: int, factor: int) -> Iterator[Chart]:
        """`factor` is the one that the reader asked about."""
        title = "Loadings" if self._of_factors else "Beta"
        count = len(self._factors)
        if len(self.found.regressions.windows) > 1:
            drawn = sorted([factor, *(other for other in range(count) if other != factor)][: len(PALETTE)])
            cut = charts.cut_note(len(drawn), count, "factors in the legend")
            caption = "By each window's last date, with its interval."
            yield Chart(f"{title} over time", caption, partial(self._over_time, asset, drawn), cut=cut)
        elif self._of_factors:
            draw = partial(_intervals, self._factors, self.slopes[:, asset], self.margins[:, asset], 0)
            yield Chart(title, "With their intervals.", draw, (WIDTH, max(HEIGHT, charts.intervals_size(count)[1])))
        caption = f"Excess returns in the window up to {self.found.panel.date(self.latest.as_of[asset])}"
        caption += ", net of the other regressors." if len(self.found.regressions.regressors) > 1 else "."
        yield Chart("Security characteristic line", caption, partial(self._characteristic_line, asset, factor))

    def _over_time(self, asset: int, factors: Sequence[int], axes: Plot) -> None:
        ends = self.found.panel.dates[self.found.regressions.windows.stops - 1]
        names = labels(self._factors, 24)
        axes.axhline(self._neutral, color=GREY, linewidth=1)
        for factor, color in zip(factors, PALETTE, strict=False):
            slopes = self.found.fits.estimates[factor, asset]
            margins = self._margins[factor, asset]
            charts.band(axes, ends, slopes, slopes - margins, slopes + margins, color, names[factor])
        axes.set_xlim(ends[0], ends[-1])  # so that a history that stops is seen to
        axes.set_ylabel("loading" if self._of_factors else "beta")
        if self._of_factors:
            charts.legend_below(axes)

    def _characteristic_line(self, asset: int, factor: int, axes: Plot) -> None:
        regressions = self.found.regressions
        window = self.latest.windows[asset]
        dates = slice(regressions.windows.starts[window], regressions.windows.stops[window])
        estimates = self.found.fits.estimates[:, asset, window]
        regressors = regressions.regressors[:, dates]
        others = np.delete(np.arange(len(regressors)), factor)
        y = regressions.assets[asset, dates] - regressions.rate[dates] - estimates[others] @ regressors[others]
        present = np.isfinite(y + regressors[factor])
        x = 100 * regressors[factor][present]
        charts.scatter(axes, x, 100 * y[present])
        charts.line_through(axes, x, 100 * estimates[-1] * regressions.intercept, estimates[factor])
        charts.name_axes(axes, f"{self._factors[factor]}, %", f"{self.found.panel.names[asset]}, %")


def _intervals(names: Sequence[str], middle: Floats, margins: Floats, reference: float, axes: Plot) -> None:
    charts.intervals(axes, names, middle, middle - margins, middle + margins, reference)
