"""The charts and words that the pages about a book share."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.panel import Panel
from betaline.reports import charts
from betaline.reports.canvas import BLUE, FULL_WIDTH, GREY, HEIGHT, ORANGE, RED, Chart, Plot

Rows = Sequence[Mapping[str, Any]]

TABLE_ROWS = 500
_BARS = 20
_DAYS_DRAWN = 3000
_PERIODS = {"daily": "day", "weekly": "week", "monthly": "month", "quarterly": "quarter", "yearly": "year"}


def period_word(panel: Panel) -> str:
    return _PERIODS.get(panel.frequency, "period") if panel.dated else "period"


def by_size(rows: Rows, key: str) -> list[Mapping[str, Any]]:
    """Order by absolute size, with the largest first."""
    return sorted(rows, key=lambda row: -abs(np.nan_to_num(row[key] or 0)))


def bar_chart(title: str, caption: str, rows: Rows, name: str, key: str) -> list[Chart]:
    """Of the rows with the largest `key`, where negative ones are orange. There is none for fewer than two."""
    ranked = [row for row in by_size(rows, key) if np.nan_to_num(row[key] or 0)]
    shown = sorted(ranked[:_BARS], key=lambda row: -row[key])
    if len(shown) < 2:
        return []
    draw = partial(_bars, [row[name] for row in shown], [row[key] for row in shown])
    cut = charts.cut_note(len(shown), len(ranked), "largest")
    return [Chart(title, caption, draw, charts.intervals_size(len(shown)), cut)]


def _bars(names: Sequence[str], sizes: Sequence[float], axes: Plot) -> None:
    axes.barh(range(len(sizes)), sizes, color=[BLUE if size > 0 else ORANGE for size in sizes], height=0.7)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.locator_params(axis="x", nbins=8 if axes.is_wide else 4)
    charts.name_rows(axes, names)


def losses_chart(title: str, caption: str, panel: Panel, positions: Ints, profits: Floats, limits: Floats) -> Chart:
    """The loss on each of the panel's `positions` against its value at risk, which `limits` holds."""
    return Chart(title, caption, partial(_losses, panel, positions, -profits, limits), (FULL_WIDTH, HEIGHT))


def _losses(panel: Panel, positions: Ints, losses: Floats, limits: Floats, axes: Plot) -> None:
    dates = panel.dates[positions]
    shown = axes.sample(f"{period_word(panel)}s", _DAYS_DRAWN, losses, limits)
    beyond = losses > limits
    # One path draws all the bars, which keeps the page small.
    heights = np.column_stack([np.zeros(len(shown)), losses[shown], np.full(len(shown), np.nan)]).ravel()
    axes.plot(np.repeat(dates[shown], 3), heights, color=BLUE, linewidth=0.7, alpha=0.75, label="loss")
    axes.plot(dates[shown], limits[shown], color=ORANGE, linewidth=1.1, label="value at risk")
    axes.plot(dates[beyond], losses[beyond], "o", color=RED, markersize=3, label="loss above it")
    axes.set_ylabel("loss")
    if panel.dated:
        charts.date_axis(axes)
    charts.legend_below(axes)
