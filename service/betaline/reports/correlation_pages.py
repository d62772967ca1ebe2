"""Correlations and autocorrelations as pages."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from betaline.engine.diagnostics.correlations import complete_pair
from betaline.engine.numerics.arrays import Floats
from betaline.errors import Notice
from betaline.reports import charts
from betaline.reports.canvas import BLUE, GREY, Chart, Plot
from betaline.reports.formats import counted, figure
from betaline.reports.page import (
    PageTable,
    Section,
    render_page,
    warnings_section,
)
from betaline.reports.words import heading, in_words, rows_in_words, words
from betaline.tables.writing import ResultTable

_PLOTTED_PAIRS = 10
_LISTED_PAIRS = 300
_PLOTTED_LAGS = 4
_LISTED_LAGS = 100


@np.errstate(all="ignore")
def correlations_page(
    method: str,
    result: ResultTable,
    values: Mapping[str, Floats],
    controls: Callable[[tuple[str, str]], Floats],
    notices: Sequence[Notice],
) -> str:
    rows = sorted(result.records(), key=lambda row: -abs(row["estimate"] or 0))

    def chart(row: dict[str, Any]) -> Chart:
        def draw(axes: Plot) -> None:
            x, y, held = complete_pair(values[row["x"]], values[row["y"]], controls((row["x"], row["y"])))
            charts.scatter(axes, x, y)
            charts.name_axes(axes, *(f"{row[side]}, net and scaled" if held else row[side] for side in "xy"))

        return Chart(f"{row['x']} and {row['y']}", f"{figure(row['estimate'])} on {row['n']:,} rows.", draw)

    plots = [chart(row) for row in rows[:_PLOTTED_PAIRS] if row["estimate"] is not None]
    listed = rows_in_words(rows[:_LISTED_PAIRS], x="Column", y="Other column", estimate="Correlation")
    sections = [
        Section("Pairs", tables=[PageTable(listed, "The strongest come first.", len(rows))]),
        Section("Scatter plots", charts.cut_note(_PLOTTED_PAIRS, len(rows), "strongest pairs"), charts=plots),
    ]
    subtitle = f"{heading(method)}, {counted(len(rows), 'pair')}"
    return render_page("Correlations", subtitle, [*warnings_section(notices), *sections])


def autocorrelations_page(facts: dict[str, Any], series: Floats, result: ResultTable, notices: Sequence[Notice]) -> str:
    name = facts["column"]
    band = facts["bands"]["upper"]

    def stems(key: str, title: str) -> Chart:
        def draw(axes: Plot) -> None:
            axes.axhspan(-band, band, color=GREY, alpha=0.2, linewidth=0)
            axes.vlines(np.asarray(result.columns["lag"]), 0, np.asarray(result.columns[key]), color=BLUE, linewidth=2)
            charts.name_axes(axes, "lag", words(key))

        return Chart(title, "White noise stays within the band.", draw)

    def lag_plot(lag: int) -> Chart:
        def draw(axes: Plot) -> None:
            charts.scatter(axes, series[:-lag], series[lag:])
            charts.name_axes(axes, f"{name}, {lag} earlier", name)

        return Chart(f"Lag {lag}", "Each value against an earlier one.", draw)

    order = facts["order"]
    advice = (
        f"An autoregression of order {order} fits best by BIC."
        if order
        else "No autoregression improves on the mean, by BIC."
    )
    sections = [
        Section(
            "Summary",
            advice,
            facts=in_words(facts, detrend="Trend removed", bands="Band of white noise", order="Best order"),
            charts=[stems("acf", "Autocorrelations"), stems("pacf", "Partial autocorrelations")],
        ),
        Section(
            "Lag plots",
            charts.cut_note(_PLOTTED_LAGS, result.rows, "first lags"),
            charts=[lag_plot(lag) for lag in range(1, min(result.rows, _PLOTTED_LAGS) + 1)],
        ),
        Section("By lag", tables=[PageTable.first(_LISTED_LAGS, rows_in_words(result.records()))]),
    ]
    return render_page("Autocorrelations", name, [*warnings_section(notices), *sections])
